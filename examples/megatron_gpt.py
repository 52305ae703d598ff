"""Pretrains a GPT with Megatron, on a tokenfeed dataset or on Megatron's own token files.

    torchrun --nproc-per-node 8 examples/megatron_gpt.py --data web --dataloader-type external \
        --num-layers 12 --hidden-size 768 --num-attention-heads 12 --seq-length 2048 \
        --max-position-embeddings 2048 --micro-batch-size 4 --global-batch-size 256 --train-iters 10000 \
        --lr 3e-4 --tokenizer-type HuggingFaceTokenizer --tokenizer-model gpt2 \
        --save checkpoints --load checkpoints --save-interval 1000

It takes all of Megatron's flags. Megatron-LM's pretrain_gpt.py needs only `make_provider` from here.
"""

import argparse
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from megatron.core import mpu, utils
from megatron.core.enums import ModelType
from megatron.core.packed_seq_params import PackedSeqParams
from megatron.training import argument_utils, get_run_config, pretrain
from megatron.training.arguments import parse_and_validate_args
from megatron.training.global_vars import set_run_config
from megatron.training.losses import language_model_loss
from megatron.training.utils import is_first_or_last_pipeline_stage

import tokenfeed
import tokenfeed.megatron

KEYS = ("tokens", "labels", "loss_mask", "position_ids", "attention_mask", "cu_seqlens", "max_seqlen")


def make_provider(args: argparse.Namespace) -> tokenfeed.megatron.Provider:
    train = tokenfeed.Dataset(
        args.data,
        split="train[:98%]",
        layout="window",
        max_length=args.seq_length,
        separate_documents=args.dataloader_inter_document_masking,
    )
    return tokenfeed.megatron.Provider(train, validation=train.with_options(split="train[98%:]"))


def get_batch(batches: Iterator[dict[str, Any]], vp_stage: int | None) -> dict[str, Any]:
    """One rank of each tensor-parallel group reads, and context-parallel ranks each keep a part."""
    config = get_run_config()
    model, tp_rank = config.model.transformer, mpu.get_tensor_model_parallel_rank()
    batch: dict[str, Any] = dict.fromkeys([*KEYS, "cu_seqlens_padded"])
    if not (is_first_or_last_pipeline_stage(vp_stage) or config.data.has_cu_seqlens()):
        return batch
    rows = (
        config.train.micro_batch_size if torch.is_grad_enabled() else config.validation.eval_micro_batch_size
    )
    if tp_rank == 0:
        batch |= {key: tensor.cuda(non_blocking=True) for key, tensor in next(batches).items()}
    batch = utils.get_batch_on_this_tp_rank(
        batch,
        has_cu_seqlens=config.data.has_cu_seqlens(),
        dynamic_cp=False,
        create_attention_mask_in_dataloader=config.data.creates_attention_mask(),
        broadcast_src_rank=mpu.get_tensor_model_parallel_src_rank(),
        broadcast_group=mpu.get_tensor_model_parallel_group(),
        cp_size=model.context_parallel_size,
        tp_rank=tp_rank,
        micro_batch_size=rows,
        seq_length=model.max_seq_length_per_sample,
        mtp_on_this_rank=False,
        pipeline_model_parallel_size=model.pipeline_model_parallel_size,
        is_pipeline_first_stage=mpu.is_pipeline_first_stage(ignore_virtual=False, vp_stage=vp_stage),
        is_pipeline_last_stage=mpu.is_pipeline_last_stage(ignore_virtual=False, vp_stage=vp_stage),
    )
    return dict(
        utils.get_batch_on_this_cp_rank(
            utils.flatten_batch_for_packed_sequences(batch),
            dynamic_cp=False,
            cp_group=mpu.get_context_parallel_group(),
            use_per_sequence_balancing=config.data.use_per_sequence_balancing(),
        )
    )


def forward_step(batches: Iterator[dict[str, Any]], model: Any) -> tuple[torch.Tensor, Callable[..., Any]]:
    batch = get_batch(batches, utils.get_attr_wrapped_model(model, "vp_stage"))
    documents = None
    if batch["cu_seqlens"] is not None:
        edges, longest = batch["cu_seqlens"][0], int(batch["max_seqlen"])
        documents = PackedSeqParams(
            "thd", cu_seqlens_q=edges, cu_seqlens_kv=edges, max_seqlen_q=longest, max_seqlen_kv=longest
        )
    losses = model(
        batch["tokens"],
        batch["position_ids"],
        batch["attention_mask"],
        labels=batch["labels"],
        packed_seq_params=documents,
    )
    return losses, functools.partial(language_model_loss, batch["loss_mask"])


def add_flags(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument("--data", required=True, help="a dataset's folder, or the prefix of a .bin and .idx")
    return parser


def main() -> None:
    args = parse_and_validate_args(extra_args_provider=add_flags)
    flattens = args.dataloader_inter_document_masking and args.micro_batch_size > 1
    if flattens and args.pipeline_model_parallel_size > 1:
        raise SystemExit("pipeline stages would mistake the shape of joined rows: give --micro-batch-size 1")
    config = argument_utils.pretrain_cfg_container_from_args(
        args,
        argument_utils.gpt_config_from_args(args),
        data_cfg=argument_utils.gpt_data_config_from_args(args),
    )
    set_run_config(config)
    pretrain(config, make_provider(args), ModelType.encoder_or_decoder, forward_step)


if __name__ == "__main__":
    main()
