"""Follows Megatron's count of consumed samples through the training data."""

import copy
import json
from collections.abc import Iterator, Mapping
from typing import Any, Self

from megatron.core import mpu
from megatron.core.num_microbatches_calculator import get_num_microbatches
from megatron.training import get_run_config, get_train_state

from tokenfeed._batches.tensors import Batch
from tokenfeed._dataset import Dataset
from tokenfeed._errors import OptionError, StateError
from tokenfeed._steering import Examples
from tokenfeed._trainers.frameworks.loader import FrameworkLoader
from tokenfeed._trainers.frameworks.megatron import checkpoints
from tokenfeed._trainers.frameworks.megatron.batches import Converter


class TrainingLoader(FrameworkLoader):
    """Stands at the start of Megatron's current step, on every rank. Streams read copies of it.

    So the state is the same on a rank that reads nothing, and on one with several virtual stages.
    """

    def __init__(self, dataset: Dataset, *, options: Mapping[str, Any], first_iteration: int) -> None:
        self._progress, self._first_iteration = get_train_state(), first_iteration
        self._samples = self._first_sample = self._read_samples = self._progress.consumed_train_samples
        super().__init__(
            dataset,
            role="training",
            options=options,
            width=get_run_config().model.transformer.hidden_size,
            batch_size=get_run_config().train.micro_batch_size,
            accumulation=get_num_microbatches(),
            rank=mpu.get_data_parallel_rank(),
            world_size=mpu.get_data_parallel_world_size(),
            epochs=None,
        )
        if self._progress.effective_finetune and not first_iteration:
            # No state is taken over, though --override-ckpt-iteration may name a place.
            self._samples = self._first_sample = 0
        elif self._progress.iteration != first_iteration:
            self._resume(checkpoints.loaded())
        self._catch_up()
        checkpoints.save_with_each(self._saved)

    def state_dict(self) -> dict[str, Any]:
        self._catch_up()
        return super().state_dict()

    def exclude(self, examples: Examples) -> dict[str, int]:
        self._begin_change()
        return super().exclude(examples)

    def change(self, *, weights: Mapping[Dataset, float]) -> dict[str, int]:
        self._begin_change()
        return super().change(weights=weights)

    def _begin_change(self) -> None:
        if self._read_samples > self._progress.consumed_train_samples:
            raise OptionError(
                "Megatron has not yet counted the step that it has read, so a change would fall inside it\n"
                "hint: make it in a callback's on_train_step_start"
            )
        self._catch_up()

    def _saved(self) -> dict[str, Any]:
        return {
            "state": json.dumps(self.state_dict()),
            "samples": self._samples,
            "first_sample": self._first_sample,
            "first_iteration": self._first_iteration,
        }

    def _resume(self, saved: Mapping[str, Any] | None) -> None:
        iteration = self._progress.iteration
        afresh = f"to start this data from its beginning there, give the provider first_iteration={iteration}"
        if saved is None:
            raise StateError(
                f"tokenfeed was not shown the arguments in the checkpoint of iteration {iteration}\n"
                "hint: import tokenfeed.megatron before calling pretrain; "
                f"or, if the checkpoint has no arguments, {afresh}"
            )
        if self._first_iteration not in (0, saved.get("first_iteration")):
            raise StateError(
                f"first_iteration is {self._first_iteration}, and the run starts from iteration {iteration}\n"
                f"hint: load the checkpoint of that iteration, or {afresh}"
            )
        if not saved:
            raise StateError(
                f"the checkpoint of iteration {iteration} was saved with another data loader\nhint: {afresh}"
            )
        try:
            self.load_state_dict(json.loads(saved["state"]))
        except StateError as error:
            raise StateError(f"{error}; {afresh}") from None
        self._samples, self._first_sample = saved["samples"], saved["first_sample"]
        self._first_iteration = saved["first_iteration"]

    def _catch_up(self) -> None:
        consumed = self._progress.consumed_train_samples
        if consumed < self._first_sample:
            raise StateError(
                f"the run is at sample {consumed:,}, and this data began only at {self._first_sample:,}\n"
                "hint: load an earlier checkpoint, with the data of that time"
            )
        if consumed < self._samples:  # --override-ckpt-iteration has gone back
            self._move(self._count_steps_from(0, 0))
            self._samples = self._first_sample
        if consumed > self._samples:
            self._pass_over(consumed - self._samples)
            self._samples = consumed
        if get_num_microbatches() != self._given["accumulation"]:
            self._resize(super().state_dict(), accumulation=get_num_microbatches())


class Stream:
    """The microbatches of one pipeline stage. It starts at its first use, which some ranks never make."""

    def __init__(self, loader: TrainingLoader, convert: Converter) -> None:
        self._loader, self._convert = loader, convert
        self._samples_each = loader._run().step_positions
        self._batches: Iterator[Batch] = iter(())
        self._step_start = self._samples = -1
        self._plan: tuple[str, int] | None = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Batch:
        if (consumed := self._loader._progress.consumed_train_samples) != self._step_start:
            self._start_step(consumed)
        batch = next(self._batches)
        self._loader._read_samples = self._samples = self._samples + self._samples_each
        return self._convert(batch)

    def _start_step(self, consumed: int) -> None:
        if self._samples > consumed:
            raise OptionError(
                f"{self._samples:,} samples have been read, and Megatron has counted {consumed:,}, so a "
                "resumed run would repeat some\nhint: take one batch in each call of forward_step"
            )
        plan = self._loader._changes, get_num_microbatches()
        if self._samples < consumed or plan != self._plan:
            self._loader._catch_up()
            reader = copy.copy(self._loader)
            reader._resumes = True
            self._batches, self._plan = iter(reader), (reader._changes, plan[1])
        self._step_start = self._samples = consumed
