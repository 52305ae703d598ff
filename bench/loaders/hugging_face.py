"""Hugging Face datasets: one fixed-shape column, fetched a batch at a time as Arrow."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import datasets
import pyarrow as pa
from torch.utils.data import DataLoader

from bench.loaders.epochs import shuffled_indices, widened_epochs
from bench.workloads.batches import Batch, Workload
from bench.workloads.examples import Ids


def store(workload: Workload) -> Path:
    def write(folder: Path) -> None:
        rows = workload.rows()
        # Opening visits every record batch, and by default there is one for each thousand rows.
        datasets.config.DEFAULT_MAX_BATCH_SIZE = (8 << 20) // rows[0].nbytes
        column = pa.FixedSizeListArray.from_arrays(rows.reshape(-1), rows.shape[1])
        datasets.Dataset(pa.table({"row": column}), fingerprint="rows").save_to_disk(folder)

    return workload.stored("hugging_face", write)


def load(workload: Workload) -> datasets.Dataset:
    return datasets.load_from_disk(store(workload))


def batches(workload: Workload, workers: int = 0, way: str = "batched") -> Iterator[Batch]:
    dataset = load(workload).with_format("arrow")
    if way == "buffered":
        shards = dataset.to_iterable_dataset(num_shards=64).with_format("arrow").shuffle(seed=0)
        return widened_epochs(workload, _Buffered(shards, workload.batch_size))
    if way == "plain":
        plain = DataLoader(dataset.with_format("torch"), workload.batch_size, shuffle=True, drop_last=True)
        return (workload.batch(batch["row"].numpy()) for _ in itertools.count() for batch in plain)
    order = (indices.tolist() for indices in shuffled_indices(len(dataset), workload.batch_size))
    loader = DataLoader(dataset, batch_size=None, sampler=order, collate_fn=_rows, num_workers=workers)
    return widened_epochs(workload, loader)


class _Buffered:
    def __init__(self, dataset: datasets.IterableDataset, batch_size: int) -> None:
        self._dataset = dataset
        self._batch_size = batch_size

    def __iter__(self) -> Iterator[Ids]:
        self._dataset.set_epoch(self._dataset.epoch + 1)
        return map(_rows, self._dataset.iter(self._batch_size, drop_last_batch=True))


def _rows(table: pa.Table) -> Ids:
    rows: Ids = table["row"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
    return rows
