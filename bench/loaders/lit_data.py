"""LitData through its token loader, its fastest reader for short rows too."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from litdata import StreamingDataset, TokensLoader
from litdata.streaming import Cache
from litdata.streaming.downloader import obstore_usable
from torch.utils.data import DataLoader

from bench.loaders.epochs import widened_epochs
from bench.workloads.batches import Batch, Workload


def store(workload: Workload) -> Path:
    def write(folder: Path) -> None:
        folder.mkdir()
        # Cache is the writer behind `optimize`, without its processes. Chunks end between items.
        cache = Cache(str(folder), chunk_bytes="64MB", item_loader=TokensLoader())
        for index, chunk in enumerate(workload.row_chunks()):
            cache[index] = chunk.reshape(-1)
        cache.done()
        cache.merge()

    return workload.stored("lit_data", write)


def batches(
    workload: Workload, workers: int = 0, url: str | None = None, cache: str | None = None, ahead: int = 2
) -> Iterator[Batch]:
    assert obstore_usable(), "LitData would download through boto3, which is slower"
    dataset = StreamingDataset(
        url or str(store(workload)),
        cache,
        item_loader=TokensLoader(block_size=workload.max_length + 1),
        shuffle=True,
        drop_last=True,
        max_pre_download=ahead,
    )
    loader = DataLoader(
        dataset,
        workload.batch_size,
        collate_fn=np.array,
        drop_last=True,
        num_workers=workers,
        persistent_workers=workers > 0,
    )
    return widened_epochs(workload, loader)
