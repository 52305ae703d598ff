"""tokenfeed's `layout="pack"`, through its private server."""

import os
import time
from pathlib import Path

import numpy as np

import tokenfeed
from bench.harness.stopwatch import Stopwatch
from bench.loaders.ours import endless
from bench.workloads.cache import cached
from bench.workloads.log_normal import PAD_ID, Documents

_BATCH_SIZE = 32


def store(documents: Documents) -> Path:
    def write(folder: Path) -> None:
        tokenfeed.build(documents.read(), out=folder, tokens="input_ids", pad_id=PAD_ID, quiet=True)

    return cached(documents.path("ours"), write)


class Packer(Stopwatch):
    def __init__(self, documents: Documents, cache: Path | None = None) -> None:
        super().__init__(_BATCH_SIZE)
        self._folder = store(documents)
        if cache:
            os.environ["TOKENFEED_CACHE"] = str(cache)

    def rows_and_tokens(self, max_length: int, packing: str) -> tuple[int, int]:
        """Counted in the batches of one shuffled epoch."""
        dataset = tokenfeed.Dataset(
            self._folder, layout="pack", max_length=max_length, packing=packing, keys=["input_ids"]
        )
        rows = tokens = 0
        for batch in dataset.loader(batch_size=_BATCH_SIZE, shuffle=True):
            ids = batch["input_ids"].numpy()
            assert ids.shape[1] == max_length, f"a batch has shape {ids.shape}"
            rows += len(ids)
            tokens += int(np.count_nonzero(ids != PAD_ID))
        assert tokens == dataset.num_tokens, f"the rows hold {tokens} of {dataset.num_tokens} tokens"
        return rows, tokens

    def seconds_to_first_batch(self, max_length: int) -> float:
        start = time.perf_counter()
        dataset = tokenfeed.Dataset(self._folder, layout="pack", max_length=max_length)
        self._batches = iter(endless(dataset, _BATCH_SIZE))
        ids = next(self._batches)["input_ids"]
        seconds = time.perf_counter() - start
        assert ids.shape == (_BATCH_SIZE, max_length), f"the batch has shape {ids.shape}"
        return seconds
