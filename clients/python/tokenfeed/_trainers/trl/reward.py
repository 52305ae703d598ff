"""Lets TRL's RewardTrainer take a Dataset, and honours or refuses what RewardConfig says about data."""

from typing import Any

from trl.trainer import reward_config, reward_trainer

from tokenfeed._dataset import Dataset
from tokenfeed._trainers.transformers import collators, feeding, models
from tokenfeed._trainers.trl import admitting

RewardTrainer: Any = reward_trainer.RewardTrainer


class StreamingReward(admitting.Admitting, RewardTrainer):  # type: ignore[misc]
    def __init__(self, *args: Any, **options: Any) -> None:
        given = self._bind(*args, **options)
        if isinstance(train := given.get("train_dataset"), Dataset):
            admitting.refuse_other_tokens(given.get("args"), train)
        self._admit(given, {"chosen_ids": [0], "rejected_ids": [0]})


class FeedingReward(feeding.Feeding):
    def row_options(self, trainer: Any, dataset: Dataset, is_training: bool) -> dict[str, Any]:
        models.check_task(trainer, dataset, "preference", "--chosen and --rejected")
        admitting.refuse_other_tokens(trainer.args, dataset)
        collator = collators.check_stock(trainer, reward_trainer.DataCollatorForPreference)
        asked, usual = trainer.args.max_length, reward_config.RewardConfig.max_length
        options = admitting.cut_options(dataset, asked, usual, "keep_start")
        if asked is not None:  # a reward is read at the end of a reply, which a cut would lose
            options["drop_cut"] = True
        return options | collators.multiple_options(dataset, collator.pad_to_multiple_of)

    def needed_keys(self, trainer: Any, dataset: Dataset) -> list[str]:
        return ["input_ids", "attention_mask", *{"margin"}.intersection(dataset.column_names)]
