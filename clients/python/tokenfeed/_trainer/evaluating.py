"""Keeps repeated rows out of Trainer's predictions and evaluation loss."""

import collections
import contextlib
from collections.abc import Iterator
from typing import Any

import torch
import transformers
from accelerate.utils import recursively_apply

from tokenfeed._loader import Loader
from tokenfeed._trainer import arguments

Trainer: Any = transformers.Trainer


class Evaluating(Trainer):  # type: ignore[misc]
    _evaluated: Loader | None = None
    _gathers_loss_next = False
    _metrics: dict[str, Any]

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
            return super().evaluation_loop(dataloader, *args, **options)
        finally:
            self._evaluated, self.args.average_tokens_across_devices = None, averages

    def prediction_step(self, model: Any, inputs: dict[str, Any], *args: Any, **options: Any) -> Any:
        if (loader := self._evaluated) is None:
            return super().prediction_step(model, inputs, *args, **options)
        # Another loss may gather rows from all ranks, which needs batches of one size.
        is_filled = loader.remainder and loader.options["world_size"] > 1 and not arguments.has_own_loss(self)
        real = _without_filling(loader, inputs) if is_filled else None
        loss, logits, labels = super().prediction_step(model, inputs, *args, **options)
        if real is not None and loss is not None:
            # Every rank runs the model again, as FSDP needs. The loss of one with no real row is trimmed.
            with self._without_metrics():
                loss = super().prediction_step(model, real, True)[0]
        self._gathers_loss_next = loss is not None
        return loss, logits, labels

    @contextlib.contextmanager
    def _without_metrics(self) -> Iterator[None]:
        """TRL's losses also gather and record metrics, which must not count a step twice."""
        if not hasattr(self, "_metrics"):
            yield
            return
        metrics = self._metrics
        self._metrics = {mode: collections.defaultdict(list) for mode in metrics}
        self.accelerator.gather = torch.atleast_1d
        try:
            yield
        finally:
            self._metrics = metrics
            del self.accelerator.gather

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


def _count_halves(loader: Loader) -> int:
    """A preference pair has a row in each half of a batch, and counts once."""
    return 2 if loader.dataset._description.task == "preference" else 1


def _first(rows: torch.Tensor, count: int, halves: int) -> torch.Tensor:
    return torch.cat([half[:count] for half in rows.chunk(halves)])


def _without_filling(loader: Loader, inputs: dict[str, Any]) -> dict[str, Any]:
    count = max(loader.real_rows, 1)
    if loader.dataset.options["layout"] != "pack":
        rows, halves = len(inputs["input_ids"]), _count_halves(loader)
        # A kept column has one number for a whole pair.
        return {
            key: _first(value, count, halves if len(value) == rows else 1) for key, value in inputs.items()
        }
    # The edges of packed examples span all rows, so those stay and only lose their labels.
    labels = {key: inputs[key].clone() for key in ("labels", "shift_labels") if key in inputs}
    for tensor in labels.values():
        tensor[count:] = -100
    return inputs | labels
