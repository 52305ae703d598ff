"""Reshapes what the server says of a batch. It uses NumPy, whose small operations cost less than torch's."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from tokenfeed._batches.tensors import Batch

IGNORE = -100


class Segments(NamedTuple):
    """The documents and the padding of a batch, in order. Each array but the last has an entry for each."""

    rows: NDArray[Any]
    places: NDArray[Any]
    """Its number among those of its row."""
    starts: NDArray[Any]
    """In its row."""
    lengths: NDArray[Any]
    longest: NDArray[Any]
    """The greatest length in each row."""

    @classmethod
    def of(cls, batch: Batch) -> "Segments":
        edges = batch["cu_seq_lens_q"].numpy()
        rows, starts = np.divmod(edges[:-1], batch["input_ids"].shape[1])
        lengths, firsts = edges[1:] - edges[:-1], (starts == 0).nonzero()[0]
        places = np.arange(len(rows)) - firsts[rows]
        return cls(rows, places, starts, lengths, np.maximum.reduceat(lengths, firsts))


def fill_rows(batch: Batch, real_rows: int, rows: int) -> None:
    """Gives an epoch's last batch all its rows, of which those that only fill it have no label."""
    length = batch["input_ids"].shape[1]
    if missing := rows - len(batch["input_ids"]):
        filling = {
            "input_ids": torch.zeros(missing, length, dtype=torch.int64),
            "shift_labels": torch.zeros(missing, length, dtype=torch.int64),
            "position_ids": torch.arange(length).expand(missing, length),
            "cu_seq_lens_q": length * torch.arange(rows - missing + 1, rows + 1, dtype=torch.int32),
        }
        batch.update({key: torch.cat([tensor, filling[key]]) for key, tensor in batch.items()})
    batch["shift_labels"][real_rows:] = IGNORE


def filler_like(batch: Batch) -> Batch:
    """A batch of the same keys and rows, with no label."""
    filler = {key: tensor[: 1 if key == "cu_seq_lens_q" else 0] for key, tensor in batch.items()}
    fill_rows(filler, 0, len(batch["input_ids"]))
    return filler


def pin(batch: Batch) -> Batch:
    """The frameworks copy batches to the GPU without waiting, which takes pinned memory."""
    return {key: value.pin_memory() if torch.is_tensor(value) else value for key, value in batch.items()}
