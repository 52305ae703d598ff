"""How long tokenfeed takes to give the batch of a late step, from opening the dataset."""

import time
from collections.abc import Callable
from typing import Any

import torch

from bench.loaders import ours
from bench.workloads.batches import Batch, Workload

LATE_STEP = 1_000_000


class Resumer:
    def __init__(self, workload: Workload, server: str) -> None:
        self._workload = workload
        self._server = server

    def seconds(self) -> dict[str, float]:
        sought = ours.loader(self._workload, self._server)
        sought.seek(LATE_STEP)
        state = sought.state_dict()
        seeking, first = self._time(lambda loader: loader.seek(LATE_STEP))
        loading, second = self._time(lambda loader: loader.load_state_dict(state))
        assert torch.equal(first["input_ids"], second["input_ids"]), "seek and load_state_dict disagree"
        return {"seek": seeking, "load_state_dict": loading}

    def _time(self, resume: Callable[[Any], object]) -> tuple[float, Batch]:
        start = time.perf_counter()
        loader = ours.loader(self._workload, self._server)
        resume(loader)
        batches = iter(loader)
        batch = next(batches)
        seconds = time.perf_counter() - start
        # Read-ahead must end before the next timing starts.
        del batches, loader
        time.sleep(0.1)
        return seconds, batch
