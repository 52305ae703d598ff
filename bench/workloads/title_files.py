"""The titles in each format that a build reads."""

import gzip
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from bench.workloads import titles
from bench.workloads.cache import cached

FORMATS = ["txt", "csv", "jsonl", "jsonl.gz", "jsonl.zst", "parquet", "arrow"]
_SCHEMA = pa.schema({"text": pa.string(), "label": pa.string()})
_TABLE_WRITERS: dict[str, Callable[[Path], Any]] = {
    "csv": lambda path: pyarrow.csv.CSVWriter(path, _SCHEMA),
    "parquet": lambda path: pyarrow.parquet.ParquetWriter(path, _SCHEMA),
    "arrow": lambda path: pa.ipc.new_stream(path, _SCHEMA),
}


def title_file(count: int, suffix: str) -> Path:
    def write(path: Path) -> None:
        if suffix in _TABLE_WRITERS:
            with _TABLE_WRITERS[suffix](path) as writer:
                for table in titles.tables(count):
                    writer.write_table(table, 10_000 if suffix == "arrow" else None)
            return
        # Titles hold nothing that JSON would escape.
        around = ("", "\t\t", "\n") if suffix == "txt" else ('{"text":"', '","label":"', '"}\n')
        with gzip.open(path, "wb", 4) if suffix.endswith(".gz") else pa.output_stream(path) as file:
            for lines in _lines(count, *around):
                file.write(lines)

    return cached(f"titles-{count}/mag.{suffix}", write)


def _lines(count: int, before: str, between: str, after: str) -> Iterator[bytes]:
    for table in titles.tables(count):
        lines = pc.binary_join_element_wise(before, table["text"], between, table["label"], after, "")
        yield "".join(lines.to_pylist()).encode()
