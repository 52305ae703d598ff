"""Tries the model before it gets a loader's first packed batch, now and then in training, and at its end.

By the first batch it is on its device and sharded, so every rank runs it just as in evaluation.
"""

from typing import Any

from tokenfeed._dataset import Dataset
from tokenfeed._loader import Loader
from tokenfeed._trainers.transformers import probe
from tokenfeed._trainers.transformers.arguments import refusal
from tokenfeed._trainers.transformers.evaluating import Trainer


class Packing(Trainer):  # type: ignore[misc]
    _checks_packing = True
    _packed_training: Dataset | None = None
    _untried_evaluation: Dataset | None = None
    _first_step: int | None = None
    _next_trial = 0
    _tried: tuple[Any, dict[str, Any]] | None = None
    """The model and the batch of the latest trial in training."""

    def _expect(self, dataset: Any, is_training: bool) -> None:
        is_packed = isinstance(dataset, Dataset) and dataset._is_packed
        if is_packed and (self.args.n_gpu > 1 or self.get_cp_size() > 1):
            raise refusal(
                "DataParallel or context parallelism on packed rows",
                'launch one process for each GPU and leave cp_size out, or use layout="pad" or plain windows',
            )
        untried = dataset if is_packed and self._checks_packing and dataset._checks_packing else None
        if is_training:
            self._packed_training, self._first_step, self._next_trial = untried, None, 0
        else:
            self._untried_evaluation = untried

    def set_initial_training_values(self, args: Any, dataloader: Any, *others: Any) -> Any:
        if isinstance(dataloader, Loader):  # a subclass may have made it
            self._expect(dataloader.dataset, is_training=True)
        return super().set_initial_training_values(args, dataloader, *others)

    def evaluation_loop(self, dataloader: Any, *args: Any, **options: Any) -> Any:
        if isinstance(dataloader, Loader):
            self._expect(dataloader.dataset, is_training=False)
        return super().evaluation_loop(dataloader, *args, **options)

    def training_step(self, model: Any, inputs: dict[str, Any], *args: Any, **options: Any) -> Any:
        if self._first_step is None:
            self._first_step = self.state.global_step
        steps = self.state.global_step - self._first_step
        if self._packed_training is not None and steps >= self._next_trial:
            # Layers that start at zero show nothing at first, so the trial recurs, ever more rarely.
            self._next_trial, self._tried = 4 * steps or 1, (model, dict(inputs))
            self._try(model, inputs, self._packed_training)
        return super().training_step(model, inputs, *args, **options)

    def _finalize_training(self, *args: Any, **options: Any) -> Any:
        tried, self._tried = self._tried, None
        if tried is not None and self._packed_training is not None:  # a leak may have opened since
            self._try(*tried, self._packed_training)
        return super()._finalize_training(*args, **options)

    def prediction_step(self, model: Any, inputs: dict[str, Any], *args: Any, **options: Any) -> Any:
        if self._untried_evaluation is not None:
            self._try(model, inputs, self._untried_evaluation)
            self._untried_evaluation = None
        return super().prediction_step(model, inputs, *args, **options)

    def _try(self, model: Any, inputs: dict[str, Any], dataset: Dataset) -> None:
        is_sharded = self.is_fsdp_enabled or self.is_fsdp_xla_enabled or self.is_deepspeed_enabled
        if not is_sharded:
            model = self.accelerator.unwrap_model(self.model)  # DDP would take the trial for a step
        vocabulary = max(dataset._description.largest_id + 1, 2)
        # A sharded model would take a backward pass for a step.
        may_go_backward = not is_sharded and self.get_tp_size() == 1
        with self.compute_loss_context_manager():
            probe.check_apart(model, self._prepare_input(inputs), vocabulary, may_go_backward)
