"""Checks that a model can learn from a dataset, and chooses the keys that it gets."""

import inspect
from collections.abc import Mapping
from typing import Any

import torch
import transformers

from tokenfeed._dataset import Dataset
from tokenfeed._errors import OptionError
from tokenfeed._pretrained.saving import PROBLEM_TYPES
from tokenfeed._trainers.transformers import agreement, arguments, kept, padding, subclasses

# A model that does not name these has no use for them. Other keys reach its loss or its attention.
_ONLY_IF_NAMED = ("attention_mask", "token_type_ids", "example_ids", "source_ids")
_POSITION_TABLES = ("position_embeddings", "wpe")
_TRAINERS = {"embed": "SentenceTransformerTrainer", "unpaired": "TRL's KTOTrainer"}
_HEADS = {
    "mlm": "a model from AutoModelForMaskedLM",
    "tags": "a model from AutoModelForTokenClassification",
    "seq2seq": "a model from AutoModelForSeq2SeqLM, or build with --prompt and --completion",
}


def unwrap(trainer: Any) -> Any:
    model = trainer.accelerator.unwrap_model(trainer.model, keep_torch_compile=False)
    return model.get_base_model() if hasattr(model, "get_base_model") else model  # within PEFT's


def fit(trainer: Any, dataset: Dataset) -> Dataset:
    """The dataset, padded as the model needs. It fails on an id that the model lacks."""
    model = unwrap(trainer)
    _check_positions(model, dataset)
    if "labels" in dataset.column_names and dataset.num_labels:
        _check_classes(model, dataset)
    if trainer._fitted is None and (trainer._chose_tokenizer or not agreement.tokenizers_of(trainer)):
        agreement.check_model(model, _count_embeddings(model), dataset)
    sizes = (_count_embeddings(model), dataset.options.get("vocab_size"))
    options = {} if dataset._has_first_order else padding.row_options(model, dataset)
    return dataset.with_options(vocab_size=min(filter(None, sizes), default=None), **options)


def has_unnamed_classes(trainer: Any, dataset: Dataset) -> bool:
    """Whether the model has an output for each of the data's labels, under transformers' default names."""
    names = getattr(getattr(unwrap(trainer), "config", None), "id2label", None)
    count = dataset.num_labels if "labels" in dataset.column_names else None
    return count is not None and names == {number: f"LABEL_{number}" for number in range(count)}


def check_task(trainer: Any, dataset: Dataset, task: str, flags: str) -> None:
    if dataset._description.task != task:
        raise OptionError(
            f"{type(trainer).__name__} cannot learn from data for the task {dataset._description.task}\n"
            f"hint: build the data with {flags}"
        )


def shifts_labels(trainer: Any, dataset: Dataset) -> bool:
    return dataset._description.task == "lm" and _find_task(unwrap(trainer)) in ("lm", None)


def choose_keys(trainer: Any, dataset: Dataset) -> list[str]:
    if needed := trainer._feeding.needed_keys(trainer, dataset):
        others = dataset.column_names if arguments.has_own_loss(trainer) else []
        return list(dict.fromkeys([*needed, *others]))
    if not trainer.args.remove_unused_columns:
        return dataset.column_names
    model = unwrap(trainer)
    parameters = inspect.signature(model.forward).parameters
    named = {*parameters, *trainer.label_names, "labels", "completion_mask"}
    if subclasses.overrides(trainer, "_set_signature_columns_if_needed"):
        trainer._set_signature_columns_if_needed()
    named |= set(getattr(trainer, "_signature_columns", None) or ()) - {"shift_labels"}
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    takes_any &= not getattr(trainer.args, "predict_with_generate", False)  # generate() refuses other keys
    if takes_any and not _stock_name(model):
        named |= {"attention_mask", "token_type_ids"}  # it may hand them to a model within
    if arguments.has_own_loss(trainer):
        # It may want these, and is the one to keep them from the model.
        named |= {"input_ids", "example_ids", "source_ids", *kept.keys_of(dataset)}
        named |= set(dataset.column_names if dataset._description.task in _TRAINERS else ())
    # The models of transformers take any keyword, and do nothing with a kept column.
    unused = {*_ONLY_IF_NAMED, *(kept.keys_of(dataset) if _stock_name(model) else ())}
    keys = [key for key in dataset.column_names if key in named or (takes_any and key not in unused)]
    # Only a window's shift_labels say more than its labels. Trainer counts tokens by them whenever
    # they are there, so they go where the loss is not known to use them.
    adds_a_token = (
        dataset.options["layout"] == "window"
        and isinstance(model, transformers.PreTrainedModel)
        and trainer.label_smoother is None
        and trainer.compute_loss_func is None
    )
    if "labels" in keys and "shift_labels" not in named and not adds_a_token:
        return [key for key in keys if key != "shift_labels"]
    return keys or dataset.column_names


