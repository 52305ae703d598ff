"""Documents that end in an end token, as the pretraining frameworks expect."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench.workloads import examples
from bench.workloads.batches import Window
from bench.workloads.examples import Chunk


class Documents(Window):
    name = "documents"
    end_id = Window.vocab_size - 1

    def _generate(self) -> Iterator[Chunk]:
        for chunk in examples.random_documents(self.size, self.end_id, self.id_type):
            chunk.tokens[np.cumsum(chunk.lengths) - 1] = self.end_id
            yield chunk

    def token_file(self) -> Path:
        """The ids alone, with no header."""
        tokens, offsets, _ = self.examples()
        return self.stored("tokens.bin", tokens[: offsets[-1]].tofile)


def documents(scale: float) -> Documents:
    return Documents(round(100_000_000 * scale))
