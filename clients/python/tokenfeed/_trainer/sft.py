"""Lets TRL's SFTTrainer take a Dataset, and honours or refuses what SFTConfig says about data."""

import inspect
from typing import Any

import datasets
import torch
from trl.trainer import sft_config, sft_trainer

from tokenfeed._dataset import Dataset
from tokenfeed._trainer import arguments
from tokenfeed._trainer.arguments import refusal

SFTTrainer: Any = sft_trainer.SFTTrainer

_AT_BUILD = "leave it out: the tokens and their labels are fixed when the dataset is built"
_TEXT_OPTIONS = ("assistant_only_loss", "chat_template_path")


class StreamingSFT(SFTTrainer):  # type: ignore[misc]
    _stand_in: Any = None

    def __init__(self, *args: Any, **options: Any) -> None:
        given = inspect.signature(super().__init__).bind(*args, **options).arguments
        train, config = given.get("train_dataset"), given.get("args")
        if getattr(config, "pad_to_multiple_of", None) == "auto" and isinstance(train, Dataset):
            # It would depend on the GPU, and a checkpoint would then not fit another.
            config.pad_to_multiple_of = None  # type: ignore[union-attr]
        if not isinstance(train, Dataset):
            super().__init__(**given)
            return
        _refuse_text_options(config, given.get("formatting_func"), train)
        if given.get("processing_class") is None:
            given["processing_class"] = train.tokenizer
        # SFTTrainer insists on this type, though it only looks at the names of the columns.
        self._stand_in = datasets.Dataset.from_dict({"input_ids": [[0]], "labels": [[0]]})
        super().__init__(**{**given, "train_dataset": self._stand_in})
        self.train_dataset = train

    def _prepare_dataset(self, dataset: Any, *args: Any, **options: Any) -> Any:
        if isinstance(dataset, Dataset) or dataset is self._stand_in:
            return dataset
        return super()._prepare_dataset(dataset, *args, **options)

    def compute_loss(self, model: Any, inputs: dict[str, Any], *args: Any, **options: Any) -> Any:
        if "attention_mask" not in inputs and "position_ids" not in inputs:
            inputs["attention_mask"] = torch.ones_like(inputs["input_ids"])  # it counts tokens by these
        return super().compute_loss(model, inputs, *args, **options)

    @staticmethod
    def _row_options(trainer: Any, dataset: Dataset, is_training: bool) -> dict[str, Any]:
        config, layout = trainer.args, dataset.options["layout"]
        _refuse_text_options(config, trainer._formatting_func, dataset)
        packs = config.packing if is_training or config.eval_packing is None else config.eval_packing
        packing_layout = "window" if config.packing_strategy == "wrapped" else "pack"
        if packs and layout != packing_layout:
            raise refusal("packing", f'give the Dataset layout="{packing_layout}" and a max_length')
        if config.padding_free or getattr(trainer.data_collator, "padding_free", False):
            raise refusal("padding-free training", "leave padding_free and packing out")
        if type(trainer.data_collator) is sft_trainer.DataCollatorForLanguageModeling:
            options = arguments.multiple_options(dataset, trainer.data_collator.pad_to_multiple_of)
        else:
            options = arguments.row_options(trainer, dataset, is_training)
        return {**options, **_cut_options(config, dataset)}


def _refuse_text_options(config: Any, formatting_func: Any, dataset: Dataset) -> None:
    if formatting_func is not None:
        raise refusal("formatting_func", _AT_BUILD)
    for name in _TEXT_OPTIONS:
        if getattr(config, name, None):
            raise refusal(name, _AT_BUILD)
    if getattr(config, "completion_only_loss", None) is not None:
        raise refusal("completion_only_loss", _AT_BUILD)
    eos_token = getattr(config, "eos_token", None)
    if eos_token is not None and eos_token != getattr(dataset.tokenizer, "eos_token", None):
        raise refusal(f"eos_token={eos_token!r}", "build the dataset with that --eos-token")


def _cut_options(config: Any, dataset: Dataset) -> dict[str, Any]:
    layout, own, asked = dataset.options["layout"], dataset.options.get("max_length"), config.max_length
    options: dict[str, Any] = {}
    # SFTConfig's default gives way to a length that the user chose.
    if asked is not None and (own is None or sft_config.SFTConfig.max_length != asked < own):
        if layout != "pad":
            raise refusal(f"max_length={asked}", f"the Dataset's max_length is {own}; make them agree")
        options.update(layout=layout, max_length=asked)
    if config.truncation_mode == "keep_end" and layout == "pad":
        options["truncation_side"] = "left"
    return options
