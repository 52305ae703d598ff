"""TRL's `pack_dataset`."""

import tempfile
import time
from pathlib import Path
from typing import Any

import datasets
import pyarrow.compute as pc

from bench.harness.settings import DATA
from bench.workloads.cache import cached
from bench.workloads.log_normal import Documents

_FEW = 100


def store(documents: Documents) -> Path:
    def write(folder: Path) -> None:
        datasets.Dataset(documents.read().read_all(), fingerprint="documents").save_to_disk(folder)

    return cached(documents.path("hugging_face"), write)


def pack(dataset: datasets.Dataset, max_length: int, **map_options: Any) -> datasets.Dataset:
    """Best fit that splits long documents, and so loses no token. A given fingerprint saves a hash."""
    from trl.data_utils import pack_dataset

    map_options |= {"load_from_cache_file": False, "new_fingerprint": "packed"}
    return pack_dataset(dataset, max_length, "bfd_split", map_options)


class Packer:
    def __init__(self, documents: Documents) -> None:
        self._dataset = datasets.load_from_disk(store(documents))
        # This does the imports.
        self._seconds(self._dataset.take(_FEW), max_length=2048)

    def rows_and_tokens(self, max_length: int, batch_size: int | None) -> tuple[int, int]:
        packed = pack(self._dataset, max_length, batch_size=batch_size, keep_in_memory=True)
        return len(packed), pc.sum(pc.list_value_length(packed.data["input_ids"])).as_py()

    def seconds_an_example(self, max_length: int, batch_size: int, num_proc: int | None) -> float:
        """Leaves out fixed costs, such as starting processes, which scaling up would multiply."""
        fixed, whole = (
            self._seconds(dataset, max_length, batch_size=batch_size, num_proc=num_proc)
            for dataset in (self._dataset.take(_FEW), self._dataset)
        )
        return (whole - fixed) / (len(self._dataset) - _FEW)

    def _seconds(self, dataset: datasets.Dataset, max_length: int, **map_options: Any) -> float:
        with tempfile.TemporaryDirectory(dir=DATA) as folder:
            start = time.perf_counter()
            pack(dataset, max_length, cache_file_name=f"{folder}/packed.arrow", **map_options)
            return time.perf_counter() - start
