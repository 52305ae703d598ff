"""Drives one loader inside its contender's process."""

import importlib
import mmap
import time
from pathlib import Path
from typing import Any, NamedTuple

import torch

from bench.harness.remote import Remote
from bench.harness.stopwatch import Stopwatch
from bench.workloads.batches import Batch, Workload


class Contender(NamedTuple):
    module: str
    options: dict[str, Any]
    environment: str = "core"

    def start(self, workload: Workload, opened: bool = True) -> "Remote[Reader]":
        return Remote(self.environment, Reader, self, workload, opened)


class Reader(Stopwatch):
    def __init__(self, contender: Contender, workload: Workload, opened: bool) -> None:
        super().__init__(workload.batch_size)
        self._module = importlib.import_module(f"bench.loaders.{contender.module}")
        self._options = contender.options
        self._workload = workload
        if opened:
            self.open_and_check()

    def store(self) -> Path:
        return Path(self._module.store(self._workload))

    def open(self) -> None:
        self._batches = self._module.batches(self._workload, **self._options)

    def open_and_check(self) -> None:
        self.open()
        check(self._workload, next(self._batches))

    def seconds_to_first_batch(self) -> float:
        start = time.perf_counter()
        self.open()
        next(self._batches)
        return time.perf_counter() - start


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
