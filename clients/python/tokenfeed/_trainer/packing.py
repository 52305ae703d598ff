"""Tries the model before it gets a loader's first packed batch.

By then it is on its device and sharded, so every rank runs it just as in evaluation.
"""

import warnings
from typing import Any

from tokenfeed._dataset import Dataset
from tokenfeed._trainer import probe
from tokenfeed._trainer.arguments import refusal
from tokenfeed._trainer.evaluating import Trainer

_SETTLED_STEPS = 64


class Packing(Trainer):  # type: ignore[misc]
    _checks_packing = True
    _unproven_training: Dataset | None = None
    _unproven_evaluation: Dataset | None = None
    _next_trial = 0

    def _expect(self, dataset: Any, is_training: bool) -> None:
        is_packed = isinstance(dataset, Dataset) and dataset.options["layout"] == "pack"
        if is_packed and (self.args.n_gpu > 1 or self.get_cp_size() > 1):
            raise refusal(
                "DataParallel or context parallelism on packed rows",
                'launch one process for each GPU and leave cp_size out, or use layout="pad"',
            )
        unproven = dataset if is_packed and self._checks_packing else None
        if is_training:
            self._unproven_training, self._next_trial = unproven, 0
        else:
            self._unproven_evaluation = unproven

    def training_step(self, model: Any, inputs: dict[str, Any], *args: Any, **options: Any) -> Any:
        steps = self.state.global_step - getattr(self, "_initial_global_step", 0)
        if self._unproven_training is not None and steps >= self._next_trial:
            # Layers that start at zero show nothing at first, so the trial recurs, ever more rarely.
            self._next_trial = 4 * steps or 1
            if self._proves_apart(model, inputs, self._unproven_training) and steps >= _SETTLED_STEPS:
                self._unproven_training = None
        return super().training_step(model, inputs, *args, **options)

    def prediction_step(self, model: Any, inputs: dict[str, Any], *args: Any, **options: Any) -> Any:
        if self._unproven_evaluation is not None:
            self._proves_apart(model, inputs, self._unproven_evaluation)
            self._unproven_evaluation = None
        return super().prediction_step(model, inputs, *args, **options)

    def _proves_apart(self, model: Any, inputs: dict[str, Any], dataset: Dataset) -> bool:
        if not (self.is_fsdp_enabled or self.is_fsdp_xla_enabled or self.is_deepspeed_enabled):
            model = self.accelerator.unwrap_model(self.model)  # DDP would take the trial for a step
        with self.compute_loss_context_manager():
            vocabulary = max(dataset._description.largest_id + 1, 2)
            is_proven = probe.proves_apart(model, self._prepare_input(inputs), vocabulary)
        if not is_proven:
            warnings.warn(
                "a trial cannot tell whether the model keeps packed examples apart, as its layers are still "
                "silent or round too coarsely; training repeats the trial",
                stacklevel=1,
            )
        return is_proven
