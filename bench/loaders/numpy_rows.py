"""One vectorised NumPy gather a batch, from rows padded beforehand."""

from collections.abc import Iterator
from pathlib import Path

from bench.loaders.epochs import shuffled_indices
from bench.workloads.batches import Batch, Workload


def store(workload: Workload) -> Path:
    return workload.rows_file()


def batches(workload: Workload) -> Iterator[Batch]:
    rows = workload.rows()
    order = shuffled_indices(len(rows), workload.batch_size)
    return (workload.batch(rows.take(indices, axis=0)) for indices in order)
