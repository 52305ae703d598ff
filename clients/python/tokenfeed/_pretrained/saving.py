"""Hands a dataset's tokenizer and label names to `transformers`."""

import copy
import functools
import json
import os
import tempfile
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tokenfeed._errors import DataError, OptionError
from tokenfeed._pretrained import tokenizer_files
from tokenfeed._pretrained.tokenizer_files import read_json, write_json
from tokenfeed.v1 import tokenfeed_pb2 as pb

if TYPE_CHECKING:
    from tokenfeed._dataset import Dataset

PROBLEM_TYPES = {
    "name": "single_label_classification",
    "index": "single_label_classification",
    "multi": "multi_label_classification",
    "float": "regression",
}
_MODEL_INPUTS = ("input_ids", "token_type_ids", "attention_mask")

_described: "weakref.WeakKeyDictionary[Dataset, tuple[pb.Build, str]]" = weakref.WeakKeyDictionary()


def load_tokenizer(dataset: "Dataset") -> Any:
    with tempfile.TemporaryDirectory() as name:
        if not _write_tokenizer(dataset, Path(name)):
            return None
        if cleaning_of(dataset):
            from tokenfeed._pretrained.cleaning import CleaningTokenizer

            tokenizer = CleaningTokenizer.from_pretrained(name)
        else:
            from transformers import AutoTokenizer

            tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    if tokenizer.pad_token is None and dataset.options["pad_id"] < len(tokenizer):
        ordinary = tokenizer.convert_ids_to_tokens(dataset.options["pad_id"])
        tokenizer.pad_token = ordinary
        tokenizer.save_pretrained = functools.partial(_save_without_pad, tokenizer, ordinary)
    return tokenizer


def _save_without_pad(tokenizer: Any, ordinary: str, *args: Any, **options: Any) -> Any:
    """An ordinary token that is saved as the pad token comes back special, and splits words."""
    pad = tokenizer.pad_token
    tokenizer.pad_token = None if pad == ordinary else pad
    try:
        return type(tokenizer).save_pretrained(tokenizer, *args, **options)
    finally:
        tokenizer.pad_token = pad


def save(dataset: "Dataset", folder: str | os.PathLike[str]) -> None:
    path = Path(folder)
    path.mkdir(parents=True, exist_ok=True)
    if dataset.num_labels:
        name_outputs(dataset, path)
    save_preprocessing(dataset, path, keeps_tokenizer=False)


def save_preprocessing(dataset: "Dataset", folder: Path, keeps_tokenizer: bool) -> None:
    """Saves what turns a text into a row. The folder may have a tokenizer that agrees with the data."""
    if keeps_tokenizer and (folder / tokenizer_files.MODEL).exists():
        _restore_splitting(dataset, folder)
        _adapt_tokenizer(dataset, folder)
    else:
        dataset = _pad_as_the_model(dataset, folder)
        _write_tokenizer(dataset, folder)
    labels = {"id2label": dataset.id2label, "label2id": dataset.label2id} if dataset.id2label else {}
    # Models are published, and a view's conditions may name private values.
    options = {name: value for name, value in dataset.options.items() if name != "view"}
    write_json(folder / "tokenfeed.json", {**recipe_of(dataset), "options": options, **labels})


def parts_of(dataset: "Dataset") -> list["Dataset"]:
    return list(getattr(dataset, "_datasets", [dataset]))


def given_option(dataset: "Dataset", name: str) -> Any:
    """The value that the user chose for a row option, or None where it has its default."""
    chosen = (part._given.get(name) for part in parts_of(dataset))
    return next((value for value in chosen if value is not None), None)


def _describe_build(part: "Dataset") -> tuple[pb.Build, str]:
    if part not in _described:  # the tokenizer's files come with it, so it is fetched once
        description = part._source.describe(pb.DescribeRequest(files=True))
        _described[part] = copy.deepcopy(description.build), description.recipe_json
    return _described[part]


def build_of(part: "Dataset") -> pb.Build:
    return _describe_build(part)[0]


def recipe_of(dataset: "Dataset") -> dict[str, Any]:
    """A mixture has its first dataset's recipe, and says so if another was cleaned differently."""
    parts = parts_of(dataset)
    differs = len({build_of(part).cleaning_hash for part in parts}) > 1
    recipe = json.loads(_describe_build(parts[0])[1] or "null")
    return {"recipe": recipe} | ({"cleaned_differently": True} if differs else {})


