"""Documents of random ids whose lengths are log-normal, as those of web pages are."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

# No document holds it, so a row's tokens can be counted.
PAD_ID = 0
_CHUNK = 20_000
_SCHEMA = pa.schema({"input_ids": pa.list_(pa.uint16())})


@dataclass(frozen=True)
class Documents:
    count: int
    median: int
    sigma: float

    def path(self, name: str) -> Path:
        return Path(f"log-normal-{self.median}-{self.sigma}-{self.count}", name)

    def prefix(self, count: int) -> "Documents":
        return replace(self, count=min(count, self.count))

    def read(self) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_batches(_SCHEMA, self._chunks())

    def _chunks(self) -> Iterator[pa.RecordBatch]:
        for start in range(0, self.count, _CHUNK):
            random = np.random.default_rng(start)
            lengths = np.ceil(random.lognormal(np.log(self.median), self.sigma, _CHUNK))[: self.count - start]
            offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
            ids = random.integers(PAD_ID + 1, 50_257, offsets[-1], np.uint16)
            yield pa.record_batch([pa.ListArray.from_arrays(offsets, ids)], _SCHEMA)


def web(scale: float) -> Documents:
    return Documents(round(200_000 * scale), median=400, sigma=1.0)


def short(scale: float) -> Documents:
    """Twenty million web pages would take 26 GB."""
    return Documents(round(20_000_000 * scale), median=16, sigma=1.2)
