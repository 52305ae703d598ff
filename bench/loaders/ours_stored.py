"""tokenfeed through its private server, from a folder or an address that the suite has prepared."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

import tokenfeed
from bench.loaders import ours
from bench.workloads.batches import Batch, Workload


def batches(
    workload: Workload,
    url: str,
    cache: str | None = None,
    shuffle: Any = True,
    variables: Mapping[str, str] | None = None,
) -> Iterator[Batch]:
    os.environ.update(variables or {})
    if cache:
        os.environ["TOKENFEED_CACHE"] = cache
    dataset = tokenfeed.Dataset(url, **ours.row_options(workload))
    yield from dataset.loader(batch_size=workload.batch_size, shuffle=shuffle, seed=0, epochs=None)
