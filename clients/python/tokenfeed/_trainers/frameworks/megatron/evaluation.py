"""Batches for validation and testing. No state is kept of them, beyond Megatron's own count."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from megatron.core import mpu
from megatron.training import get_run_config

from tokenfeed._batches.tensors import Batch
from tokenfeed._dataset import Dataset
from tokenfeed._trainers.frameworks import tensors
from tokenfeed._trainers.frameworks.loader import FrameworkLoader
from tokenfeed._trainers.frameworks.megatron.batches import Converter


def sample(dataset: Dataset, tokenizer: Any, role: str, seed: int | None, consumed: int) -> Iterator[Batch]:
    """Endless and shuffled, so that each evaluation takes the next sample of all the data."""
    loader = _open(dataset, role, {"seed": seed}, epochs=None)
    loader._pass_over(consumed)
    return map(Converter(dataset, loader.options["batch_size"], tokenizer), loader)


class WholePass:
    """For --full-validation: each token counts once, and every rank takes as many batches."""

    def __init__(self, dataset: Dataset, tokenizer: Any) -> None:
        self._loader = _open(dataset, "validation", {"shuffle": False}, epochs=1)
        self._rows: int = self._loader.options["batch_size"]
        self._convert = Converter(dataset, self._rows, tokenizer)
        validation = get_run_config().validation
        step_rows = self._rows * mpu.get_data_parallel_world_size()
        self._accumulation: int = validation.eval_global_batch_size // step_rows

    def __len__(self) -> int:
        """Megatron takes it for the number of steps."""
        return -(-len(self._loader) // self._accumulation)

    def __iter__(self) -> Iterator[Batch]:
        self._loader._go_to(0, 0)
        for batch in self._loader:
            tensors.fill_rows(batch, self._loader.real_rows, self._rows)
            yield self._convert(batch)
        for _ in range(-len(self._loader) % self._accumulation):
            unlabelled = torch.full_like(batch["shift_labels"], tensors.IGNORE)
            yield self._convert(batch | {"shift_labels": unlabelled})


def _open(dataset: Dataset, role: str, options: Mapping[str, Any], epochs: int | None) -> FrameworkLoader:
    return FrameworkLoader(
        dataset,
        role=role,
        options=options,
        batch_size=get_run_config().validation.eval_micro_batch_size,
        rank=mpu.get_data_parallel_rank(),
        world_size=mpu.get_data_parallel_world_size(),
        epochs=epochs,
    )
