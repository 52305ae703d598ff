"""Checks that tokenizers and datasets which meet in one trainer mean the same by their ids and labels."""

import re
from typing import Any

from tokenizers import Tokenizer
from torch.utils.data import ConcatDataset, Subset
from transformers.utils.hub import cached_file

from tokenfeed._dataset import Dataset
from tokenfeed._errors import OptionError
from tokenfeed._pretrained import saving

_USE_ITS_OWN = "leave it out or use dataset.tokenizer, or build the data with that tokenizer"
_BUILD_ALIKE = "build the evaluation data with --like the training data"
_GENERATIVE_TASKS = ("lm", "seq2seq", "preference", "unpaired")
_SAMPLED_IDS = 256
_REPLY_MARKS = re.compile(r"{%-?\s*(end)?generation\s*-?%}|\s")


def datasets_in(data: Any) -> list[Dataset]:
    """Looks into a dict of datasets, and into PyTorch's Subset and ConcatDataset."""
    if isinstance(data, Subset):
        return datasets_in(data.dataset)
    if isinstance(data, dict | ConcatDataset):
        parts = data.values() if isinstance(data, dict) else data.datasets
        return [dataset for part in parts for dataset in datasets_in(part)]
    return [data] if isinstance(data, Dataset) else []


def tokenizers_of(trainer: Any) -> dict[str, Any]:
    """The tokenizers that the user gave. Trainer saves the first."""
    # Before transformers 4.46, Trainer calls it its tokenizer.
    own = trainer.processing_class if hasattr(trainer, "processing_class") else vars(trainer)["tokenizer"]
    given = {
        "processing_class": getattr(own, "tokenizer", own),
        "the collator's tokenizer": getattr(trainer.data_collator, "tokenizer", None),
    }
    return {name: one for name, one in given.items() if hasattr(one, "convert_ids_to_tokens")}


def check_tokenizers(trainer: Any, dataset: Dataset, is_training: bool) -> None:
    for name, tokenizer in tokenizers_of(trainer).items():
        _check_ids(dataset, tokenizer, name, _USE_ITS_OWN)
        if is_training:
            _check_settings(dataset, tokenizer, name)
        if cleaning := getattr(tokenizer, "cleaning", None):  # that of a model which was trained earlier
            _check_cleaning(dataset, {cleaning["hash"]: cleaning["steps"]}, name)


