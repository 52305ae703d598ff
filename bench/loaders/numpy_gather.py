"""One vectorised NumPy gather a batch, from unpadded examples as tokenfeed stores them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bench.loaders.epochs import shuffled_indices
from bench.workloads.batches import Batch, Window, Workload, widen
from bench.workloads.examples import Examples


def store(workload: Workload) -> Path:
    return workload.examples_folder()


def batches(workload: Workload) -> Iterator[Batch]:
    examples = workload.examples()
    if isinstance(workload, Window):
        rows = sliding_window_view(examples.tokens, workload.max_length + 1)[:: workload.max_length]
        order = shuffled_indices((examples.offsets[-1] - 1) // workload.max_length, workload.batch_size)
        return (workload.batch(rows[indices]) for indices in order)
    return _padded(examples, workload.max_length, shuffled_indices(workload.size, workload.batch_size))


def _padded(examples: Examples, width: int, order: Iterator[np.typing.NDArray[np.int64]]) -> Iterator[Batch]:
    rows = sliding_window_view(examples.tokens, width)
    mask_by_length = np.tri(width + 1, width, -1, dtype=np.uint16)
    for indices in order:
        starts = examples.offsets[indices]
        mask = mask_by_length.take(examples.offsets[indices + 1] - starts, axis=0)
        yield {
            "input_ids": widen(rows[starts] * mask),
            "attention_mask": widen(mask),
            "labels": widen(examples.labels[indices]),
        }
