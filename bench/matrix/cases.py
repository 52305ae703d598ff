"""What the matrix holds: a case is a kind of batch, and a cell is a case read in one way."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from bench.workloads.batches import Window, window
from bench.workloads.objectives import BATCH_SIZE, Objective, objectives

LOADER, STOCK, WRAP = WAYS = "loader", "stock", "wrap"
TINY = Window(300_000)
# A sampler that lists more rows than this would take longer to start than a turn lasts.
MOST_SAMPLED_ROWS = 500_000
_SHAPES = [
    *itertools.product([1, 3, 32, 100, 1000, 4096], [8, 100, 1000, 131_072]),
    *itertools.product([3, 100, 1000], [8192]),
]
_MOST_TOKENS = 1 << 25
# By index, a pair is refused, and Trainer would read every row to group them. Only DPOTrainer takes pairs.
_FEWER_WAYS = {"preference": (LOADER,), "buckets": (LOADER, WRAP)}


@dataclass(frozen=True)
class Grid:
    """Random documents in one layout. Every `pad` batch is `max_length` wide, and `pack` is flattened."""

    feature: str
    layout: str
    workload: Window
    batch_size: int
    max_length: int
    ways: tuple[str, ...] = WAYS
    loader_options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def size(self) -> str:
        return "tiny" if self.workload == TINY else "huge"

    @property
    def tokens(self) -> int:
        return self.batch_size * self.max_length

    @property
    def keys(self) -> tuple[str, ...]:
        if self.layout == "pack":
            return packing().keys
        return tuple(Window.keys) if self.layout == "window" else ("input_ids", "attention_mask", "labels")

    def rows(self) -> int:
        """How many rows both sides have at least."""
        offsets = self.workload.examples().offsets
        whole = int(offsets[-1]) // (self.max_length + 1)
        return min(whole, len(offsets) - 1) if self.layout == "pad" else whole

    def check(self, batch: Mapping[str, Any], form: str) -> None:
        """Raises unless the batch has the right keys, shapes and types."""
        if self.layout == "pack":
            # By index, the segments' edges are left to the model, which finds them in position_ids.
            keys = ("input_ids", "labels", "position_ids") if form == STOCK else self.keys
            replace(packing(), max_length=self.tokens, keys=keys).check(batch)
            assert batch["position_ids"].max() < self.max_length, "a sequence is longer than a row"
            return
        found = {key: (str(tensor.dtype), tuple(tensor.shape)) for key, tensor in batch.items()}
        assert found == dict.fromkeys(self.keys, ("torch.int64", (self.batch_size, self.max_length))), found


@dataclass(frozen=True)
class Feature:
    """An objective, with the data and the collator of the `objectives` suite."""

    feature: str
    objective: Objective
    ways: tuple[str, ...]
    loader_options: Mapping[str, Any]

    size = "huge"
    batch_size = BATCH_SIZE

    @property
    def max_length(self) -> int:
        return self.objective.max_length

    def check(self, batch: Mapping[str, Any], _: str) -> None:
        rows = len(batch["input_ids"]) if "max_tokens" in self.loader_options else self.objective.rows
        replace(self.objective, rows=rows).check(batch)


Case = Grid | Feature


def name(case: Case, way: str) -> str:
    return f"{case.feature}/{case.size}/{case.batch_size}x{case.max_length}/{way}"


def packing() -> Objective:
    return next(objective for objective in objectives(1) if objective.name == "pack")


def cases(scale: float) -> Iterator[Case]:
    huge = window(scale)
    for layout, workload in itertools.product(("window", "pad", "pack"), (TINY, huge)):
        # The largest batch takes seconds for each contender, so only one layout has it.
        for shape in [*_SHAPES, (256, 131_072)] if layout == "window" else _SHAPES:
            case = Grid(layout, layout, workload, *shape)
            if case.tokens <= _MOST_TOKENS and case.batch_size <= case.rows():
                yield case
    usual = "window", huge, Window.batch_size, Window.max_length
    yield Grid("mixture", *usual)
    yield Grid("block", *usual, (LOADER, WRAP), {"shuffle": "block"})
    for objective in objectives(scale):
        if objective.name != "pack":
            feature = "group_by_length" if objective.name == "buckets" else objective.name
            yield Feature(feature, objective, _FEWER_WAYS.get(objective.name, WAYS), objective.loader_options)
        if objective.name == "buckets":
            yield Feature("max_tokens", objective, (LOADER, WRAP), {"max_tokens": 4096})
