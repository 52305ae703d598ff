"""Gives Trainer a Loader wherever it would make a DataLoader of a Dataset."""

from collections.abc import Mapping
from typing import Any

import transformers

from tokenfeed._dataset import Dataset
from tokenfeed._errors import OptionError
from tokenfeed._trainer import arguments, collators, models
from tokenfeed._trainer.evaluating import Evaluating
from tokenfeed._trainer.packing import Packing
from tokenfeed._trainer.resuming import Resuming


class Streaming(Resuming, Packing, Evaluating):
    _max_tokens: int | None = None
    _block_order: Mapping[str, Any] = {}
    _shift_targets: Any = None

    def _get_dataloader(
        self,
        dataset: Any,
        description: str,
        batch_size: int,
        sampler_fn: Any = None,
        is_training: bool = False,
        **others: Any,
    ) -> Any:
        self._expect(dataset, is_training)
        if not isinstance(dataset, Dataset):
            if is_training and self._max_tokens is not None:
                raise OptionError("max_tokens needs a tokenfeed.Dataset\nhint: train on one, or leave it out")
            if is_training and self._block_order:
                raise OptionError(
                    "wrap's shuffle needs a tokenfeed.Dataset\nhint: train on one, or leave it out"
                )
            return super()._get_dataloader(
                dataset, description, batch_size, sampler_fn, is_training, **others
            )
        if sampler_fn is not None and sampler_fn.__module__ != transformers.Trainer.__module__:
            raise OptionError(
                f"{sampler_fn.__qualname__} cannot be honoured: the server orders the rows\n"
                "hint: remove it, or use the trainer without wrap"
            )
        if isinstance(self.train_dataset, Dataset) and not is_training:
            models.check_same_classes(self.train_dataset, dataset)
        if dataset._description.task == "seq2seq":
            self._shift_targets = getattr(models.unwrap(self), "prepare_decoder_input_ids_from_labels", None)
        # The classes for TRL lie further along, and have options of their own.
        options = getattr(super(), "_row_options", collators.row_options)(self, dataset, is_training)
        if not is_training and dataset.options.get("flatten"):
            options["flatten"] = False  # predictions are gathered and trimmed by the row
        dataset = dataset.with_options(**options)
        if "max_length" in options:
            dataset._warn_of_losses()
        loader = models.fit(self, dataset).loader(**arguments.loader_options(self, batch_size, is_training))
        loader._is_accelerate_prepared = not is_training  # gather_for_metrics then trims the last step
        return loader

    def _prepare_inputs(self, inputs: dict[str, Any]) -> Any:
        inputs = super()._prepare_inputs(inputs)
        if self._shift_targets and "labels" in inputs and "decoder_input_ids" not in inputs:
            # Label smoothing hides the labels from the model, and BART would then decode its source.
            inputs["decoder_input_ids"] = self._shift_targets(labels=inputs["labels"])
        return inputs
