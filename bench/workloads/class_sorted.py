"""Equally long rows, sorted by class. Each starts with its own number, so an epoch tells its order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.workloads.cache import cached

CLASSES, BATCH_SIZE, ROW_TOKENS = 100, 256, 512
ROW_BYTES = 2 * ROW_TOKENS

Numbers = np.typing.NDArray[np.int64]


class Epoch(NamedTuple):
    rows: Numbers
    piece_rows: Numbers
    """The rows in each piece that the reader downloads whole, in the file's order."""


@dataclass(frozen=True)
class ClassSorted:
    rows: int

    def stored(self, name: str, write: Callable[[Path], object]) -> Path:
        return cached(f"class-sorted-{self.rows}/{name}", write)

    def classes(self, rows: Numbers) -> Numbers:
        return rows * CLASSES // self.rows

    def chunks(self, size: int) -> Iterator[np.typing.NDArray[np.uint16]]:
        for start in range(0, self.rows, size):
            numbers = np.arange(start, min(start + size, self.rows))
            chunk = np.ones((len(numbers), ROW_TOKENS), np.uint16)
            chunk[:, 0], chunk[:, 1] = np.divmod(numbers, 1 << 16)
            yield chunk


def number_of(row: np.typing.NDArray[np.integer]) -> int:
    return int(row[0]) << 16 | int(row[1])


def class_sorted(scale: float) -> ClassSorted:
    return ClassSorted(max(round(3000 * scale), 10) * CLASSES)
