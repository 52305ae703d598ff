"""Grain over a mapped file of rows, which it reads far faster than its own ArrayRecord files."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import grain

from bench.workloads.batches import Batch, Workload
from bench.workloads.examples import Ids


class _Gather:
    """Grain shuffles and batches the rows' numbers, so that a batch takes one read."""

    def __init__(self, workload: Workload) -> None:
        self._workload, self._rows = workload, workload.rows()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Gather, (self._workload,)  # a worker maps the file itself

    def __call__(self, numbers: Sequence[int]) -> Ids:
        return self._rows[numbers]


def store(workload: Workload) -> Path:
    return workload.rows_file()


def batches(workload: Workload, workers: int = 0) -> Iterator[Batch]:
    shuffled = grain.MapDataset.range(len(workload.rows())).shuffle(seed=0).repeat()
    batched = shuffled.batch(workload.batch_size, batch_fn=_Gather(workload))
    # Threads only contend for the interpreter, since no read waits.
    stream = batched.to_iter_dataset(grain.ReadOptions(num_threads=0, prefetch_buffer_size=0))
    if workers:
        stream = stream.mp_prefetch(grain.MultiprocessingOptions(workers, per_worker_buffer_size=8))
    return map(workload.batch, stream)
