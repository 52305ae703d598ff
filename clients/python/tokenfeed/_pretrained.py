"""Hands a dataset's tokenizer and label names to `transformers`."""

import json
import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tokenfeed._errors import DataError
from tokenfeed.v1 import tokenfeed_pb2 as pb

if TYPE_CHECKING:
    from tokenfeed._dataset import Dataset


def load_tokenizer(dataset: "Dataset") -> Any:
    with tempfile.TemporaryDirectory() as folder:
        if not _write_tokenizer(dataset, Path(folder)).tokenizer_files:
            return None
        from transformers import AutoTokenizer

        return AutoTokenizer.from_pretrained(folder)


def save(dataset: "Dataset", folder: str | os.PathLike[str]) -> None:
    path = Path(folder)
    path.mkdir(parents=True, exist_ok=True)
    recipe = json.loads(_write_tokenizer(dataset, path).recipe_json or "null")
    labels = {"id2label": dataset.id2label, "label2id": dataset.label2id} if dataset.id2label else {}
    _write_json(path / "tokenfeed.json", {"recipe": recipe, "options": dataset.options, **labels})
    if labels and (path / "config.json").exists():
        _write_json(path / "config.json", {**json.loads((path / "config.json").read_bytes()), **labels})


def _write_tokenizer(dataset: "Dataset", folder: Path) -> pb.DescribeResponse:
    description = dataset._source.describe(pb.DescribeRequest(files=True))
    for name, data in description.tokenizer_files.items():
        if name != Path(name).name or not name.endswith((".json", ".jinja")):
            raise DataError(f"the server sent a tokenizer file named {name!r}, which no tokenizer has")
        (folder / name).write_bytes(data)
    return description


def _write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
