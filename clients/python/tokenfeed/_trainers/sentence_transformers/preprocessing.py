"""Finds how the stock collator and the model would prepare texts, by giving them a few.

The ids come from the build, so they must be those that the model would make. What else it adds to a batch,
such as the length of a prompt, is the same for any text, and is added to ours.
"""

from collections.abc import Mapping
from typing import Any

import torch

from tokenfeed._dataset import Dataset
from tokenfeed._errors import OptionError
from tokenfeed._mixture import Mixture
from tokenfeed._pretrained import saving
from tokenfeed._trainers.transformers import collators
from tokenfeed._trainers.transformers.arguments import refusal

_SAMPLE = "A cat, à côté de 2 DOGS?"
# A tokenizer that has no limit gives a huge number.
_LONGEST_LIMIT = 1 << 20
# Flash attention takes rows with no padding. It takes padded ones too.
_UNPADDED_KEYS = ("position_ids", "seq_idx", "cu_seq_lens_q", "cu_seq_lens_k", "max_length_q", "max_length_k")


def follow_collator(
    trainer: Any, dataset: Dataset, names: list[str | None], is_training: bool
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The dataset's options, and for each source, which may have a name, what to add to its batches."""
    collator = collators.check_stock(trainer, trainer.data_collator_class)
    columns = list(dataset._description.text_columns)
    if is_training:
        _refuse_unused_prompts(collator.prompts, columns, names)
    parts = [use["dataset"] for use in dataset.report()] if isinstance(dataset, Mixture) else [dataset]
    names = names * len(parts) if len(names) == 1 else names
    additions = [_find_additions(trainer, part, name) for part, name in zip(parts, names, strict=True)]
    if isinstance(trainer.loss, dict):
        if None in names or not trainer.loss.keys() >= set(names):
            raise OptionError("a dict of losses needs a dict of datasets, with a loss for each of its keys")
        additions = [{**own, "dataset_name": name} for own, name in zip(additions, names, strict=True)]
    limits = [_find_limits(trainer, dataset, name) for name in dict.fromkeys(names)]
    if any(own != limits[0] for own in limits):
        raise refusal("a router_mapping that cuts each dataset to other lengths", "give them all the same")
    return _length_options(dataset, limits[0]) | _side_options(trainer, dataset), additions


def _refuse_unused_prompts(prompts: Any, columns: list[str], names: list[str | None]) -> None:
    for key, value in prompts.items() if isinstance(prompts, Mapping) else ():
        if key not in (*columns, *names):
            raise OptionError(
                f"prompts names {key!r}, which is no text or dataset\nhint: choose from {columns}"
            )
        _refuse_unused_prompts(value, columns, [])


def _collate(collator: Any, dataset: Dataset, name: str | None, text: str) -> dict[str, dict[str, Any]]:
    """Each column's features, from a record that has this text in all."""
    features = {}
    for column in dataset._description.text_columns:
        batch = collator([{column: text} | ({} if name is None else {"dataset_name": name})])
        prefix = f"{column}_"
        features[column] = {key.removeprefix(prefix): batch[key] for key in batch if key != "dataset_name"}
    return features


def _find_additions(trainer: Any, dataset: Dataset, name: str | None) -> dict[str, Any]:
    prompts, additions = saving.build_of(dataset).prompts, {}
    features = _collate(trainer.data_collator, dataset, name, _SAMPLE)
    pools_prompts = all(getattr(module, "include_prompt", True) for module in trainer.model.modules())
    for column, own in features.items():
        prompt = prompts.get(column, "")
        _check_features(trainer, dataset, column, prompt, own)
        if prompt and not pools_prompts and "prompt_length" not in own:
            raise OptionError(
                f"the model's pooling leaves prompts out, and the trainer was not told that of {column!r}\n"
                f"hint: add {column!r}: {prompt!r} to the arguments' prompts"
            )
    for text, column in zip(dataset._description.texts, _column_of_each_text(dataset), strict=True):
        for key, value in features[column].items():
            if not torch.is_tensor(value) and key not in _UNPADDED_KEYS:
                additions[f"{text}_{key}"] = value
    return additions


def _column_of_each_text(dataset: Dataset) -> list[str]:
    """Negatives all come from the last."""
    columns, texts = dataset._description.text_columns, dataset._description.texts
    return [*columns, *[columns[-1]] * (len(texts) - len(columns))]


def _check_features(
    trainer: Any, dataset: Dataset, column: str, prompt: str, features: dict[str, Any]
) -> None:
    for key, value in features.items():
        is_known = key in ("input_ids", "attention_mask", *_UNPADDED_KEYS) or not torch.is_tensor(value)
        if not is_known and (key != "token_type_ids" or value.any()):
            raise refusal(f"a model that takes {key}", "use one whose first module is a Transformer")
    ids = features["input_ids"][0].tolist() if "input_ids" in features else []
    cut = {"truncation": True, "max_length": len(ids)} if len(ids) == trainer.model.max_seq_length else {}
    if ids in (dataset.tokenizer(text, **cut).input_ids for text in (_SAMPLE, prompt + _SAMPLE)):
        return
    if trainer.data_collator.prompts:
        raise refusal(
            f"the prompt for {column!r}",
            f"{dataset._path} has {prompt!r} before that text; "
            f"build it with the trainer's prompt, as in --texts '{column}=PROMPT{{{column}}}'",
        )
    raise OptionError(
        f"the model turns {_SAMPLE!r} into {ids}, and the tokenizer of {dataset._path} into "
        f"{dataset.tokenizer(_SAMPLE).input_ids}\n"
        "hint: build the data with tokenizer=model.tokenizer, and with no cleaning step that changes text"
    )


def _find_limits(trainer: Any, dataset: Dataset, name: str | None) -> dict[str, int]:
    """The length to which the model cuts each column."""
    usual = trainer.model.max_seq_length
    if usual is None or usual > _LONGEST_LIMIT:
        return {}
    features = _collate(trainer.data_collator, dataset, name, "a " * 2 * usual)
    return {column: own["input_ids"].shape[1] for column, own in features.items()}


def _length_options(dataset: Dataset, limits: dict[str, int]) -> dict[str, Any]:
    given = dataset.options.get("max_length", {})
    lengths = given if isinstance(given, dict) else dict.fromkeys(dataset._description.text_columns, given)
    for column, limit in limits.items():
        if lengths.get(column, 0) > limit:
            raise OptionError(
                f"the Dataset cuts {column!r} to {lengths[column]} tokens, but the model takes {limit}\n"
                "hint: leave max_length out, or raise model.max_seq_length"
            )
    return {} if limits.keys() <= lengths.keys() else {"max_length": limits | lengths}


def _side_options(trainer: Any, dataset: Dataset) -> dict[str, Any]:
    """Pooling may take a row's first or last place, so rows are padded and cut as the model's are."""
    tokenizer, options = getattr(trainer.model, "tokenizer", None), {}
    for name in "padding_side", "truncation_side":
        needed, given = getattr(tokenizer, name, None), saving.given_option(dataset, name)
        if needed is not None and given not in (None, needed):
            raise OptionError(
                f"the Dataset has {name}={given!r}, and the model's tokenizer {needed!r}\n"
                f"hint: leave {name} out"
            )
        if needed is not None:
            options[name] = needed
    return options
