"""Lets TRL's KTOTrainer take a Dataset, and honours or refuses what KTOConfig says about data."""

from typing import Any

from trl.trainer import kto_config, kto_trainer

from tokenfeed._dataset import Dataset
from tokenfeed._trainers.transformers import collators, feeding, models
from tokenfeed._trainers.transformers.arguments import refusal
from tokenfeed._trainers.trl import admitting

KTOTrainer: Any = kto_trainer.KTOTrainer

_ROW_KEYS = ("input_ids", "attention_mask", "completion_mask")


class StreamingKTO(admitting.WithReference, KTOTrainer):  # type: ignore[misc]
    pass


class FeedingKTO(feeding.Feeding):
    def row_options(self, trainer: Any, dataset: Dataset, is_training: bool) -> dict[str, Any]:
        models.check_task(trainer, dataset, "unpaired", "--prompt, --completion and --label")
        collator = collators.check_stock(trainer, kto_trainer.DataCollatorForUnpairedPreference)
        options = admitting.cut_options(
            dataset, collator.max_length, kto_config.KTOConfig.max_length, "keep_start"
        )
        options["keys"] = list(dict.fromkeys([*dataset.column_names, *self.needed_keys(trainer, dataset)]))
        return options | collators.multiple_options(dataset, collator.pad_to_multiple_of)

    def needed_keys(self, trainer: Any, dataset: Dataset) -> list[str]:
        return [*_ROW_KEYS, "label", *(f"KL_{key}" for key in _ROW_KEYS if trainer.calculate_KL)]

    def order_options(self, trainer: Any, dataset: Dataset, is_training: bool) -> dict[str, Any]:
        if trainer.calculate_KL and trainer._max_tokens is not None:
            raise refusal("max_tokens with KTO's loss", "leave it out: a batch of one row has no other reply")
        # The stock trainer shuffles its data once, and then reads that with "sequential".
        return {"shuffle": True} if is_training else {}
