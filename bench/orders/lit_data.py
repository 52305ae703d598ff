"""LitData with one worker, which downloads whole chunks."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from litdata import StreamingDataset, TokensLoader
from litdata.streaming import Cache

from bench.workloads.class_sorted import ROW_TOKENS, ClassSorted, Epoch, number_of


def store(data: ClassSorted, file_bytes: int | None) -> Path:
    def write(folder: Path) -> None:
        folder.mkdir()
        cache = Cache(str(folder), chunk_bytes=file_bytes or "64MB", item_loader=TokensLoader())
        for index, chunk in enumerate(data.chunks(16)):
            cache[index] = chunk.reshape(-1)
        cache.done()
        cache.merge()

    return data.stored(f"lit_data-{file_bytes or 'default'}", write)


def epoch(folder: Path, **options: Any) -> Epoch:
    # On a network file system, local files would get a weaker shuffle than those in an object store.
    os.environ["LITDATA_POSIX_FAST"] = "0"
    dataset = StreamingDataset(str(folder), item_loader=TokensLoader(ROW_TOKENS), shuffle=True, **options)
    chunks = json.loads((folder / "index.json").read_bytes())["chunks"]
    rows = [number_of(row) for row in dataset]
    return Epoch(np.array(rows), np.array([chunk["dim"] // ROW_TOKENS for chunk in chunks]))