def check_model(model: Any, embeddings: int | None, dataset: Dataset) -> None:
    """Compares the data's tokenizer with the one that lies beside a pretrained model, if that is at hand."""
    name, own = getattr(model, "name_or_path", ""), dataset.tokenizer
    if not name or own is None or embeddings is None:
        return
    try:
        theirs = Tokenizer.from_file(cached_file(name, "tokenizer.json", local_files_only=True) or "")
    except Exception:  # there is none, or it is locked; tokenizers raises no narrower kind
        return
    size = theirs.get_vocab_size()
    if embeddings < size:  # they were made for another vocabulary, which may well be the data's
        return
    shared = min(size, len(own))
    ids = range(0, shared, max(shared // _SAMPLED_IDS, 1))
    differing = [id for id in ids if own.convert_ids_to_tokens(id) != theirs.id_to_token(id)]
    if 2 * len(differing) > len(ids):  # a few special tokens may have been renamed
        id = differing[-1]
        raise OptionError(
            f"the id {id} is {own.convert_ids_to_tokens(id)!r} in {dataset!r}, "
            f"but {theirs.id_to_token(id)!r} to the model from {name}\n"
            "hint: build the data with that model's tokenizer; if the model is to learn a new vocabulary, "
            "give the trainer processing_class=dataset.tokenizer"
        )


def check_evaluation(train: Dataset, dataset: Dataset) -> None:
    if train.tokenizer is not None:
        _check_ids(dataset, train.tokenizer, "the training data's tokenizer", _BUILD_ALIKE)
    builds = list(map(saving.build_of, saving.parts_of(train)))
    if not any(build.from_ids for build in builds):
        _check_cleaning(dataset, {one.needed_hash: one.needed_steps for one in builds}, "the training data")
    _check_texts(train, dataset)
    kinds = [saving.PROBLEM_TYPES.get(one._description.label_type) for one in (dataset, train)]
    if dataset._description.task == "embed" and kinds[0] != kinds[1]:
        return  # each may have a loss of its own
    if not {"labels", "label"} & set(dataset.column_names) or None in kinds:
        return
    if kinds[0] != kinds[1]:
        raise OptionError(
            f"{dataset!r} is for {kinds[0]}, but the training data for {kinds[1]}\nhint: {_BUILD_ALIKE}"
        )
    numbers = train.label2id or {}
    for name, number in (dataset.label2id or {}).items():
        if numbers and numbers.get(name) != number:
            there = numbers.get(name, "is unknown")
            raise OptionError(
                f"the class {name!r} is number {number} in {dataset!r}, but {there} in the training data\n"
                f"hint: {_BUILD_ALIKE}, or build both with --label-names"
            )


def _check_texts(train: Dataset, dataset: Dataset) -> None:
    """Texts that have the same name must have the same place and the same prompt."""
    found = []
    for one in train, dataset:
        prompts = saving.build_of(saving.parts_of(one)[0]).prompts
        found.append({name: (n, prompts[name]) for n, name in enumerate(one._description.text_columns, 1)})
    for name in found[0].keys() & found[1].keys():
        if found[0][name] != found[1][name]:
            theirs, ours = (
                f"text {place} with the prompt {prompt!r}" for place, prompt in (f[name] for f in found)
            )
            raise OptionError(
                f"{name!r} is {ours} in {dataset!r}, but {theirs} in the training data\nhint: {_BUILD_ALIKE}"
            )


def _check_ids(dataset: Dataset, other: Any, owner: str, hint: str) -> None:
    own, largest = dataset.tokenizer, dataset._description.largest_id
    if own is None:
        if largest >= len(other):
            raise OptionError(f"{dataset!r} has the id {largest}, which {owner} lacks\nhint: {hint}")
        return
    if own is other:
        return
    if dataset._description.task == "mlm":  # masking brings in the mask token and random ones
        largest = max(largest, own.vocab_size - 1, own.mask_token_id or 0)
    ids = list(range(min(largest + 1, len(own))))
    for id, ours, theirs in zip(ids, own.convert_ids_to_tokens(ids), _name_ids(other, ids), strict=True):
        if ours is not None and ours != theirs:
            there = "no token" if theirs is None else repr(theirs)
            raise OptionError(f"the id {id} is {ours!r} in {dataset!r}, but {there} in {owner}\nhint: {hint}")


def _name_ids(tokenizer: Any, ids: list[int]) -> list[str | None]:
    known = ids[: len(tokenizer)]  # some tokenizers fail on others
    return [*tokenizer.convert_ids_to_tokens(known), *[None] * (len(ids) - len(known))]


def _check_settings(dataset: Dataset, other: Any, owner: str) -> None:
    """The saved model is prompted and stopped by this tokenizer, so it must be as the data was made."""
    own = dataset.tokenizer
    if own is None or own is other or dataset._description.task not in _GENERATIVE_TASKS:
        return
    built = saving.build_of(saving.parts_of(dataset)[0])
    if built.from_ids:
        return
    if built.chat_template:
        ours, theirs = _template(own), _template(other)
        if ours and theirs and ours != theirs:
            raise OptionError(
                f"{owner} has another chat template than {dataset!r} was built with\n"
                "hint: give it dataset.tokenizer.chat_template, or build the data with that --chat-template"
            )
    elif own.eos_token and other.eos_token and own.eos_token != other.eos_token:
        raise OptionError(
            f"texts end with {own.eos_token!r} in {dataset!r}, but with {other.eos_token!r} in {owner}\n"
            "hint: give it dataset.tokenizer.eos_token, or build the data with that --eos-token"
        )


def _template(tokenizer: Any) -> str:
    template = tokenizer.chat_template
    return _REPLY_MARKS.sub("", (template.get("default") if isinstance(template, dict) else template) or "")


def _check_cleaning(dataset: Dataset, known: dict[str, str], owner: str) -> None:
    """`known` has the names of each list of steps that will do, by its hash."""
    for part in saving.parts_of(dataset):
        built = saving.build_of(part)
        if built.needed_hash not in known and not built.from_ids and dataset.tokenizer is not None:
            ours, theirs = built.needed_steps or "no step", next(iter(known.values())) or "no step"
            if ours == theirs:
                theirs += " with other options or words"
            raise OptionError(
                f"{part!r} was cleaned by {ours}, but {owner} by {theirs}\n"
                "hint: build it with --like the data that the model learns from"
            )
