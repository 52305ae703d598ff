"""Drives a framework's loader, or our adapter, inside its contender's process."""

import importlib
import logging
import time
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch

import tokenfeed
from bench.harness.stopwatch import Stopwatch
from bench.workloads.documents import Documents

LATE_STEP = 100_000


class Case(NamedTuple):
    framework: str
    workload: Documents
    rows: int
    length: int
    separated: bool
    """Attention stays within documents."""

    @property
    def name(self) -> str:
        return f"{self.framework}/{'documents' if self.separated else 'plain'}/{self.rows}x{self.length}"

    def dataset(self, layout: str) -> tokenfeed.Dataset:
        path, separates = self.workload.path("ours"), self.separated and layout == "window"
        return tokenfeed.Dataset(path, layout=layout, max_length=self.length, separate_documents=separates)


class Feeder(Stopwatch):
    """A framework's module has `own` and `adapted`, which give batches, `late_state` and `tensors_of`."""

    def __init__(self, case: Case) -> None:
        super().__init__(case.rows)
        self._case = case
        # The frameworks would bury the tables in notes on the GPU libraries that they lack.
        warnings.simplefilter("ignore", UserWarning)
        logging.disable(logging.WARNING)
        self._module = importlib.import_module(f"bench.frameworks.{case.framework}_loaders")
        torch.set_num_threads(1)  # as torchrun has it

    def open(self, options: dict[str, Any]) -> None:
        make = self._module.adapted if "layout" in options else self._module.own
        self._batches = make(self._case, **options)
        self._check(self._batches)

    def late_state(self) -> Any:
        return self._module.late_state(self._case)

    def seconds_to_resume(self, state: Any) -> float:
        start = time.perf_counter()
        batches = self._module.adapted(self._case, "window", state)
        next(batches)
        seconds = time.perf_counter() - start
        self._check(batches)
        return seconds

    def _check(self, batches: Iterator[Any]) -> None:
        case = self._case
        ids, labels, documents = self._module.tensors_of(next(batches))
        assert (ids.dtype, ids.numel()) == (torch.int64, case.rows * case.length), (
            "the ids are of another form"
        )
        ids, labels = ids.view(-1, case.length), labels.view(-1, case.length)[:, :-1]
        assert (labels == ids[:, 1:]).float().mean() > 0.9, "the labels are not the next tokens"
        assert (documents > case.rows) == case.separated, f"a batch has {documents} documents"
