"""The Python side, on processes that are already running, so that its start is not timed."""

import multiprocessing
import os
import tempfile
import time
from pathlib import Path

from bench.harness.settings import CORES


class Python:
    def __init__(self) -> None:
        os.environ["TQDM_DISABLE"] = "1"
        from bench.cleaners import data_trove  # only its own environment has it

        self._stages, self._run_task = data_trove.stages, data_trove.run_task
        self._pool = multiprocessing.get_context("fork").Pool(CORES)

    def seconds(self, case: str, source: Path, out: Path) -> float:
        with tempfile.TemporaryDirectory(dir=out.parent) as work:
            job = case, str(source), str(out), work
            counts = [tasks for tasks, _ in self._stages(*job)]
            start = time.perf_counter()
            for stage, tasks in enumerate(counts):
                self._pool.starmap(self._run_task, [(job, stage, rank) for rank in range(tasks)], chunksize=1)
            return time.perf_counter() - start
