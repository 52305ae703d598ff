"""nanoGPT's loop: slice each random row from a memmap, widen it, and stack the rows."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from bench.workloads.batches import Batch, Window, Workload, widen


def store(workload: Workload) -> Path:
    return workload.rows_file()


def batches(workload: Workload) -> Iterator[Batch]:
    rows = workload.rows()
    random = np.random.default_rng(0)
    while True:
        picked = [rows[index] for index in random.integers(len(rows), size=workload.batch_size).tolist()]
        if isinstance(workload, Window):
            yield {
                "input_ids": torch.stack([widen(row[:-1]) for row in picked]),
                "shift_labels": torch.stack([widen(row[1:]) for row in picked]),
            }
        else:
            yield workload.batch(np.array(picked))
