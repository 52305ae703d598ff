"""Lets TRL's SFTTrainer take a Dataset, and honours or refuses what SFTConfig says about data."""

from typing import Any

import torch
from trl.trainer import sft_config, sft_trainer

from tokenfeed._dataset import Dataset
from tokenfeed._pretrained.saving import build_of, parts_of
from tokenfeed._trainers.transformers import collators, feeding, models
from tokenfeed._trainers.transformers.arguments import refusal
from tokenfeed._trainers.trl import admitting
from tokenfeed.v1 import tokenfeed_pb2 as pb

SFTTrainer: Any = sft_trainer.SFTTrainer

_AT_BUILD = "leave it out: the tokens and their labels are fixed when the dataset is built"
_CHATS = {pb.LABELLED_REPLIES, pb.LABELLED_LAST_REPLY}
_COMPLETIONS = {pb.LABELLED_COMPLETION, pb.LABELLED_LAST_REPLY}


class StreamingSFT(admitting.Admitting, SFTTrainer):  # type: ignore[misc]
    _hid_assistant_only_loss = False

    def __init__(self, *args: Any, **options: Any) -> None:
        given = self._bind(*args, **options)
        train, config = given.get("train_dataset"), given.get("args")
        columns: dict[str, Any] = {"input_ids": [0], "labels": [0]}
        if isinstance(train, Dataset):
            _refuse_text_options(config, given.get("formatting_func"), train)
            if any(build_of(part).labelled in _CHATS for part in parts_of(train)):
                # TRL then makes generation stop at the end of a turn.
                columns["messages"] = [{"role": "user", "content": ""}]
            if config is not None and getattr(config, "assistant_only_loss", False):
                # TRL would refuse a template that does not mark replies, though the build has found them.
                self._hid_assistant_only_loss, config.assistant_only_loss = True, False
        try:
            self._admit(given, columns)
        finally:
            self._show_assistant_only_loss(config)

    def _show_assistant_only_loss(self, config: Any) -> None:
        if self._hid_assistant_only_loss:
            self._hid_assistant_only_loss, config.assistant_only_loss = False, True

    def _prepare_dataset(self, dataset: Any, tokenizer: Any, config: Any, *args: Any, **options: Any) -> Any:
        self._show_assistant_only_loss(config)  # evaluation data of another kind needs it
        return super()._prepare_dataset(dataset, tokenizer, config, *args, **options)

    def compute_loss(self, model: Any, inputs: dict[str, Any], *args: Any, **options: Any) -> Any:
        if "attention_mask" not in inputs and "position_ids" not in inputs:
            inputs["attention_mask"] = torch.ones_like(inputs["input_ids"])  # it counts tokens by these
        return super().compute_loss(model, inputs, *args, **options)


class FeedingSFT(feeding.Feeding):
    def row_options(self, trainer: Any, dataset: Dataset, is_training: bool) -> dict[str, Any]:
        config = trainer.args
        models.check_task(trainer, dataset, "lm", "--text, --messages, or --prompt and --completion")
        _refuse_text_options(config, trainer._formatting_func, dataset)
        options = _pack_options(config, dataset, is_training)
        if type(trainer.data_collator) is sft_trainer.DataCollatorForLanguageModeling:
            collators.refuse_replaced_methods(trainer.data_collator)
            options |= collators.multiple_options(dataset, trainer.data_collator.pad_to_multiple_of)
        else:
            options |= collators.row_options(trainer, dataset, is_training)
        usual = sft_config.SFTConfig.max_length
        return options | admitting.cut_options(dataset, config.max_length, usual, config.truncation_mode)


def _refuse_text_options(config: Any, formatting_func: Any, dataset: Dataset) -> None:
    if formatting_func is not None:
        raise refusal("formatting_func", _AT_BUILD)
    admitting.refuse_other_tokens(config, dataset)
    for source in parts_of(dataset):
        _refuse_other_labels(config, source)


def _refuse_other_labels(config: Any, source: Dataset) -> None:
    labelled, name = build_of(source).labelled, source._path
    if getattr(config, "assistant_only_loss", False) and labelled not in _CHATS:
        raise refusal(f"assistant_only_loss on {name}", "leave it out, or build that data with --messages")
    completion_only = getattr(config, "completion_only_loss", None)
    if completion_only is not None and bool(completion_only) != (labelled in _COMPLETIONS):
        raise refusal(f"completion_only_loss={completion_only} on {name}", _AT_BUILD)
    asked, built = getattr(config, "dataset_text_field", "text"), build_of(source).text
    if asked != "text" and built not in ("", asked):
        raise refusal(
            f"dataset_text_field={asked!r} on {name}", f"leave it out, or build with --text {asked}"
        )


def _pack_options(config: Any, dataset: Dataset, is_training: bool) -> dict[str, Any]:
    layout, strategy = dataset.options["layout"], config.packing_strategy
    packs = config.packing if is_training or config.eval_packing is None else config.eval_packing
    packing_layout = "window" if strategy == "wrapped" else "pack"
    if packs and layout != packing_layout:
        raise refusal("packing", f'give the Dataset layout="{packing_layout}" and a max_length')
    if not is_training and config.eval_packing is False and layout != "pad":
        raise refusal("eval_packing=False", 'give the evaluation Dataset layout="pad"')
    if packs and strategy == "bfd_split" and (dataset.num_cut or dataset._description.dropped_unlabelled):
        raise refusal('packing_strategy="bfd_split"', 'a long conversation is cut, never split: choose "bfd"')
    if not (is_training and config.padding_free) or layout == "window":  # windows have no padding
        return {}
    if layout != "pack":
        raise refusal("padding_free", 'give the Dataset layout="pack" and a max_length')
    return {"flatten": True}
