"""Batches for validation and testing. No state is kept of them, beyond Megatron's own count."""

from collections.abc import Iterator, Mapping
from typing import Any

from megatron.core import mpu
from megatron.training import get_run_config

from tokenfeed._batches.tensors import Batch
from tokenfeed._dataset import Dataset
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
        validation = get_run_config().validation
        rows = validation.eval_micro_batch_size
        self._accumulation: int = validation.eval_global_batch_size // (
            rows * mpu.get_data_parallel_world_size()
        )
        self._loader = _open(
            dataset, "validation", {"shuffle": False}, epochs=1, accumulation=self._accumulation
        )
        self._convert = Converter(dataset, rows, tokenizer)

    def __len__(self) -> int:
        """Megatron takes it for the number of steps."""
        return -(-len(self._loader) // self._accumulation)

    def __iter__(self) -> Iterator[Batch]:
        self._loader._go_to(0, 0)
        return map(self._convert, self._loader._whole_steps())


def _open(dataset: Dataset, role: str, options: Mapping[str, Any], **decided: Any) -> FrameworkLoader:
    return FrameworkLoader(
        dataset,
        role=role,
        options=options,
        batch_size=get_run_config().validation.eval_micro_batch_size,
        rank=mpu.get_data_parallel_rank(),
        world_size=mpu.get_data_parallel_world_size(),
        **decided,
    )
