"""Megatron's GPTDataset with its sampler and DataLoader, and our provider. A step is one microbatch."""

import contextlib
import io
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from megatron.core import mpu
from megatron.core.datasets.indexed_dataset import IndexedDatasetBuilder
from megatron.training import argument_utils, get_args, get_train_state, get_train_valid_test_num_samples
from megatron.training.arguments import parse_args, validate_args
from megatron.training.datasets.data_samplers import build_pretraining_data_loader
from megatron.training.datasets.providers import build_gpt_datasets
from megatron.training.global_vars import set_global_variables

from bench.frameworks.feeding import LATE_STEP, Case
from tokenfeed._trainers.frameworks.megatron import checkpoints
from tokenfeed.megatron import Provider


def own(case: Case, workers: int = 0) -> Any:
    prefix = case.workload.stored("megatron", lambda folder: _write_pair(case, folder)) / "documents"
    _start(case, f"--data-path {prefix} --split 1,0,0 --num-workers {workers}")
    with contextlib.redirect_stdout(io.StringIO()):
        dataset, _, _ = build_gpt_datasets(get_train_valid_test_num_samples())
    return iter(build_pretraining_data_loader(dataset, 0))


def adapted(case: Case, layout: str, state: Any = None) -> Iterator[Any]:
    _start(case, "--dataloader-type external")
    if state:
        checkpoints._loaded = state
        _skip_to_late_step(case)
    stream, _, _ = Provider(case.dataset(layout))(get_train_valid_test_num_samples())
    progress = get_train_state()
    for batch in stream:
        yield batch
        progress.consumed_train_samples += case.rows


def late_state(case: Case) -> Any:
    next(adapted(case, "window"))
    _skip_to_late_step(case)
    return get_args().tokenfeed._state()


def tensors_of(batch: Any) -> tuple[torch.Tensor, torch.Tensor, int]:
    documents = int(batch["cu_seqlens"].diff().count_nonzero()) if "cu_seqlens" in batch else 0
    return batch["tokens"], batch["labels"], documents


def _skip_to_late_step(case: Case) -> None:
    progress = get_train_state()
    progress.iteration, progress.consumed_train_samples = LATE_STEP, LATE_STEP * case.rows


def _start(case: Case, more: str) -> None:
    """What `pretrain` does before it asks for data, without a model or a GPU."""
    flags = f"""--num-layers 1 --hidden-size 64 --num-attention-heads 1 --lr 0.1 --transformer-impl local
        --seq-length {case.length} --max-position-embeddings {case.length} --micro-batch-size {case.rows}
        --train-iters {2 * LATE_STEP} --eval-iters 0 --eval-interval {LATE_STEP} --no-one-logger
        --tokenizer-type NullTokenizer --vocab-size {case.workload.vocab_size} --no-persist-layer-norm
        --no-gradient-accumulation-fusion --no-create-attention-mask-in-dataloader {more}"""
    sys.argv = ["bench", *flags.split(), *["--dataloader-inter-document-masking"] * case.separated]
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)  # type: ignore[attr-defined]
    mpu.initialize_model_parallel()
    with contextlib.redirect_stdout(io.StringIO()):
        args = parse_args()
        validate_args(args, {})
        model, data = (
            argument_utils.gpt_config_from_args(args),
            argument_utils.gpt_data_config_from_args(args),
        )
        set_global_variables(
            args, argument_utils.pretrain_cfg_container_from_args(args, model, data_cfg=data)
        )


def _write_pair(case: Case, folder: Path) -> None:
    folder.mkdir()
    tokens, offsets, _ = case.workload.examples()
    builder = IndexedDatasetBuilder(f"{folder}/documents.bin", dtype=np.uint16)
    for ids in np.split(tokens[: offsets[-1]], offsets[1:-1]):
        builder.add_document(ids, [len(ids)])
    builder.finalize(f"{folder}/documents.idx")
