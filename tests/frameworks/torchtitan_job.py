"""Runs torchtitan's own Trainer, with the CPU in place of CUDA and a plain kernel for attention."""

import sys
import types
import warnings

import torch
import torchtitan.trainer
import torchtitan_llama as example
from frameworks import cuda_on_cpu
from frameworks.corpus import LENGTH
from torch.distributed.fsdp import FSDPModule
from torchtitan.components.checkpointer import CheckpointManager
from torchtitan.components.validator import Validator
from torchtitan.config import validation
from torchtitan.config.parallelism import ParallelismConfig
from torchtitan.models.common.attention import attention
from torchtitan_recipes.tests.models.llama3 import llama3_debugmodel

from tokenfeed.torchtitan import DataLoader


def _install():
    cuda_on_cpu.install()
    for name, module in list(sys.modules.items()):
        if name.startswith("torchtitan") and vars(module).get("device_type") == "cuda":
            module.device_type = "cpu"
    # It imports kernels for linear attention, which need a newer attn-gym.
    validation.validate_context_parallel = lambda *args: None
    torchtitan.trainer.time = types.SimpleNamespace(**vars(torchtitan.trainer.time) | {"sleep": id})
    divide = FSDPModule.set_gradient_divide_factor

    def divide_apart(self, factor):  # gloo cannot scale as it sums
        divide(self, factor)
        self.set_force_sum_reduction_for_comms(True)

    def attend(self, query, key, value, *, attention_metadata, **_):
        return cuda_on_cpu.attend(query, key, value, attention_metadata.cu_seq_q)

    FSDPModule.set_gradient_divide_factor = divide_apart
    attention.VarlenInnerAttention._forward_varlen = attend


def _recipe(tokenizer, out, steps, rows, parallelism):
    config = llama3_debugmodel(LENGTH, parallelism=ParallelismConfig(**parallelism))
    config.model.layers = config.model.layers[:2]
    config.hf_assets_path, config.dump_folder = str(tokenizer), str(out)
    config.training.num_tokens_per_microbatch_per_dp_rank = rows * LENGTH
    config.training.num_tokens_per_train_step = 8 * LENGTH
    config.training.disable_accelerator_graphs = True
    config.training.steps = steps
    config.optim.lr_scheduler.decay_ratio = 0
    config.debug.seed, config.precision.param_dtype, config.activation_remat = 0, "float32", None
    config.dataloader.max_num_documents = 40
    config.checkpointer = CheckpointManager.Config(interval=2, keep_latest_k=0, last_save_model_only=False)
    return config


def train(
    data, tokenizer, out, steps, *, rows=2, parallelism=(), held_out=None, resume=-1, afresh=False, **loading
):
    """`data` is a dataset, or a folder for the example. Steps have 8 rows."""
    _install()
    config = _recipe(tokenizer, out, steps, rows, dict(parallelism))
    config.checkpointer.load_step = resume
    config.checkpointer.exclude_from_loading = ["dataloader"] * afresh
    if isinstance(data, str):
        example.with_tokenfeed(config, data)
    else:
        config.dataloader = DataLoader.Config(dataset=data, max_num_documents=40, **loading)
    if held_out is not None:
        loader = DataLoader.Config(dataset=held_out, shuffle=False, max_num_documents=40)
        config.validator = Validator.Config(dataloader=loader, freq=100)
    with warnings.catch_warnings(record=True) as warned:
        trainer = config.build()
    seen = types.SimpleNamespace(batches=[], losses=[], validation=[], labels=0, validated_labels=0)
    seen.warned = [str(warning.message) for warning in warned]
    forward_backward, metrics = trainer.engine.forward_backward, trainer.metrics_processor

    def record(*, microbatch_groups, **counts):
        seen.batches += [
            batch.input.view(-1, LENGTH).tolist() for group in microbatch_groups for batch in group
        ]
        seen.labels += sum(int(batch.loss_token_counts) for group in microbatch_groups for batch in group)
        return forward_backward(microbatch_groups=microbatch_groups, **counts)

    def record_validation(validator, model_parts, prepared):
        seen.validated_labels += sum(int((labels != -100).sum()) for _, labels, _ in prepared)
        return validate(validator, model_parts, prepared)

    validate, Validator._validate_body = Validator._validate_body, record_validation
    trainer.engine.forward_backward = record
    metrics.log_async = lambda step, loss, *args, **options: seen.losses.append(float(loss))
    metrics.log_validation = lambda loss, **options: seen.validation.append(loss)
    trainer.train()
    seen.options = trainer.dataloader.loader.options
    seen.last_step = trainer.dataloader.loader.records(
        steps - 1 - loading.get("first_step", 0), columns=["example"]
    )
    if held_out is not None and not parallelism:
        seen.alone = _mean_loss_alone(trainer, held_out)
    trainer.close()
    return seen


@torch.no_grad()
def _mean_loss_alone(trainer, dataset):
    """Of each document by itself, with no row, padding or shifted label of the adapter's."""
    engine, losses = trainer.engine, []
    (model,), context = engine.model_parts, engine.parallelism_context
    model._skip_lm_head = False
    for batch in dataset.with_options(layout="pad").loader(1):
        (ids,) = batch["input_ids"]
        given = {"input": ids, "labels": ids, "positions": torch.arange(len(ids))}
        with context.activate_spmd():
            inputs, _, extra, _ = model.preprocess_inputs(
                given, parallelism_context=context, parallelism=trainer.config.parallelism
            )
            losses += torch.nn.functional.cross_entropy(
                model(inputs, **extra)[:-1], ids[1:], reduction="none"
            )
    return torch.stack(losses).mean().item()