def find_width(trainer: Any) -> int | None:
    """The size of the model's hidden states, if it says."""
    model = unwrap(trainer)
    config = getattr(model, "config", None)
    if config is not None and hasattr(config, "get_text_config"):
        config = config.get_text_config()
    tables = (module.embedding_dim for module in model.modules() if isinstance(module, torch.nn.Embedding))
    width = getattr(config, "hidden_size", None)
    return width if isinstance(width, int) else max(tables, default=None)


def _count_embeddings(model: Any) -> int | None:
    try:
        return int(model.get_input_embeddings().num_embeddings)
    except (AttributeError, NotImplementedError):
        return None


def _check_positions(model: Any, dataset: Dataset) -> None:
    longest = dataset._description.longest_row
    for name, table in model.named_modules():
        is_table = name.rpartition(".")[2] in _POSITION_TABLES or (
            name.endswith("embed_positions") and hasattr(table, "offset")
        )
        if isinstance(table, torch.nn.Embedding) and is_table:
            # RoBERTa numbers its positions from after its padding id, and BART from an offset.
            first = getattr(table, "offset", 0 if table.padding_idx is None else table.padding_idx + 1)
            positions = table.num_embeddings - first
            if longest > positions:
                raise OptionError(
                    f"the data has rows of up to {longest} tokens, "
                    f"but the model has only {positions} positions\n"
                    f"hint: give the Dataset max_length={positions}"
                )
            return


def find_objection(trainer: Any, dataset: Dataset) -> OptionError | None:
    """Labels of one shape mean other things to other models, and those would train without a word."""
    model, task = unwrap(trainer), dataset._description.task
    has_loss = trainer._feeding.needed_keys(trainer, dataset) or arguments.has_own_loss(trainer)
    if task in _TRAINERS and _stock_name(model) and not has_loss and trainer.compute_loss_func is None:
        return OptionError(
            f"{type(trainer).__name__} has no loss for data for the task {task}\n"
            f"hint: wrap {_TRAINERS[task]}, or give it a compute_loss"
        )
    if not _stock_name(model) or "labels" not in dataset.column_names:
        return None
    name, models_task = type(model).__name__, _find_task(model)
    if task == "lm" and models_task not in ("lm", None):
        return OptionError(
            f"{name} does not shift its labels, so on this data it would be shown each answer\n"
            "hint: use a causal model that shifts them, or build the data for this model's task"
        )
    if task in _HEADS and models_task not in (task, None):
        return OptionError(f"{name} cannot learn from data for the task {task}\nhint: use {_HEADS[task]}")
    return None


def _stock_name(model: Any) -> str:
    """The name of the class of transformers whose `forward` the model has, or "" for one of the user's."""
    for kind in type(model).__mro__:
        if kind.__module__.startswith("transformers."):
            return str(kind.__name__)
        if "forward" in vars(kind):
            break
    return ""


def _find_task(model: Any) -> str | None:
    name, config = _stock_name(model) or type(model).__name__, getattr(model, "config", None)
    if name.endswith("ForTokenClassification"):
        return "tags"
    if name.endswith(("ForMaskedLM", "WithLMHeadModel")):
        return "mlm"
    if name.endswith("ForSequenceClassification"):
        return None  # Trainer fails on labels for each token
    if getattr(config, "is_encoder_decoder", False):
        return "seq2seq"
    if name == "XLNetLMHeadModel" or (name.endswith("ForCausalLM") and hasattr(config, "decoder_layers")):
        return "unshifted"
    return "lm" if name.endswith(("ForCausalLM", "LMHeadModel", "ForConditionalGeneration")) else None


def _check_classes(model: Any, dataset: Dataset) -> None:
    config = getattr(model, "config", None)
    classifies = (_stock_name(model) or type(model).__name__).endswith("ForSequenceClassification")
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
    check_numbering(getattr(config, "id2label", None) or {}, dataset)


def check_numbering(id2label: Mapping[int, str], dataset: Dataset) -> None:
    numbers = {name: number for number, name in id2label.items()}
    own = dataset.label2id or {}
    # Classes that merely share a name with those of another task are no conflict.
    if own.keys() <= numbers.keys() or (numbers and numbers.keys() <= own.keys()):
        for name, number in own.items():
            if numbers.get(name, number) != number:
                raise OptionError(
                    f"the class {name!r} is number {number} in {dataset!r}, "
                    f"but {numbers[name]} in the model\n"
                    "hint: build the data with --label-names or --like, so that both agree"
                )
