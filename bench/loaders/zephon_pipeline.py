"""Zephon over views of a mapped file of rows, which spare it the decoding of any format."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import zephon
from zephon.io import Dataset, InMemoryShard
from zephon.work import StaticMixtureWorkSource

from bench.workloads.batches import Batch, Workload
from bench.workloads.examples import Ids

_SHARD_BYTES = 64 << 20


class _Shard(InMemoryShard):  # type: ignore[misc]
    def __init__(self, rows: Ids) -> None:
        self._array = rows

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, index: int) -> dict[str, object]:
        return {"row": self._array[index]}


def store(workload: Workload) -> Path:
    return workload.rows_file()


def batches(workload: Workload, runner: str = "inline") -> Iterator[Batch]:
    rows = workload.rows()
    shards = dict(enumerate(map(_Shard, np.array_split(rows, 1 + rows.nbytes // _SHARD_BYTES))))
    source = StaticMixtureWorkSource(
        [Dataset.from_dict("rows", shards)],
        {"rows": 1.0},
        shuffle_within_shard=True,
        exhausted_policy="repeat",
    )
    pipeline = (
        zephon.Pipeline(source)
        .fetch(parallelism=1, max_batch=256)
        .batch(workload.batch_size)
        .options(runner=runner, auto_validation="off")
    )
    for batch in pipeline:
        yield workload.batch(np.array([record.payload["row"] for record in batch.records]))
