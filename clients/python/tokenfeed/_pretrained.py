"""Hands a dataset's tokenizer and label names to `transformers`."""

import json
import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tokenfeed._errors import DataError, OptionError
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


def load_tokenizer(dataset: "Dataset") -> Any:
    with tempfile.TemporaryDirectory() as folder:
        if not _write_tokenizer(dataset, Path(folder)).tokenizer_files:
            return None
        from transformers import AutoTokenizer

        return AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


def save(dataset: "Dataset", folder: str | os.PathLike[str]) -> None:
    path = Path(folder)
    path.mkdir(parents=True, exist_ok=True)
    if dataset.num_labels and (path / "config.json").exists():
        _name_outputs(dataset, path / "config.json")
    _write_tokenizer(dataset, path)
    labels = {"id2label": dataset.id2label, "label2id": dataset.label2id} if dataset.id2label else {}
    _write_json(path / "tokenfeed.json", {**recipe_of(dataset), "options": dataset.options, **labels})


def recipe_of(dataset: "Dataset") -> dict[str, Any]:
    """A mixture has its first dataset's recipe, and says so if another was cleaned differently."""
    recipes = [
        json.loads(part._source.describe(pb.DescribeRequest(files=True)).recipe_json or "null")
        for part in getattr(dataset, "_datasets", [dataset])
    ]
    steps = [(recipe or {}).get("options", {}).get("clean") for recipe in recipes]
    return {"recipe": recipes[0]} | ({"cleaned_differently": True} if steps[1:] != steps[:-1] else {})


def _name_outputs(dataset: "Dataset", path: Path) -> None:
    config = json.loads(path.read_bytes())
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
    _write_json(path, config)


def _write_tokenizer(dataset: "Dataset", folder: Path) -> pb.DescribeResponse:
    description = dataset._source.describe(pb.DescribeRequest(files=True))
    for name, data in description.tokenizer_files.items():
        if name != Path(name).name or not name.endswith((".json", ".jinja")):
            raise DataError(f"the server sent a tokenizer file named {name!r}, which no tokenizer has")
        (folder / name).write_bytes(data)
    if description.task == "classify" and (
        config := description.tokenizer_files.get("tokenizer_config.json")
    ):
        settings = _classifier_settings(dataset, json.loads(description.recipe_json or "{}"))
        _write_json(folder / "tokenizer_config.json", json.loads(config) | settings)
    return description


def _classifier_settings(dataset: "Dataset", recipe: dict[str, Any]) -> dict[str, Any]:
    """Makes the tokenizer turn a text into the row that the model was trained on."""
    options, built = dataset.options, recipe.get("options", {})
    settings = {
        "model_input_names": [key for key in _MODEL_INPUTS if key == "input_ids" or key in options["keys"]],
        "padding_side": options["padding_side"],
        "truncation_side": options["truncation_side"],
    }
    if "max_length" in options:
        settings["model_max_length"] = options["max_length"]
    if "tokens" not in built:
        settings["split_special_tokens"] = built.get("special_tokens") != "parse"
    return settings


def _write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
