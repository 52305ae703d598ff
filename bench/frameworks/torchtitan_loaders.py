"""torchtitan's GrainDataLoader over mapped ids, which spares it tokenizing, and our adapter."""

from typing import Any

import grain.python as grain
import numpy as np
import torch
from torchtitan.components.data import ConcatThenSplitPackingConfig, GrainDataLoader
from torchtitan.components.data.dataset import SingleDatasetConfig, TextSequence

from bench.frameworks.feeding import LATE_STEP, Case
from tokenfeed.torchtitan import DataLoader

_SHORTEST_DOCUMENT = 100


class _Source:
    def __init__(self, case: Case) -> None:
        self._tokens, self._offsets, _ = case.workload.examples()

    def build(self) -> "_Source":
        return self

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: int) -> TextSequence:
        ids = self._tokens[self._offsets[index] : self._offsets[index + 1]].astype(np.int64)
        return TextSequence(input_ids=ids[:-1], labels=ids[1:])


def own(case: Case, threads: int = 0, capped: bool = True) -> Any:
    config = GrainDataLoader.Config(
        dataset=ConcatThenSplitPackingConfig(dataset=SingleDatasetConfig(source=_Source(case))),
        read_options=grain.ReadOptions(num_threads=threads, prefetch_buffer_size=500 if threads else 0),
        max_num_documents=_most_documents(case) if capped else None,
    )
    return iter(_build(config, case))


def adapted(case: Case, layout: str, state: Any = None) -> Any:
    loader = _adapter(case, layout)
    if state:
        loader.load_state_dict(state)
    return iter(loader)


def late_state(case: Case) -> Any:
    adapter = _adapter(case, "window")
    adapter.loader._pass_over(LATE_STEP * case.rows)
    return adapter.state_dict()


def tensors_of(batch: Any) -> tuple[torch.Tensor, torch.Tensor, int]:
    return batch.input, batch.labels, int((batch.positions == 0).sum())


def _adapter(case: Case, layout: str) -> Any:
    return _build(
        DataLoader.Config(dataset=case.dataset(layout), max_num_documents=_most_documents(case)), case
    )


def _most_documents(case: Case) -> int:
    return case.rows * (case.length // _SHORTEST_DOCUMENT + 2)


def _build(config: Any, case: Case) -> Any:
    return config.build(
        dp_world_size=1,
        dp_rank=0,
        tokenizer=None,
        max_context_length=case.length,
        num_tokens_per_microbatch=case.rows * case.length,
    )
