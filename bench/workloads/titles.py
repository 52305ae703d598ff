"""Seeded, labelled, title-like lines, drawn from a real vocabulary with Zipf frequencies."""

import collections
import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bench.workloads import texts
from bench.workloads.cache import cached

CLASSES = 20_000
CLASS_NAMES = [f"field {number:05}" for number in range(CLASSES)]
FEWEST_WORDS, MOST_WORDS = 4, 16
_CHUNK = 100_000
_WORD = re.compile(r"[A-Za-z]+(-[A-Za-z]+)?[,:]?")


class Titles(NamedTuple):
    words: NDArray[np.int32]
    offsets: NDArray[np.int32]
    labels: NDArray[np.int64]


@functools.cache
def vocabulary() -> list[str]:
    """Every word of the English text as it is written there, commonest first."""

    def write(path: Path) -> None:
        counts = collections.Counter(word for text in texts.paragraphs("english") for word in text.split())
        path.write_text("\n".join(word for word, _ in counts.most_common() if _WORD.fullmatch(word)))

    return cached("text/vocabulary.txt", write).read_text().split("\n")


def draw(count: int) -> Iterator[Titles]:
    """A smaller count gives a prefix of a larger one."""
    weights = 1 / np.arange(1, len(vocabulary()) + 1)
    # Each word fills its share of an urn, which is much faster to draw from than a cumulative table.
    shares = np.rint(weights / weights.sum() * 2**24).astype(np.int64)
    urn = np.repeat(np.arange(len(weights), dtype=np.int32), shares)
    for start in range(0, count, _CHUNK):
        random = np.random.default_rng(start)
        size = min(_CHUNK, count - start)
        lengths = random.integers(FEWEST_WORDS, MOST_WORDS + 1, _CHUNK)[:size]
        labels = random.integers(CLASSES, size=_CHUNK)[:size]
        offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
        yield Titles(urn[random.integers(len(urn), size=offsets[-1])], offsets, labels)


def tables(count: int) -> Iterator[pa.Table]:
    """The titles as `text` and `label` strings."""
    words = pa.array(vocabulary())
    names = pa.array(CLASS_NAMES)
    for titles in draw(count):
        text = pc.binary_join(pa.ListArray.from_arrays(titles.offsets, words.take(titles.words)), " ")
        yield pa.table({"text": text, "label": names.take(titles.labels)})
