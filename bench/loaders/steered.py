"""A mixture of a workload's two halves, which is traced and changed through the private server."""

import random
import time
from collections.abc import Callable

import tokenfeed
from bench.harness.stopwatch import Stopwatch
from bench.loaders import ours
from bench.workloads.batches import Workload

CALLS = ["records", "steps_of", "exclude", "change"]
TRACED, CHANGES, EXCLUDED = 1000, 1000, 10_000


class Steered(Stopwatch):
    def __init__(self, workload: Workload, run: str, changed: bool = False) -> None:
        super().__init__(workload.batch_size)
        options = ours.row_options(workload)
        if run == "pack":
            options |= {"layout": "pack", "keys": [*workload.keys, "position_ids"]}
        data = tokenfeed.Dataset(ours.store(workload), **options)
        self._examples = range(len(workload.examples().labels))
        self._halves = [
            tokenfeed.Dataset(ours.store(workload), half, **options)
            for half in ("train[:50%]", "train[50%:]")
        ]
        self._mixture = tokenfeed.Mixture(dict.fromkeys(self._halves, 1), rows=len(data))
        self._options = {"group_by_length": True} if run == "group_by_length" else {}
        loader = self._loader()
        self._batches = iter(loader)
        if changed:
            self._change_often(loader)

    def time_calls(self, step: int, seed: int) -> dict[str, float]:
        """Each round asks about other examples, so that no answer is remembered."""
        loader, examples = self._loader(), self._sample(TRACED, seed)
        loader.seek(step)
        batches = iter(loader)
        next(batches)
        weights = dict(zip(self._halves, [2 + seed, 1], strict=True))
        calls: list[Callable[[], object]] = [
            lambda: loader.records(step + seed),
            lambda: loader.steps_of(examples),
            lambda: (loader.exclude(examples), next(batches)),
            lambda: (loader.change(weights=weights), next(batches)),
        ]
        return {name: _seconds(call) for name, call in zip(CALLS, calls, strict=True)}

    def _loader(self) -> tokenfeed.Loader:
        return ours.endless(self._mixture, self._batch_size, **self._options)

    def _sample(self, count: int, seed: int) -> list[dict[str, int]]:
        return [{"example": number} for number in random.Random(seed).sample(self._examples, count)]

    def _change_often(self, loader: tokenfeed.Loader) -> None:
        """Every other change is one of weights, which end near where they began."""
        batches, examples = self._batches, self._sample(EXCLUDED, 0)
        for turn in range(CHANGES // 2):
            loader.exclude(examples[turn :: CHANGES // 2])
            next(batches)
            loader.change(weights=dict(zip(self._halves, [CHANGES + turn % 2, CHANGES - 1], strict=True)))
            next(batches)


def _seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start
