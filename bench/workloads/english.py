"""The `window` workload with real text in place of random ids, for what depends on the content."""

import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench.workloads import hub, texts
from bench.workloads.batches import Window
from bench.workloads.examples import Chunk, Ids


class English(Window):
    """The English documents as GPT-2 tokenizes them, over and over, each time in another order."""

    name = "english"

    def _generate(self) -> Iterator[Chunk]:
        random, left = np.random.default_rng(0), self.size
        while left > 0:
            documents = [_documents()[index] for index in random.permutation(len(_documents()))]
            lengths = np.array([len(document) for document in documents])
            count = int(np.searchsorted(lengths.cumsum(), left)) + 1
            yield Chunk(
                np.concatenate(documents[:count]), lengths[:count], np.zeros_like(lengths[:count], np.uint16)
            )
            left -= int(lengths.sum())


@functools.cache
def _documents() -> list[Ids]:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(hub.tokenizer_file(hub.GPT2)))
    encodings = tokenizer.encode_batch_fast(texts.documents("english", 1, Path("/dev/null")))
    return [np.array(encoding.ids, np.uint16) for encoding in encodings]


def first_pass(scale: float) -> English:
    """Short enough that no document comes twice."""
    return English(round(8_000_000 * min(1, 10 * scale)))
