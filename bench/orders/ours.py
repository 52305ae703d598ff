"""tokenfeed, which downloads chunks of 64 KiB."""

from pathlib import Path
from typing import Any

import numpy as np

import tokenfeed
from bench.workloads.class_sorted import BATCH_SIZE, ROW_BYTES, ClassSorted, Epoch, number_of

CHUNK_ROWS = (64 << 10) // ROW_BYTES


def store(data: ClassSorted, _file_bytes: None) -> Path:
    rows = ({"input_ids": row} for chunk in data.chunks(4096) for row in chunk)
    return data.stored("ours", lambda out: tokenfeed.build(rows, out=out, tokens="input_ids", quiet=True))


def epoch(folder: Path, **options: Any) -> Epoch:
    loader = tokenfeed.Dataset(folder, keys=["input_ids"]).loader(BATCH_SIZE, **options)
    rows = [number_of(row) for batch in loader for row in batch["input_ids"].numpy()]
    return Epoch(np.array(rows), np.bincount(np.arange(len(rows)) // CHUNK_ROWS))
