"""Hugging Face datasets: load, a batched map that works on Arrow tables, and a split."""

import os
import tempfile
import time
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa
import pyarrow.compute as pc

from bench.encoders import libraries
from bench.harness.settings import CORES, DATA

_BUILDERS = {".txt": "text", ".csv": "csv", ".parquet": "parquet"}


class Mapper:
    def __init__(self, tokenizer: Path, processes: bool) -> None:
        # The cores go either to the tokenizer's threads or to map's processes.
        os.environ["TOKENIZERS_PARALLELISM"] = "false" if processes else "true"
        if processes:
            os.environ["RAYON_NUM_THREADS"] = "1"
        self._processes = CORES if processes else None
        self._library = libraries.tokenizers(tokenizer)

    def rows_per_second(self, file: Path, tiny_file: Path) -> float:
        """Takes out the fixed cost, found on a tiny file, which would vanish over the whole input."""
        tiny_rows, fixed = min(self._build(tiny_file) for _ in range(2))
        rows, seconds = self._build(file)
        return (rows - tiny_rows) / (seconds - fixed)

    def _build(self, file: Path) -> tuple[int, float]:
        with tempfile.TemporaryDirectory(dir=DATA) as folder:
            start = time.perf_counter()
            dataset = _load(file, folder).with_format("arrow")
            names = pa.concat_arrays([pc.unique(_columns(table)[1]) for table in dataset.iter(100_000)])
            tokenized = dataset.map(
                _tokenize,
                fn_kwargs={"library": self._library, "classes": pc.unique(names).sort()},
                batched=True,
                batch_size=10_000,
                num_proc=self._processes,
                remove_columns=dataset.column_names,
                cache_file_name=f"{folder}/tokenized.arrow",
                new_fingerprint="tokenized",
            )
            splits = tokenized.train_test_split(test_size=0.02, seed=0)
            return len(splits["train"]) + len(splits["test"]), time.perf_counter() - start


def _load(file: Path, folder: str) -> Any:
    if file.suffix == ".arrow":
        return datasets.Dataset.from_file(str(file))
    builder = _BUILDERS.get(file.suffix, "json")
    return datasets.load_dataset(builder, data_files=str(file), split="train", cache_dir=folder)


def _columns(table: pa.Table) -> tuple[pa.Array, pa.Array]:
    if "label" in table.column_names:
        return table["text"], table["label"]
    # The CSV reader takes a separator of two characters only through its slow Python engine.
    cells = pc.split_pattern(table["text"], "\t\t")
    return pc.list_element(cells, 0), pc.list_element(cells, 1)


def _tokenize(table: pa.Table, library: libraries.Library, classes: pa.Array) -> pa.Table:
    text, label = _columns(table)
    ids = list(map(library.ids, library.encode(text.to_pylist())))
    return pa.table({"input_ids": pa.array(ids, pa.list_(pa.uint16())), "label": pc.index_in(label, classes)})
