"""Lets TRL's DPOTrainer take a Dataset, and honours or refuses what DPOConfig says about data."""

from typing import Any

from trl.trainer import dpo_config, dpo_trainer

from tokenfeed._dataset import Dataset
from tokenfeed._trainers.transformers import collators, feeding, models
from tokenfeed._trainers.trl import admitting

DPOTrainer: Any = dpo_trainer.DPOTrainer


class StreamingDPO(admitting.WithReference, DPOTrainer):  # type: ignore[misc]
    pass


class FeedingDPO(feeding.Feeding):
    def row_options(self, trainer: Any, dataset: Dataset, is_training: bool) -> dict[str, Any]:
        models.check_task(trainer, dataset, "preference", "--chosen and --rejected")
        collator = collators.check_stock(trainer, dpo_trainer.DataCollatorForPreference)
        usual = dpo_config.DPOConfig.max_length
        options = admitting.cut_options(dataset, collator.max_length, usual, collator.truncation_mode)
        return options | collators.multiple_options(dataset, collator.pad_to_multiple_of)
