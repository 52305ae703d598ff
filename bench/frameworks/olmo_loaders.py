"""OLMo-core's NumpyFSLDataLoader, and our adapter."""

from collections.abc import Iterator
from typing import Any

import torch
from olmo_core.data import NumpyDataLoaderConfig, NumpyDatasetDType, NumpyFSLDatasetConfig, TokenizerConfig
from olmo_core.data.utils import get_labels

from bench.frameworks.feeding import LATE_STEP, Case
from tokenfeed.olmo import DataLoader


def own(case: Case, workers: int = 0, threads: int = 0) -> Iterator[Any]:
    workload = case.workload
    dataset = NumpyFSLDatasetConfig(
        paths=[str(workload.token_file())],
        tokenizer=TokenizerConfig(workload.vocab_size, eos_token_id=workload.end_id, pad_token_id=0),
        sequence_length=case.length,
        generate_doc_lengths=case.separated,
        dtype=NumpyDatasetDType.uint16,
        work_dir=str(workload.path("olmo")),
    ).build()
    config = NumpyDataLoaderConfig(case.rows * case.length, seed=0, num_workers=workers, num_threads=threads)
    return _epochs(config.build(dataset), 1)


def adapted(case: Case, layout: str, state: Any = None) -> Iterator[Any]:
    loader = _adapter(case, layout)
    if state:
        loader.load_state_dict(state)
    return _epochs(loader, state["epoch"] if state else 1)


def late_state(case: Case) -> Any:
    loader = _adapter(case, "window")
    epochs, batches = divmod(LATE_STEP, len(loader))
    loader.reshuffle(epochs + 1)
    loader.batches_processed, loader.tokens_processed = batches, batches * loader.global_batch_size
    return loader.state_dict()


def tensors_of(batch: Any) -> tuple[torch.Tensor, torch.Tensor, int]:
    documents = int(batch["doc_lens"].count_nonzero()) if "doc_lens" in batch else 0
    return batch["input_ids"], batch.get("labels", get_labels(batch)), documents


def _adapter(case: Case, layout: str) -> DataLoader:
    return DataLoader(case.dataset(layout), global_batch_size=case.rows * case.length)


def _epochs(loader: Any, epoch: int) -> Iterator[Any]:
    while True:
        loader.reshuffle(epoch, in_memory=True)
        yield from loader
        loader.reset()
        epoch += 1