def cleaning_of(dataset: "Dataset") -> dict[str, Any] | None:
    """What a CleaningTokenizer needs, or None if a model learns from some text as it is."""
    first, *others = builds = list(map(build_of, parts_of(dataset)))
    if not all(build.needed_hash for build in builds):
        return None
    return {
        "task": dataset._description.task,
        "recipe": json.loads(first.needed_recipe_json),
        "steps": first.needed_steps,
        "hash": first.needed_hash,
        "differs": any(build.needed_hash != first.needed_hash for build in others),
    }


def name_outputs(dataset: "Dataset", folder: Path) -> None:
    path = folder / "config.json"
    if not path.exists():
        return
    config = read_json(path)
    # The length of id2label is the size of the model's head, so it must not change.
    names = {int(number): name for number, name in config.get("id2label", {}).items()}
    if 0 < len(names) < dataset._description.label_count:
        raise OptionError(
            f"the data has {dataset.num_labels} classes, but the model in {path.parent} has {len(names)}\n"
            "hint: save the dataset that the model was trained on"
        )
    if names := names | (dataset.id2label or {}):
        config.update(id2label=names, label2id={name: number for number, name in names.items()})
    if dataset._description.task == "classify":
        # A pipeline chooses between softmax, sigmoid and neither by this.
        config["problem_type"] = config.get("problem_type") or PROBLEM_TYPES[dataset._description.label_type]
    write_json(path, config)


def _pad_as_the_model(dataset: "Dataset", folder: Path) -> "Dataset":
    """A classifier may find the end of a text by its own padding, which `wrap` then follows."""
    if dataset._description.task != "classify" or not (folder / "config.json").exists():
        return dataset
    config = read_json(folder / "config.json")
    needs = {
        "pad_id": (config.get("text_config") or config).get("pad_token_id"),
        "padding_side": "left" if config.get("summary_type") == "last" else None,
    }
    unset = {name: value for name, value in needs.items() if given_option(dataset, name) is None}
    changes = {name: value for name, value in unset.items() if value not in (None, dataset.options[name])}
    return dataset.with_options(**changes) if changes else dataset


def _write_tokenizer(dataset: "Dataset", folder: Path) -> bool:
    """False says that the dataset has no tokenizer."""
    files = dataset._source.describe(pb.DescribeRequest(files=True)).tokenizer_files
    for name, data in files.items():
        if name != Path(name).name or not name.endswith((".json", ".jinja")):
            raise DataError(f"the server sent a tokenizer file named {name!r}, which no tokenizer has")
        (folder / name).write_bytes(data)
    if tokenizer_files.SETTINGS in files:
        _adapt_tokenizer(dataset, folder)
        tokenizer_files.name_padding(folder, dataset.options["pad_id"])
    return bool(files)


def _restore_splitting(dataset: "Dataset", folder: Path) -> None:
    """A model's own class of tokenizer, such as SmolLM2's, may split text otherwise than its file says."""
    files = dataset._source.describe(pb.DescribeRequest(files=True)).tokenizer_files
    if tokenizer_files.MODEL in files and not build_of(parts_of(dataset)[0]).from_ids:
        tokenizer_files.split_alike(folder, files[tokenizer_files.MODEL].decode())


def _adapt_tokenizer(dataset: "Dataset", folder: Path) -> None:
    if dataset._description.task == "classify":
        tokenizer_files.update_settings(folder, _classifier_settings(dataset))
    if cleaning := cleaning_of(dataset):
        tokenizer_files.lock(folder, cleaning)


def _classifier_settings(dataset: "Dataset") -> dict[str, Any]:
    """Makes the tokenizer turn a text into the row that the model was trained on."""
    options, built = dataset.options, build_of(parts_of(dataset)[0])
    settings = {
        "model_input_names": [key for key in _MODEL_INPUTS if key == "input_ids" or key in options["keys"]],
        "padding_side": options["padding_side"],
        "truncation_side": options["truncation_side"],
    }
    if "max_length" in options:
        settings["model_max_length"] = options["max_length"]
    if not built.from_ids:
        settings["split_special_tokens"] = not built.parses_special_tokens
    return settings
