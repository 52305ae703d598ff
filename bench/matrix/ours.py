"""tokenfeed, through its private server."""

import functools
import warnings
from collections.abc import Iterator
from typing import Any

from transformers import Trainer

import tokenfeed
from bench.loaders import mixture, ours
from bench.matrix import trainers
from bench.matrix.cases import LOADER, MOST_SAMPLED_ROWS, STOCK, Case, Feature, Grid
from bench.objectives import ours as objectives
from bench.workloads.batches import Batch, Window

_LAYOUTS: dict[str, dict[str, Any]] = {
    "window": {"layout": "window"},
    "pad": {"layout": "pad", "padding": "max_length"},
    "pack": {"layout": "pack", "flatten": True},
}


def batches(case: Case, way: str) -> Iterator[Batch]:
    warnings.filterwarnings("ignore", ".* cuts ")
    dataset = _feature(case, way) if isinstance(case, Feature) else _grid(case, way)
    options = dict(case.loader_options)
    if way == LOADER:
        size = {} if "max_tokens" in options else {"batch_size": case.batch_size}
        return iter(dataset.loader(**{"shuffle": True, "epochs": None, **size, **options}))
    model = trainers.model()
    if isinstance(case, Feature):
        model = trainers.model(case.objective.name, dataset.num_labels)
    order = "group_by_length" if options.pop("group_by_length", False) else "random"
    kind = Trainer if way == STOCK else tokenfeed.wrap(Trainer, check_packing=False, **options)
    return trainers.batches(kind, model, dataset, case.batch_size, train_sampling_strategy=order)


def _feature(case: Feature, way: str) -> tokenfeed.Dataset:
    objective = case.objective
    masks = {"fixed_masks": True} if way == STOCK and objective.build_options.get("task") == "mlm" else {}
    return objectives.load(objective, keys=list(objective.keys), **objective.row_options, **masks)


def _grid(case: Grid, way: str) -> Any:
    if case.feature == "mixture":
        return _read_once(case.workload, mixed=True)
    _read_once(case.workload, mixed=False)
    options = {"max_length": case.max_length, "keys": list(case.keys), **_LAYOUTS[case.layout]}
    dataset = tokenfeed.Dataset(ours.store(case.workload), check_packing=False, **options)
    if way == STOCK and len(dataset) > MOST_SAMPLED_ROWS:
        examples = (dataset.num_examples or 0) * MOST_SAMPLED_ROWS // len(dataset)
        return dataset.with_options(split=f"train[:{examples}]")
    return dataset


@functools.cache
def _read_once(workload: Window, mixed: bool) -> Any:
    """A turn is too short to outlast first touches of pages, and their checksums. This keeps them open."""
    dataset: Any = ours.load(workload)
    if mixed:
        folders = sorted(mixture.store(workload).iterdir())
        sources = [tokenfeed.Dataset(folder, **ours.row_options(workload)) for folder in folders]
        dataset = tokenfeed.Mixture({it: len(it) for it in sources}, rows=sum(map(len, sources)))
    for _ in dataset.loader(batch_size=workload.batch_size):
        pass
    return dataset
