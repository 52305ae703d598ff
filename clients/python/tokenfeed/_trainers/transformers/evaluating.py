"""Keeps repeated rows out of Trainer's predictions and evaluation loss."""

import collections
import contextlib
from collections.abc import Iterator
from typing import Any

import torch
import transformers
from accelerate.utils import broadcast_object_list, gather_object, recursively_apply, send_to_device

from tokenfeed._trainers import Loader
from tokenfeed._trainers.transformers import arguments

Trainer: Any = transformers.Trainer
_PREPARED = "_is_accelerate_prepared"
_Metrics = dict[str, dict[str, list[float]]]


@contextlib.contextmanager
def replaced(owner: Any, **values: Any) -> Iterator[None]:
    """Gives an object other attributes for a while."""
    before = {name: vars(owner)[name] for name in values if name in vars(owner)}
    vars(owner).update(values)
    try:
        yield
    finally:
        for name in values:
            del vars(owner)[name]
        vars(owner).update(before)


class Evaluating(Trainer):  # type: ignore[misc]
    _evaluated: Loader | None = None
    _gathers_loss_next = False
    _metrics: _Metrics  # only TRL has it

    def evaluation_loop(self, dataloader: Any, *args: Any, **options: Any) -> Any:
        averages = self.args.average_tokens_across_devices
        if isinstance(dataloader, Loader):
            self._evaluated = dataloader
            if arguments.peers(self) > 1 or _count_halves(dataloader) > 1:
                self.gather_function = self._gather_real_rows  # the loop puts its own back
            if arguments.peers(self) == 1 and self.args.world_size > 1:
                # Each batch's loss then stands alone, as on one process. Otherwise it would count the
                # tokens of other ranks' filling, and BERT's would be multiplied by the ranks.
                self.args.average_tokens_across_devices = False
        try:
            with self._leaving_model_unprepared():
                return super().evaluation_loop(dataloader, *args, **options)
        finally:
            self._evaluated, self.args.average_tokens_across_devices = None, averages

    @contextlib.contextmanager
    def _leaving_model_unprepared(self) -> Iterator[None]:
        """An evaluation before training marks the model as prepared, though it does not wrap it in DDP.

        Training would then leave it as it is, and each rank would learn from its own rows alone.
        """
        is_replicated = self.args.world_size > 1 and not (self.is_fsdp_enabled or self.is_deepspeed_enabled)
        is_fresh = self.model_wrapped is self.model and _PREPARED not in vars(self.model)
        try:
            yield
        finally:
            if is_replicated and is_fresh:
                self.model.__dict__.pop(_PREPARED, None)
                self.model_wrapped: torch.nn.Module = self.model

    def prediction_step(self, model: Any, inputs: dict[str, Any], *args: Any, **options: Any) -> Any:
        if (loader := self._evaluated) is None:
            return super().prediction_step(model, inputs, *args, **options)
        if loader.options["world_size"] == 1:
            loss, logits, labels = super().prediction_step(model, inputs, *args, **options)
            self._gathers_loss_next = loss is not None
            return loss, logits, labels
        mixed = self._share_mixed_batch(loader, inputs)
        with self._recording_apart() as metrics:
            loss, logits, labels = super().prediction_step(model, inputs, *args, **options)
        if mixed is not None and loss is not None:
            with self._recording_apart() as mixed_metrics, replaced(self.accelerator, gather=_gather_alone):
                mixed_loss = super().prediction_step(model, mixed, True)[0]
            if 0 < loader.real_rows < (loader.batch_size or 0):
                loss, metrics = mixed_loss, mixed_metrics
        self._record(metrics if loader.real_rows else {})  # the loss of a rank with no real row is trimmed
        self._gathers_loss_next = loss is not None
        return loss, logits, labels

    def _share_mixed_batch(self, loader: Loader, inputs: dict[str, Any]) -> Any:
        """The real rows of the one batch that has both real rows and filling, if this step has it.

        Every rank runs them, since FSDP and a loss that gathers need batches of one size on all.
        """
        rank, count = divmod(loader.remainder, loader.batch_size or 1)
        if not count:
            return None
        sender, is_sender = rank * arguments.peers(self), loader.options["rank"] == rank
        real = send_to_device(_without_filling(loader, inputs), "cpu") if is_sender else None
        return broadcast_object_list([real], sender)[0]

    @contextlib.contextmanager
    def _recording_apart(self) -> Iterator[_Metrics]:
        """TRL's losses gather their metrics from all ranks, filling included. Here each records its own."""
        metrics: _Metrics = {mode: collections.defaultdict(list) for mode in getattr(self, "_metrics", ())}
        with contextlib.ExitStack() as stack:
            if metrics:
                stack.enter_context(replaced(self, _metrics=metrics))
                stack.enter_context(replaced(self.accelerator, gather=_gather_alone))
            yield metrics

    def _record(self, metrics: _Metrics) -> None:
        """Each batch of each rank counts once, as on one process."""
        if not getattr(self, "_metrics", None):
            return
        for recorded in gather_object([metrics]):
            for mode, by_name in recorded.items():
                for name, values in by_name.items():
                    self._metrics[mode][name].extend(values)

    def _gather_real_rows(self, data: Any) -> Any:
        loader = self._evaluated
        assert loader is not None
        halves = 1 if self._gathers_loss_next else _count_halves(loader)
        self._gathers_loss_next = False

        def choose(gathered: torch.Tensor) -> torch.Tensor:
            by_rank = gathered.chunk(self.args.world_size)[:: arguments.peers(self)]
            if not loader.remainder:
                return torch.cat(by_rank)
            size = len(by_rank[0]) // halves
            counts = (max(loader.remainder - rank * size, 0) for rank in range(len(by_rank)))
            return torch.cat(
                [_first(rows, count, halves) for rows, count in zip(by_rank, counts, strict=True)]
            )

        return recursively_apply(choose, self.accelerator.gather(data))


def _gather_alone(data: Any) -> Any:
    return recursively_apply(torch.atleast_1d, data)


def _count_halves(loader: Loader) -> int:
    """A preference pair has a row in each half of a batch, and counts once."""
    return 2 if loader.dataset._description.task == "preference" else 1


def _first(rows: torch.Tensor, count: int, halves: int) -> torch.Tensor:
    return torch.cat([half[:count] for half in rows.chunk(halves)])


def _without_filling(loader: Loader, inputs: dict[str, Any]) -> dict[str, Any]:
    count = loader.real_rows
    if not loader.dataset._is_packed:
        rows, halves = max(map(len, inputs.values())), _count_halves(loader)
        # A kept column has one number for a whole pair.
        return {
            key: _first(value, count, halves if len(value) == rows else 1) for key, value in inputs.items()
        }
    # The edges of packed examples span all rows, so those stay and only lose their labels.
    labels = {key: inputs[key].clone() for key in ("labels", "shift_labels") if key in inputs}
    for tensor in labels.values():
        tensor[count:] = -100
    return inputs | labels
