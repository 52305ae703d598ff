"""What the tokenize suite asks of a contender."""

import abc
import zlib
from collections.abc import Sequence

import numpy as np

# Encoded before the clock starts, so that threads and tables made on first use count as loading.
# It leaves one word in the caches.
FILLER = "a " * 2000


class Encoder(abc.ABC):
    """One lives for one timing, so that caches start empty."""

    @abc.abstractmethod
    def bytes_per_second(self, seconds: float) -> float:
        """Encodes the corpus, or as much of it as `seconds` allows."""

    @abc.abstractmethod
    def digests(self) -> list[int]:
        """A digest of the ids of each document that was encoded."""


def digest(ids: Sequence[int]) -> int:
    return zlib.crc32(np.asarray(ids, np.uint32).tobytes())
