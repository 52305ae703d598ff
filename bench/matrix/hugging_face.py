"""Hugging Face datasets, with rows that are ready-made for each shape.

A file for each shape would fill the disk, so the rows are views of the one mapped file of tokens.
They cost as much to read as stored rows, though `pad` and `pack` cut them at other places than ours.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
import torch
from torch.utils.data import DataLoader, Dataset
from transformers import Trainer

from bench.harness.settings import CORES
from bench.loaders.epochs import shuffled_indices
from bench.loaders.hugging_face import _Buffered, _rows
from bench.matrix import trainers
from bench.matrix.cases import LOADER, MOST_SAMPLED_ROWS, STOCK, Case, Feature, Grid, packing
from bench.objectives import formats
from bench.objectives import hugging_face as objectives
from bench.objectives.collators import collators
from bench.workloads.batches import Batch, Window, widen
from bench.workloads.examples import Examples, Ids

BATCHED, BUFFERED, LISTS, WORKERS = "batched", "shuffle buffer", "lists", "2 workers"
IN_TRAINER, IN_TRAINER_WORKERS = "in Trainer", "in Trainer, 2 workers"
_LARGE_BATCH_TOKENS = 1 << 20


def forms(case: Case, way: str) -> list[str]:
    """Those that can be the fastest. Workers pay only where a batch has many rows and few bytes."""
    if isinstance(case, Feature):
        return [IN_TRAINER, IN_TRAINER_WORKERS] if way == STOCK else [BATCHED, WORKERS]
    if way != LOADER:
        pays = case.size == "huge" and case.batch_size >= 1000 and case.tokens < _LARGE_BATCH_TOKENS
        return [IN_TRAINER, IN_TRAINER_WORKERS] if pays else [IN_TRAINER]
    if case.layout == "pack":
        return [BATCHED, LISTS] if case.max_length < 100 else [BATCHED]
    return [BATCHED, BUFFERED]


def batches(case: Case, form: str) -> Iterator[Batch]:
    if isinstance(case, Feature):
        return _feature(case, form)
    torch.set_num_threads(CORES if case.tokens >= _LARGE_BATCH_TOKENS else 1)
    count = min(case.rows(), MOST_SAMPLED_ROWS)
    if case.layout == "pack":
        return _packed(case, _packs(case.workload, case.max_length, count), form)
    dataset = _ready_rows(case.workload, case.max_length + 1, count)
    finish = case.workload.batch if case.layout == "window" else _padded
    if form == BUFFERED:
        shards = dataset.to_iterable_dataset(num_shards=min(64, count)).with_format("arrow").shuffle(seed=0)
        epoch = _Buffered(shards, case.batch_size)
        return (finish(rows) for _ in itertools.count() for rows in epoch)
    if form == BATCHED:
        return map(finish, _fetched(dataset.with_format("arrow"), count, case.batch_size, _rows))
    return _in_trainer(
        case, dataset.with_format("numpy"), lambda rows: finish(np.array([row["row"] for row in rows])), form
    )


def _feature(case: Feature, form: str) -> Iterator[Batch]:
    objective = case.objective
    stream, fastest = objectives.batches(objective, workers=2 if form == WORKERS else 0)
    if form in (BATCHED, WORKERS):
        return stream
    format_name, tensors = fastest.split(", ")
    dataset, collator = datasets.load_from_disk(objectives.store(objective)), collators(objective)[tensors]

    def collate(examples: list[dict[str, Any]]) -> Batch:
        batch = collator(examples)
        return objectives._tensors({key: batch[key] for key in objective.keys})

    return _in_trainer(case, _Examples(formats.Fetcher(dataset, format_name), len(dataset)), collate, form)


def _padded(rows: Ids) -> Batch:
    ids, real = widen(rows[:, :-1]), rows[:, :-1] != 0
    labels = torch.from_numpy(np.where(real, ids.numpy(), -100))
    return {"input_ids": ids, "attention_mask": widen(real), "labels": labels}


def _packed(case: Grid, dataset: datasets.Dataset, form: str) -> Iterator[Batch]:
    fetch = formats.Fetcher(dataset, formats.ARROW_LISTS if form == LISTS else formats.ARROW_ARRAYS)
    collator, keys = collators(packing())["pt"], case.keys

    def collate(examples: list[dict[str, Any]]) -> Batch:
        batch = collator(examples)
        return {key: batch[key] for key in keys}

    if form in (BATCHED, LISTS):
        return _fetched(_Examples(fetch, len(dataset)), len(dataset), case.batch_size, collate)
    return _in_trainer(case, _Examples(fetch, len(dataset)), collate, form)


class _Examples(Dataset[Any]):
    """Gives a whole batch in one fetch, to a sampler of batches or of rows."""

    def __init__(self, fetch: formats.Fetcher, count: int) -> None:
        self.__getitems__ = fetch
        self._count = count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, indices: list[int]) -> list[dict[str, Any]]:
        return self.__getitems__(indices)


def _fetched(dataset: Any, count: int, batch_size: int, collate: Callable[[Any], Any]) -> Iterator[Any]:
    order = (indices.tolist() for indices in shuffled_indices(count, batch_size))
    return iter(DataLoader(dataset, batch_size=None, sampler=order, collate_fn=collate))


def _in_trainer(case: Case, dataset: Any, collate: Callable[[Any], Batch], form: str) -> Iterator[Batch]:
    workers = 2 if form == IN_TRAINER_WORKERS else 0
    return trainers.batches(
        Trainer, trainers.model(), dataset, case.batch_size, collate, dataloader_num_workers=workers
    )


@functools.cache
def _touched(workload: Window) -> Examples:
    """A turn is too short to outlast first touches of pages."""
    examples = workload.examples()
    examples.tokens[::1024].sum()
    return examples


@functools.cache
def _ready_rows(workload: Window, width: int, count: int) -> datasets.Dataset:
    column = pa.FixedSizeListArray.from_arrays(_touched(workload).tokens[: count * width], width)
    return _dataset(pa.table({"row": column}), width)


@functools.cache
def _packs(workload: Window, width: int, count: int) -> datasets.Dataset:
    tokens, offsets, _ = _touched(workload)
    row_edges = np.arange(0, (count + 1) * width, width, dtype=np.int32)
    edges = np.union1d(row_edges, offsets[offsets < row_edges[-1]])
    lengths = pa.ListArray.from_arrays(np.searchsorted(edges, row_edges).astype(np.int32), np.diff(edges))
    ids = pa.ListArray.from_arrays(row_edges, tokens[: row_edges[-1]])
    return _dataset(pa.table({"input_ids": ids, "seq_lengths": lengths}), width)


def _dataset(table: pa.Table, width: int) -> datasets.Dataset:
    """In record batches of 8 MB, as the stored ones are."""
    return datasets.Dataset(pa.Table.from_batches(table.to_batches((4 << 20) // width)), fingerprint="rows")
