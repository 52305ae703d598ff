"""The time that ranks would take for real batches, by the cost model that `balance` uses."""

import itertools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import tokenfeed

Costs = np.typing.NDArray[np.float64]
"""By rank, step and batch."""


class Shape(NamedTuple):
    ranks: int
    accumulation: int
    steps: int
    model_width: int

    def loader(self, dataset: tokenfeed.Dataset, rank: int, balance: bool) -> tokenfeed.Loader:
        chosen = {"balance": True, "model_width": self.model_width} if balance else {}
        sizes = {"rank": rank, "world_size": self.ranks, "accumulation": self.accumulation}
        return dataset.loader(1, shuffle=True, epochs=None, **sizes, **chosen)


def of_run(folder: Path, options: dict[str, Any], shape: Shape, balance: bool) -> Costs:
    dataset = tokenfeed.Dataset(folder, keys=["cu_seq_lens_q"], **options)
    costs = []
    for rank in range(shape.ranks):
        for batch in itertools.islice(shape.loader(dataset, rank, balance), shape.steps * shape.accumulation):
            lengths = np.diff(batch["cu_seq_lens_q"].numpy()).astype(np.float64)
            costs.append(lengths @ (12 * shape.model_width + lengths))
    return np.reshape(costs, (shape.ranks, shape.steps, shape.accumulation))


def duration(costs: Costs) -> float:
    """Ranks wait for the slowest after every batch, as under FSDP."""
    return float(costs.max(0).sum())


def idle_share(costs: Costs) -> float:
    return 1 - float(costs.mean(0).sum()) / duration(costs)
