"""Turns what a collator would have done into a dataset's options, or refuses it."""

import inspect
from typing import Any

import transformers

from tokenfeed._dataset import Dataset
from tokenfeed._pretrained.saving import given_option
from tokenfeed._trainers.transformers.arguments import refusal

_LanguageModeling = transformers.DataCollatorForLanguageModeling
_LABEL_PADDERS = (transformers.DataCollatorForSeq2Seq, transformers.DataCollatorForTokenClassification)
OWN_COLLATOR_HINT = (
    "leave it out, as batches come padded and labelled; "
    "to change the training batches, give wrap(..., transform=) a function"
)


def row_options(trainer: Any, dataset: Dataset, _is_training: bool) -> dict[str, Any]:
    collator = trainer.data_collator
    kind = type(collator)
    refuse_replaced_methods(collator)
    if collator is transformers.default_data_collator or kind is transformers.DefaultDataCollator:
        return {}
    if kind is _LanguageModeling:
        return _mask_options(collator, dataset) | multiple_options(dataset, collator.pad_to_multiple_of)
    if kind is not transformers.DataCollatorWithPadding and (
        kind not in _LABEL_PADDERS or collator.label_pad_token_id != -100
    ):
        raise refusal(f"the data_collator {getattr(collator, '__name__', kind.__name__)}", OWN_COLLATOR_HINT)
    options = multiple_options(dataset, collator.pad_to_multiple_of)
    if collator.padding == "max_length":
        length = dataset.options.get("max_length")
        if length is None or collator.max_length not in (None, length):
            raise refusal(
                f"a collator that pads to max_length={collator.max_length}",
                'give the Dataset that max_length, and padding="max_length"',
            )
        if dataset.options["layout"] == "pad":
            options["padding"] = "max_length"
    return options


def check_stock(trainer: Any, stock: type) -> Any:
    """Returns the collator of a trainer that takes only its own kind."""
    if type(trainer.data_collator) is not stock:
        raise refusal("a data_collator of your own", OWN_COLLATOR_HINT)
    refuse_replaced_methods(trainer.data_collator)
    return trainer.data_collator


def refuse_replaced_methods(collator: Any) -> None:
    for name in getattr(collator, "__dict__", ()):
        if inspect.isfunction(getattr(type(collator), name, None)):
            raise refusal(f"the data_collator's own {name}", OWN_COLLATOR_HINT)


def finish_masks(collator: Any, inputs: dict[str, Any]) -> dict[str, Any]:
    """The server hides 80% of the chosen tokens. A collator may hide all, as it does for whole words."""
    if type(collator) is not _LanguageModeling or not collator.mlm or collator.mask_replace_prob < 1:
        return inputs
    hidden = inputs["input_ids"].masked_fill(inputs["labels"] != -100, collator.tokenizer.mask_token_id)
    return {**inputs, "input_ids": hidden}


def multiple_options(dataset: Dataset, multiple: int | None) -> dict[str, Any]:
    """Options that make the length of rows a multiple of this number."""
    options = dataset.options
    length = options.get("pad_to_multiple_of", 1) if options["layout"] == "pad" else options["max_length"]
    return {"pad_to_multiple_of": multiple} if multiple and length % multiple else {}


def _mask_options(collator: Any, dataset: Dataset) -> dict[str, Any]:
    task, needed = dataset._description.task, "mlm" if collator.mlm else "lm"
    if task != needed:
        raise refusal(
            f"DataCollatorForLanguageModeling(mlm={collator.mlm}) on data for the task {task}",
            f"leave it out, or build the data with --task {needed}",
        )
    if not collator.mlm:
        return {}
    if collator.seed is not None:
        raise refusal("the collator's seed", "leave it out: data_seed, or else seed, decides the masks")
    if collator.tokenizer.mask_token_id != dataset.tokenizer.mask_token_id:
        raise refusal("a collator with another mask token", "give it dataset.tokenizer")
    shares = collator.mask_replace_prob, collator.random_replace_prob
    if shares not in ((1, 0), (_LanguageModeling.mask_replace_prob, _LanguageModeling.random_replace_prob)):
        raise refusal(
            f"mask_replace_prob and random_replace_prob of {shares}",
            "choose 0.8 and 0.1, or 1 and 0, or replace tokens in wrap(..., transform=)",
        )
    options = {"mlm_probability": collator.mlm_probability, "whole_word_mask": collator.whole_word_mask}
    for name, asked in options.items():
        if (own := given_option(dataset, name)) not in (None, asked):
            raise refusal(
                f"the collator's {name}={asked}", f"the Dataset's is {own}; make them agree, or leave one out"
            )
    return options
