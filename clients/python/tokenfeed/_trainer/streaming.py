"""Gives Trainer a Loader wherever it would make a DataLoader of a Dataset."""

from typing import Any

import transformers

from tokenfeed._dataset import Dataset
from tokenfeed._errors import OptionError
from tokenfeed._trainer import arguments, models
from tokenfeed._trainer.evaluating import Evaluating
from tokenfeed._trainer.resuming import Resuming


class Streaming(Resuming, Evaluating):
    def _get_dataloader(
        self,
        dataset: Any,
        description: str,
        batch_size: int,
        sampler_fn: Any = None,
        is_training: bool = False,
        **others: Any,
    ) -> Any:
        if not isinstance(dataset, Dataset):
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
        # StreamingSFT lies further along, and has options of its own.
        row_options = getattr(super(), "_row_options", arguments.row_options)
        dataset = dataset.with_options(**row_options(self, dataset, is_training))
        loader = models.fit(self, dataset).loader(**arguments.loader_options(self, batch_size, is_training))
        loader._is_accelerate_prepared = not is_training  # gather_for_metrics then trims the last step
        return loader
