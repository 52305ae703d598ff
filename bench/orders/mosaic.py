"""MosaicML Streaming on one node, which downloads whole shards."""

from pathlib import Path
from typing import Any

import numpy as np
from streaming import MDSWriter, StreamingDataset

from bench.workloads.class_sorted import BATCH_SIZE, ClassSorted, Epoch, number_of


def store(data: ClassSorted, file_bytes: int | None) -> Path:
    def write(folder: Path) -> None:
        size = {"size_limit": file_bytes} if file_bytes else {}
        with MDSWriter(out=str(folder), columns={"row": "bytes"}, **size) as writer:
            for chunk in data.chunks(4096):
                for row in chunk:
                    writer.write({"row": row.tobytes()})

    return data.stored(f"mosaic-{file_bytes or 'default'}", write)


def epoch(folder: Path, **options: Any) -> Epoch:
    dataset = StreamingDataset(local=str(folder), shuffle=True, batch_size=BATCH_SIZE, **options)
    rows = [number_of(np.frombuffer(sample["row"], np.uint16)) for sample in dataset]
    return Epoch(np.array(rows), dataset.samples_per_shard)
