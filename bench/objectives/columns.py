"""The columns that each collator takes, read out of tokenfeed's dataset so that both have the same ids."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bench.objectives import ours
from bench.workloads.objectives import Objective

Arrays = dict[str, NDArray[Any]]
_IGNORED = -100
_ID = pa.uint16()


def table(objective: Objective) -> pa.Table:
    """Examples are already cut to `max_length`, and have no column that a collator can make faster."""
    if objective.name in ("mlm", "whole-word"):
        return pa.concat_tables(map(pa.table, _unmasked(objective)))
    dataset = ours.load(objective, max_length=None) if objective.name == "pack" else ours.load(objective)
    return pa.concat_tables(pa.table(_columns(objective.name, batch)) for batch in _in_order(dataset))


def _in_order(dataset: Any) -> Iterator[Arrays]:
    for batch in dataset.loader(batch_size=250):
        yield {key: tensor.numpy() for key, tensor in batch.items()}


def _columns(name: str, batch: Arrays) -> dict[str, Any]:
    ids, real = batch["input_ids"], batch["attention_mask"] == 1
    if name == "preference":
        reply, pairs = batch["completion_mask"] == 1, len(ids) // 2
        prompts, replies = _lists(ids, real & ~reply), _lists(ids, reply)
        return {"prompt_ids": prompts[:pairs], "chosen_ids": replies[:pairs], "rejected_ids": replies[pairs:]}
    columns, labels = {"input_ids": _lists(ids, real)}, batch["labels"]
    if name == "buckets":
        columns["labels"] = labels
    elif name != "pack":
        columns["labels"] = _lists(labels, labels != _IGNORED if name == "seq2seq" else real, pa.int32())
    return columns


def _unmasked(objective: Objective) -> Iterator[dict[str, Any]]:
    dataset = ours.load(objective, padding="max_length")
    tokens = dataset.tokenizer.convert_ids_to_tokens(range(len(dataset.tokenizer)))
    starts_word = np.array([not token.startswith("##") for token in tokens])
    for batch in _in_order(dataset):
        ids = np.where(batch["labels"] == _IGNORED, batch["input_ids"], batch["labels"])
        real = batch["attention_mask"] == 1
        # Without this column the collator looks up every token in Python.
        special = np.isin(ids, dataset.tokenizer.all_special_ids)
        columns = {"input_ids": _lists(ids, real), "special_tokens_mask": _lists(special, real, pa.int8())}
        if objective.name == "whole-word":
            columns["offset_mapping"] = _spans(starts_word[ids])
        yield columns


def _spans(starts_word: NDArray[np.bool_]) -> pa.ListArray:
    """The collator finds words by the gaps between spans. It cannot pad them, so every row is full."""
    ends = np.cumsum(1 + starts_word, axis=1, dtype=np.int16)
    spans = pa.FixedSizeListArray.from_arrays(np.stack([ends - 1, ends], axis=-1).reshape(-1), 2)
    return pa.ListArray.from_arrays(np.arange(0, ends.size + 1, ends.shape[1], dtype=np.int32), spans)


def _lists(values: NDArray[Any], kept: NDArray[np.bool_], narrow: pa.DataType = _ID) -> pa.ListArray:
    offsets = np.concatenate([[0], np.cumsum(kept.sum(axis=1))]).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, pa.array(values[kept]).cast(narrow))
