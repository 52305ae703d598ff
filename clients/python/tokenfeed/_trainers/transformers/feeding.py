"""What a trainer's own collator and sampler would do, in terms of a dataset's and a loader's options."""

from typing import Any

from tokenfeed._dataset import Dataset
from tokenfeed._trainers.transformers import collators


class Feeding:
    """This is Trainer's. The module for another library's trainer has a subclass."""

    def row_options(self, trainer: Any, dataset: Dataset, is_training: bool) -> dict[str, Any]:
        return collators.row_options(trainer, dataset, is_training)

    def order_options(self, trainer: Any, dataset: Dataset, is_training: bool) -> dict[str, Any]:
        return {}

    def needed_keys(self, trainer: Any, dataset: Dataset) -> list[str] | None:
        """The keys that the collator makes, whatever the model takes. None leaves them to the model."""
        return None
