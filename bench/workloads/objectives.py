"""The training objectives: their records, how tokenfeed builds and loads them, and what a batch holds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from bench.workloads import hub
from bench.workloads.records import Record, Writer

BATCH_SIZE = 32
_PACKED_KEYS = ["position_ids", "cu_seq_lens_q", "cu_seq_lens_k", "max_length_q", "max_length_k"]


@dataclass(frozen=True)
class Objective:
    name: str
    record: Callable[[Writer], Record]
    model: str
    max_length: int
    build_options: dict[str, Any] = field(default_factory=dict)
    row_options: dict[str, Any] = field(default_factory=dict)
    loader_options: dict[str, Any] = field(default_factory=dict)
    keys: tuple[str, ...] = ("input_ids", "attention_mask", "labels")
    rows: int = BATCH_SIZE
    examples: int = 200_000

    def path(self, name: str) -> Path:
        return Path(f"objectives-{self.examples}", self.name, name)

    def check(self, batch: Mapping[str, Any]) -> None:
        """Raises unless the batch has the right keys, shapes and types."""
        # A constant that TRL sets on the model.
        assert set(batch) - {"use_cache"} == set(self.keys), f"keys are {list(batch)}"
        rows, width = batch["input_ids"].shape
        widest = self.max_length * (BATCH_SIZE if self.name == "pack" else 1)
        assert rows == self.rows, f"input_ids has {rows} rows"
        assert 0 < width <= widest, f"input_ids is {width} wide"
        for key in self.keys:
            value = batch[key]
            if key.startswith("max_length"):
                right = isinstance(value, int) and 0 < value <= self.max_length
            elif key.startswith("cu_seq_lens"):
                right = value.dtype == torch.int32 and value[-1] == width
            else:
                shape = self._shape(key, value, width)
                right = value.dtype == torch.int64 and value.shape == shape and value.is_contiguous()
            assert right, f"{key} is {value!r}"

    def _shape(self, key: str, value: torch.Tensor, width: int) -> tuple[int, ...]:
        if key == "labels" and self.name == "buckets":
            return (self.rows,)
        if key == "labels" and self.name == "seq2seq":
            return self.rows, min(value.shape[-1], self.max_length)
        return self.rows, width


_ALL = [
    Objective(
        "pack",
        Writer.document,
        hub.GPT2,
        2048,
        row_options={"layout": "pack", "flatten": True},
        keys=("input_ids", "labels", *_PACKED_KEYS),
        rows=1,
    ),
    Objective("chat", Writer.chat, hub.SMOLLM, 1024, {"messages": "messages"}),
    Objective(
        "buckets",
        Writer.classified,
        hub.BERT,
        512,
        {"label": "label"},
        loader_options={"group_by_length": True},
    ),
    Objective("mlm", Writer.document, hub.BERT, 128, {"task": "mlm"}),
    Objective(
        "whole-word",
        Writer.document,
        hub.BERT,
        128,
        {"task": "mlm"},
        {"whole_word_mask": True, "padding": "max_length"},
    ),
    Objective("seq2seq", Writer.summary, hub.T5, 512, {"target": "target"}),
    Objective("tags", Writer.tagged, hub.BERT, 128, {"words": "words", "tags": "tags"}),
    Objective(
        "preference",
        Writer.preference,
        hub.SMOLLM,
        1024,
        {"prompt": "prompt", "chosen": "chosen", "rejected": "rejected"},
        keys=("input_ids", "attention_mask", "completion_mask"),
        rows=2 * BATCH_SIZE,
    ),
]


def objectives(scale: float) -> list[Objective]:
    return [replace(objective, examples=round(objective.examples * scale)) for objective in _ALL]
