"""Pairs of titles: each is a query once, and a passage answers four queries on average."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from bench.workloads import titles
from bench.workloads.cache import cached

COLUMNS = ["query", "passage"]
_QUERIES_A_PASSAGE = 4


def pair_file(count: int) -> Path:
    """An Arrow stream, which `datasets` maps as it is."""

    def write(path: Path) -> None:
        pool = pa.concat_tables(titles.tables(count // _QUERIES_A_PASSAGE))["text"].combine_chunks()
        random = np.random.default_rng(0)
        with pa.ipc.new_stream(path, pa.schema(dict.fromkeys(COLUMNS, pa.string()))) as writer:
            for table in titles.tables(count):
                passages = pool.take(random.integers(len(pool), size=len(table)))
                writer.write_table(pa.table([table["text"], passages], COLUMNS), 10_000)

    return cached(f"pairs-{count}/pairs.arrow", write)
