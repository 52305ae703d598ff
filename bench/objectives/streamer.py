"""Streams one objective after another in a single process, since the imports take seconds."""

import importlib
from typing import Any

from bench.harness.stopwatch import Stopwatch
from bench.workloads.objectives import BATCH_SIZE, Objective


class Streamer(Stopwatch):
    def __init__(self, module: str, **options: Any) -> None:
        super().__init__(BATCH_SIZE)
        self._module = importlib.import_module(f"bench.objectives.{module}")
        self._options = options

    def open_and_check(self, objective: Objective) -> str:
        """Returns a description of the settings that the module chose."""
        self._batches = iter([])  # ends the workers of the objective before
        self._batches, settings = self._module.batches(objective, **self._options)
        objective.check(next(self._batches))
        return str(settings)
