"""Edits a saved tokenizer. It needs no `transformers`, which a plain training loop may lack."""

import json
from pathlib import Path
from typing import Any

MODEL, SETTINGS = "tokenizer.json", "tokenizer_config.json"
CLEANING = "tokenfeed_cleaning"
"""The setting that holds the steps which a text must go through."""

_LOADER = "tokenization_tokenfeed"
_LOADER_SOURCE = '''\
"""This model was trained on cleaned text, and its tokenizer cleans new text in the same way."""

from tokenfeed.tokenization import CleaningTokenizer
'''
# A model's folder cannot make `transformers` run code unasked, or even warn. But every reader of
# tokenizer.json stops at a version that it does not know, and quotes it.
_LOCK = (
    "this model was trained on text that tokenfeed cleaned, and would be wrong on other text. hint: install "
    "tokenfeed and pass trust_remote_code=True to pipeline or AutoTokenizer, which then clean raw text; "
    "to build more data, use --like"
)
_MOST_NEW_TOKENS = 4096
_SAMPLE = " It's  À 3.14159, isn't it?\n\n1. \tx=2024;   42 日本語 ﬁ\n"


def read_json(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes()))


def write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def update_settings(folder: Path, settings: dict[str, Any]) -> None:
    write_json(folder / SETTINGS, read_json(folder / SETTINGS) | settings)


def name_padding(folder: Path, pad_id: int) -> None:
    """Makes the token with this id the pad token, unless that would change how texts are tokenized."""
    settings = read_json(folder / SETTINGS)
    added = settings.setdefault("added_tokens_decoder", {})
    if str(pad_id) in added:
        token = added[str(pad_id)]["content"]
    else:
        tokens = _read_tokens(folder)
        new_ids = range(max(tokens) + 1, pad_id + 1)
        if pad_id in tokens and settings.get("split_special_tokens"):
            token = tokens[pad_id]
        elif 0 < len(new_ids) <= _MOST_NEW_TOKENS:
            added |= {str(id): {"content": f"<|pad_{id}|>", "special": True} for id in new_ids}
            token = added[str(pad_id)]["content"]
        else:  # as a special token, an ordinary one would be split out of every word that holds it
            token = None
    write_json(folder / SETTINGS, settings | {"pad_token": token})


def split_alike(folder: Path, wanted: str) -> None:
    """Has a saved tokenizer normalize and split text as another tokenizer.json does, if their ids differ."""
    from tokenizers import Tokenizer

    def encode(text: str) -> list[int]:
        tokenizer = Tokenizer.from_str(text)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return list(tokenizer.encode(_SAMPLE, add_special_tokens=False).ids)

    if encode(read_unlocked(folder / MODEL)) != encode(wanted):
        steps = {name: json.loads(wanted).get(name) for name in ("normalizer", "pre_tokenizer", "decoder")}
        write_json(folder / MODEL, read_json(folder / MODEL) | steps)
        update_settings(folder, {"tokenizer_class": "PreTrainedTokenizerFast"})  # it takes the file as it is


def _read_tokens(folder: Path) -> dict[int, str]:
    saved = read_json(folder / MODEL)
    vocabulary = saved["model"]["vocab"]
    if isinstance(vocabulary, list):  # Unigram's has pieces and their scores
        tokens = {id: piece for id, (piece, _) in enumerate(vocabulary)}
    else:
        tokens = {id: token for token, id in vocabulary.items()}
    added = read_json(folder / SETTINGS).get("added_tokens_decoder", {})
    tokens |= {int(id): token["content"] for id, token in added.items()}
    return tokens | {token["id"]: token["content"] for token in saved.get("added_tokens", [])}


def lock(folder: Path, cleaning: dict[str, Any]) -> None:
    """Makes the tokenizer load only as a CleaningTokenizer."""
    write_json(folder / MODEL, read_json(folder / MODEL) | {"version": _LOCK})
    (folder / f"{_LOADER}.py").write_text(_LOADER_SOURCE, encoding="utf-8")
    loading = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "auto_map": {"AutoTokenizer": [None, f"{_LOADER}.CleaningTokenizer"]},
    }
    update_settings(folder, loading | {CLEANING: cleaning})


def read_unlocked(path: Path) -> str:
    return json.dumps(read_json(path) | {"version": "1.0"})
