"""Drives one loader inside its contender's process."""

import importlib
import mmap
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch

from bench.harness.remote import Remote
from bench.workloads.batches import Batch, Workload

# Long enough to use up whatever was read ahead while the contender waited for its turn.
_LEAD_IN_SECONDS = 0.2
_SETTLING_SECONDS, _MOST_SETTLING_SPELLS = 0.4, 10


class Contender(NamedTuple):
    module: str
    options: dict[str, Any]
    environment: str = "core"

    def start(self, workload: Workload, opened: bool = True) -> "Remote[Reader]":
        return Remote(self.environment, Reader, self, workload, opened)


class Reader:
    def __init__(self, contender: Contender, workload: Workload, opened: bool) -> None:
        self._module = importlib.import_module(f"bench.loaders.{contender.module}")
        self._options = contender.options
        self._workload = workload
        self._batches: Iterator[Batch] = iter([])
        if opened:
            self.open_and_check()

    def store(self) -> Path:
        return Path(self._module.store(self._workload))

    def open(self) -> None:
        self._batches = self._module.batches(self._workload, **self._options)

    def open_and_check(self) -> None:
        self.open()
        check(self._workload, next(self._batches))

    def settle(self) -> None:
        """Reads until the rate stops rising: first touches of pages, and their checksums, are then behind."""
        before = 0.0
        for _ in range(_MOST_SETTLING_SPELLS):
            rate = self._read(_SETTLING_SECONDS)
            if rate < before * 1.05:
                return
            before = rate

    def rows_per_second(self, seconds: float) -> float:
        self._read(_LEAD_IN_SECONDS)
        return self._read(seconds)

    def cold_rows_per_second(self, seconds: float) -> float:
        """Stops at a tenth of the rows, after which too many are warm."""
        self.open()
        return self._read(seconds, most_rows=len(self._workload.rows()) / 10)

    def seconds_to_first_batch(self) -> float:
        start = time.perf_counter()
        self.open()
        next(self._batches)
        return time.perf_counter() - start

    def _read(self, seconds: float, most_rows: float = float("inf")) -> float:
        batches, batch_size = self._batches, self._workload.batch_size
        rows, elapsed = 0, 0.0
        start = time.perf_counter()
        while elapsed < seconds and rows < most_rows:
            next(batches)
            rows += batch_size
            elapsed = time.perf_counter() - start
        return rows / elapsed


def check(workload: Workload, batch: Batch) -> None:
    """Raises unless the batch has the right keys, shapes and types, and holds shuffled rows of the data."""
    assert sorted(batch) == sorted(workload.keys), f"keys are {list(batch)}"
    rows = workload.rows_of(batch)
    assert rows.shape == (workload.batch_size, workload.max_length + 1), f"rows have shape {rows.shape}"
    for key, expected in workload.batch(rows).items():
        assert batch[key].dtype == torch.int64, f"{key} is {batch[key].dtype}"
        assert batch[key].is_contiguous(), f"{key} is not contiguous"
        assert torch.equal(batch[key], expected), f"{key} disagrees with the other keys"
    with (
        workload.searchable_file().open("rb") as file,
        mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data,
    ):
        first = data.find(rows[0].tobytes())
        assert first >= 0, "the first row is not in the data"
        assert data.find(rows[-1].tobytes()) >= 0, "the last row is not in the data"
        in_order = (row.tobytes() in data[first : first + rows.nbytes] for row in rows)
        assert not all(in_order), "the rows are not shuffled"
