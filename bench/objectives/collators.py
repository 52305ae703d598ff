"""The Hugging Face or TRL collator for each objective."""

import functools
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import transformers
from trl.trainer.dpo_trainer import DataCollatorForPreference
from trl.trainer.sft_trainer import DataCollatorForLanguageModeling

from bench.workloads.objectives import Objective

Collator = Callable[[list[dict[str, Any]]], Mapping[str, Any]]


def collators(objective: Objective) -> dict[str, Collator]:
    """One for each value of `return_tensors` that the collator has."""
    tokenizer = _tokenizer(objective.model)
    if objective.name in ("pack", "chat"):
        padding_free = objective.name == "pack"
        return {"pt": DataCollatorForLanguageModeling(tokenizer.eos_token_id, padding_free=padding_free)}
    if objective.name == "preference":
        return {"pt": DataCollatorForPreference(tokenizer.pad_token_id)}
    whole_word = {"whole_word_mask": True, "pad_to_multiple_of": objective.max_length}
    classes: dict[str, tuple[Any, dict[str, Any]]] = {
        "buckets": (transformers.DataCollatorWithPadding, {}),
        "mlm": (transformers.DataCollatorForLanguageModeling, {}),
        "whole-word": (transformers.DataCollatorForLanguageModeling, whole_word),
        "seq2seq": (transformers.DataCollatorForSeq2Seq, {}),
        "tags": (transformers.DataCollatorForTokenClassification, {}),
    }
    create, options = classes[objective.name]
    # With whole words it only ever puts the mask token, which is less work, and says so.
    with warnings.catch_warnings(action="ignore"):
        return {tensors: create(tokenizer, return_tensors=tensors, **options) for tensors in ("pt", "np")}


@functools.cache
def _tokenizer(model: str) -> Any:
    return transformers.AutoTokenizer.from_pretrained(model)
