"""Keeps repeated rows out of Trainer's predictions and evaluation loss."""

from typing import Any

import torch
import transformers
from accelerate.utils import recursively_apply

from tokenfeed._loader import Loader
from tokenfeed._trainer import arguments

Trainer: Any = transformers.Trainer

# Another loss may gather rows from all ranks, which needs batches of one size.
_ROW_WISE_LOSSES = ("transformers.trainer", "tokenfeed._trainer.sft")


class Evaluating(Trainer):  # type: ignore[misc]
    _evaluated: Loader | None = None

    def evaluation_loop(self, dataloader: Any, *args: Any, **options: Any) -> Any:
        averages = self.args.average_tokens_across_devices
        if isinstance(dataloader, Loader):
            self._evaluated = dataloader
            if arguments.peers(self) > 1:
                self.gather_function = self._gather_from_one_peer_each  # the loop puts its own back
            elif self.args.world_size > 1:
                # Each batch's loss then stands alone, as on one process. Otherwise it would count the
                # tokens of other ranks' filling, and BERT's would be multiplied by the ranks.
                self.args.average_tokens_across_devices = False
        try:
            return super().evaluation_loop(dataloader, *args, **options)
        finally:
            self._evaluated, self.args.average_tokens_across_devices = None, averages

    def prediction_step(self, model: Any, inputs: dict[str, Any], *args: Any, **options: Any) -> Any:
        if (loader := self._evaluated) is None or not self._can_leave_out_filling(loader):
            return super().prediction_step(model, inputs, *args, **options)
        # Every rank runs the model again, as FSDP needs. The loss of one with no real row is trimmed.
        real = {key: value[: max(loader.real_rows, 1)] for key, value in inputs.items()}
        loss, logits, labels = super().prediction_step(model, inputs, *args, **options)
        if loss is not None:
            loss = super().prediction_step(model, real, True)[0]
        return loss, logits, labels

    def _can_leave_out_filling(self, loader: Loader) -> bool:
        return (
            loader.remainder > 0
            and loader.options["world_size"] > 1
            and loader.dataset.options["layout"] in ("pad", "window")
            and self.compute_loss.__module__ in _ROW_WISE_LOSSES
        )

    def _gather_from_one_peer_each(self, data: Any) -> Any:
        loader = self._evaluated
        assert loader is not None

        def choose(gathered: torch.Tensor) -> torch.Tensor:
            by_process = gathered.chunk(self.args.world_size)
            rows = torch.cat(by_process[:: arguments.peers(self)])
            return rows[: loader.remainder or None]

        return recursively_apply(choose, self.accelerator.gather(data))
