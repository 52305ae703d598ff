"""tokenfeed, built from text and read through its private server."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tokenfeed
from bench.loaders.ours import endless
from bench.workloads import hub, records
from bench.workloads.batches import Batch
from bench.workloads.cache import cached
from bench.workloads.objectives import BATCH_SIZE, Objective


def store(objective: Objective) -> Path:
    def write(folder: Path) -> None:
        rows = records.draw(objective.record, objective.examples)
        tokenizer = hub.tokenizer_file(objective.model).parent
        tokenfeed.build(rows, out=folder, tokenizer=tokenizer, quiet=True, **objective.build_options)

    return cached(objective.path("ours"), write)


def load(objective: Objective, **options: Any) -> tokenfeed.Dataset:
    options = {"layout": "pad", "max_length": objective.max_length, **options}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* cuts ")
        return tokenfeed.Dataset(store(objective), **options)


def batches(objective: Objective) -> tuple[Iterator[Batch], str]:
    dataset = load(objective, keys=list(objective.keys), **objective.row_options)
    return iter(endless(dataset, BATCH_SIZE, **objective.loader_options)), ""
