"""Hugging Face datasets and a collator in a DataLoader, in whichever format proves fastest."""

import itertools
import time
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import pyarrow.compute as pc
import torch
from torch.utils.data import DataLoader, Dataset

from bench.harness.settings import CORES
from bench.loaders.epochs import shuffled_indices
from bench.objectives import columns, formats
from bench.packers.hugging_face import pack
from bench.workloads.cache import cached
from bench.workloads.objectives import BATCH_SIZE, Objective

_TRIALS, _BATCHES_A_TRIAL = 3, 3


@dataclass
class _Collated(Dataset[dict[str, Any]]):
    """An item is a whole batch."""

    fetch: formats.Fetcher
    collate: Any
    keys: tuple[str, ...]

    def __getitem__(self, indices: list[int]) -> dict[str, Any]:
        batch = self.collate(self.fetch(indices))
        return {key: batch[key] for key in self.keys}


def store(objective: Objective) -> Path:
    def write(folder: Path) -> None:
        dataset = datasets.Dataset(columns.table(objective), fingerprint="examples")
        if objective.name == "pack":
            dataset = pack(dataset, objective.max_length, batch_size=None)
        dataset.save_to_disk(folder)

    return cached(objective.path("hugging_face"), write)


def batches(objective: Objective, workers: int) -> tuple[Iterator[dict[str, Any]], str]:
    # Some collators warn about arrays, and the trial shows whether those cost time.
    warnings.filterwarnings("ignore", category=UserWarning)
    dataset = datasets.load_from_disk(store(objective))
    order = _order(objective, dataset)
    ways = _ways(objective, dataset)
    fastest = _fastest(ways, list(itertools.islice(order, _BATCHES_A_TRIAL)))
    send = _narrowed if workers else dict
    loader = DataLoader(ways[fastest], batch_size=None, sampler=order, collate_fn=send, num_workers=workers)
    return map(_tensors, loader), fastest


def _order(objective: Objective, dataset: datasets.Dataset) -> Iterator[list[int]]:
    if not objective.loader_options.get("group_by_length"):
        return (indices.tolist() for indices in shuffled_indices(len(dataset), BATCH_SIZE))
    from transformers.trainer_pt_utils import LengthGroupedSampler

    # One epoch is repeated, so that the sampler's sorting is not timed.
    lengths = pc.list_value_length(dataset.data["input_ids"]).to_pylist()
    epoch = list(LengthGroupedSampler(BATCH_SIZE, lengths=lengths))
    starts = range(0, len(epoch) - BATCH_SIZE + 1, BATCH_SIZE)
    return itertools.cycle([epoch[start : start + BATCH_SIZE] for start in starts])


def _ways(objective: Objective, dataset: datasets.Dataset) -> dict[str, _Collated]:
    from bench.objectives.collators import collators

    # The preference collator joins with +, which would add arrays.
    names = formats.OF_LISTS if objective.name == "preference" else formats.ALL
    return {
        f"{name}, {tensors}": _Collated(formats.Fetcher(dataset, name), collate, objective.keys)
        for tensors, collate in collators(objective).items()
        for name in names
    }


def _fastest(ways: Mapping[str, _Collated], sample: list[list[int]]) -> str:
    """Also leaves torch with the faster of one thread and one for each core."""

    def seconds(name: str, threads: int = 1) -> float:
        torch.set_num_threads(threads)
        start = time.perf_counter()
        for indices in sample:
            _tensors(ways[name][indices])
        return time.perf_counter() - start

    fastest = min([*ways] * _TRIALS, key=seconds)
    torch.set_num_threads(min([1, CORES] * _TRIALS, key=lambda threads: seconds(fastest, threads)))
    return fastest


def _narrowed(batch: Any) -> Any:
    """Narrow arrays cost less to pass between processes than int64 tensors."""
    return {key: it if isinstance(it, int) else np.asarray(it).astype(np.int32) for key, it in batch.items()}


def _tensors(batch: Mapping[str, Any]) -> dict[str, Any]:
    def tensor(key: str, value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return value
        return torch.from_numpy(
            value if key.startswith("cu_seq_lens") else value.astype(np.int64, copy=False)
        )

    return {key: tensor(key, value) for key, value in batch.items()}
