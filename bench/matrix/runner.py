"""Times one case after another in a single process, since the imports take seconds."""

import atexit
import gc
import importlib
import itertools
import statistics
import time
from typing import NamedTuple

from bench.harness.stopwatch import Stopwatch
from bench.matrix.cases import Case

_LEAD_IN_SHARE, _LEAST_BATCHES, _LEAST_WITH_WORKERS = 0.3, 2, 8


class Turn(NamedTuple):
    rows_per_second: float
    cpu_seconds_a_row: float


class Runner(Stopwatch):
    def __init__(self, module: str) -> None:
        super().__init__(batch_size=1)
        self._module = importlib.import_module(f"bench.matrix.{module}")
        # A full collection of the libraries' objects would outlast a turn.
        gc.freeze()
        atexit.register(gc.unfreeze)

    def turn(self, case: Case, form: str, seconds: float) -> Turn:
        """Opens anew and reads without a pause, so that nothing was read ahead at leisure."""
        self._batches = self._module.batches(case, form)
        case.check(next(self._batches), form)
        rows: float = case.batch_size
        if "max_tokens" in case.loader_options:
            rows = statistics.mean(len(batch["input_ids"]) for batch in itertools.islice(self._batches, 1000))
        least = _LEAST_WITH_WORKERS if "workers" in form else _LEAST_BATCHES
        if "workers" in form:
            self._read(float("inf"), most_rows=least)
        lead_in = self._read(seconds * _LEAD_IN_SHARE)
        start, cpu_start = time.perf_counter(), time.process_time()
        batches_per_second = self._read(max(seconds, (least - 0.5) / lead_in))
        cpu_share = (time.process_time() - cpu_start) / (time.perf_counter() - start)
        self._batches = iter([])  # ends the stream, or the workers
        return Turn(batches_per_second * rows, cpu_share / (batches_per_second * rows))
