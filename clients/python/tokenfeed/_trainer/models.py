"""Checks that a model can learn from a dataset, and chooses the keys that it gets."""

import inspect
from collections.abc import Mapping
from typing import Any

import torch
import transformers

from tokenfeed._dataset import Dataset
from tokenfeed._errors import OptionError
from tokenfeed._pretrained import PROBLEM_TYPES

# A model that does not name these has no use for them. Other keys reach its loss or its attention.
_ONLY_IF_NAMED = ("attention_mask", "token_type_ids", "example_ids", "source_ids")
_POSITION_TABLES = ("position_embeddings", "wpe")


def fit(trainer: Any, dataset: Dataset) -> Dataset:
    """The dataset with the keys that the model takes. It fails on an id that the model lacks."""
    model = trainer.accelerator.unwrap_model(trainer.model, keep_torch_compile=False)
    model = model.get_base_model() if hasattr(model, "get_base_model") else model  # within PEFT's
    _check_positions(model, dataset)
    _check_shift(model, dataset)
    if "labels" in dataset.column_names and dataset.num_labels:
        _check_classes(model, dataset)
    sizes = (_count_embeddings(model), dataset.options.get("vocab_size"))
    keys = _choose_keys(trainer, model, dataset) if trainer.args.remove_unused_columns else None
    return dataset.with_options(
        vocab_size=min(filter(None, sizes), default=None), keys=keys or dataset.column_names
    )


def check_same_classes(train: Dataset, other: Dataset) -> None:
    if other._description.label_type and "labels" in other.column_names:
        _check_numbering(train.id2label or {}, "the training data", other)


def _choose_keys(trainer: Any, model: Any, dataset: Dataset) -> list[str]:
    parameters = inspect.signature(model.forward).parameters
    named = {*parameters, *trainer.label_names, "labels"}
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    keys = [key for key in dataset.column_names if key in named or (takes_any and key not in _ONLY_IF_NAMED)]
    # Only a window's shift_labels say more than its labels. Trainer counts tokens by them whenever
    # they are there, so they go where the loss is not known to use them.
    adds_a_token = (
        dataset.options["layout"] == "window"
        and isinstance(model, transformers.PreTrainedModel)
        and trainer.label_smoother is None
        and trainer.compute_loss_func is None
        and not getattr(trainer.args, "predict_with_generate", False)
    )
    if "labels" in keys and "shift_labels" not in named and not adds_a_token:
        return [key for key in keys if key != "shift_labels"]
    return keys


def _count_embeddings(model: Any) -> int | None:
    try:
        return int(model.get_input_embeddings().num_embeddings)
    except (AttributeError, NotImplementedError):
        return None


def _check_positions(model: Any, dataset: Dataset) -> None:
    longest = dataset._description.longest_row
    for name, table in model.named_modules():
        if isinstance(table, torch.nn.Embedding) and name.rpartition(".")[2] in _POSITION_TABLES:
            # RoBERTa numbers its positions from after its padding id.
            positions = table.num_embeddings - (0 if table.padding_idx is None else table.padding_idx + 1)
            if longest > positions:
                raise OptionError(
                    f"the data has rows of {longest} tokens, but the model has only {positions} positions\n"
                    f"hint: give the Dataset max_length={positions}"
                )
            return


def _check_shift(model: Any, dataset: Dataset) -> None:
    """These models compare each place with its own label, and so would learn to copy their input."""
    if dataset._description.task != "lm" or "labels" not in dataset.column_names:
        return
    name = type(model).__name__
    is_lone_decoder = name.endswith("ForCausalLM") and hasattr(
        getattr(model, "config", None), "decoder_layers"
    )
    if type(model).__module__.startswith("transformers.") and (
        is_lone_decoder or name.endswith("ForMaskedLM")
    ):
        raise OptionError(
            f"{name} does not shift its labels, so on this data it would be shown each answer\n"
            "hint: use a causal model that shifts them, or a loop of your own with shift_labels"
        )


def _check_classes(model: Any, dataset: Dataset) -> None:
    config = getattr(model, "config", None)
    classifies = type(model).__name__.endswith("ForSequenceClassification")
    outputs = getattr(config if classifies else model, "num_labels", None)
    if outputs is None:
        return
    needed, problem = dataset._description.label_count, PROBLEM_TYPES[dataset._description.label_type]
    if outputs < needed or (outputs > needed and problem != PROBLEM_TYPES["name"]):
        raise OptionError(
            f"the data needs {needed} outputs, but the model has {outputs}\n"
            "hint: make the model with num_labels=dataset.num_labels"
        )
    if (models_problem := getattr(config, "problem_type", None)) not in (None, problem):
        raise OptionError(
            f"the data is for {problem}, but the model is for {models_problem}\n"
            f'hint: make the model with problem_type="{problem}"'
        )
    _check_numbering(getattr(config, "id2label", None) or {}, "the model", dataset)


def _check_numbering(id2label: Mapping[int, str], owner: str, dataset: Dataset) -> None:
    numbers = {name: number for number, name in id2label.items()}
    own = dataset.label2id or {}
    # Classes that merely share a name with those of another task are no conflict.
    if own.keys() <= numbers.keys() or (numbers and numbers.keys() <= own.keys()):
        for name, number in own.items():
            if numbers.get(name, number) != number:
                raise OptionError(
                    f"the class {name!r} is number {number} in {dataset!r}, but {numbers[name]} in {owner}\n"
                    "hint: build the data with --label-names or --like, so that both agree"
                )
