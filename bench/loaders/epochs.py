"""Endless shuffled epochs, for the peers that leave them to the user."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from bench.workloads.batches import Batch, Workload
from bench.workloads.examples import Ids


def shuffled_indices(count: int, batch_size: int) -> Iterator[NDArray[np.int64]]:
    """The first permutation is made by this call, so that it counts as opening and not as reading."""
    random = np.random.default_rng(0)

    def epochs(order: NDArray[np.int64]) -> Iterator[NDArray[np.int64]]:
        while True:
            yield from order[: count - count % batch_size].reshape(-1, batch_size)
            random.shuffle(order)

    return epochs(random.permutation(count))


def widened_epochs(workload: Workload, loader: Iterable[Ids]) -> Iterator[Batch]:
    """Workers send narrow rows, which cost less to pass between processes than int64 tensors."""
    while True:
        yield from map(workload.batch, loader)
