"""Runs Megatron's own `pretrain` through examples/megatron_gpt.py, with the CPU in place of CUDA."""

import contextlib
import os
import sys
import types
import warnings

import megatron_gpt as example
import torch
from frameworks import cuda_on_cpu
from megatron.core import mpu
from megatron.core.transformer.dot_product_attention import DotProductAttention
from megatron.training import checkpointing, get_train_state, training
from megatron.training.callbacks import CallbackManager
from megatron.training.datasets.providers import build_gpt_datasets

from tokenfeed.megatron import Provider

FLAGS = """
--num-layers 2 --hidden-size 16 --num-attention-heads 2 --seq-length 32 --max-position-embeddings 32
--micro-batch-size 2 --lr 0.01 --lr-decay-style constant --override-opt-param-scheduler
--tokenizer-type NullTokenizer --vocab-size 1000 --eval-iters 0 --eval-interval 1000 --seed 5
--dataloader-type external --data none --no-one-logger --attention-dropout 0 --hidden-dropout 0
--transformer-impl local --distributed-backend gloo --use-cpu-initialization --disable-jit-fuser
--no-gradient-accumulation-fusion --no-masked-softmax-fusion --no-bias-gelu-fusion --no-rope-fusion
--no-bias-dropout-fusion --no-persist-layer-norm
"""


def _install(flags):
    sys.argv = ["megatron_gpt.py", *FLAGS.split(), *flags.split()]
    if "--train-samples" not in flags:
        sys.argv[1:1] = ["--train-iters", "4"]
    if "--step-batch-size-schedule" not in flags:
        sys.argv[1:1] = ["--global-batch-size", "8"]
    os.environ["CUDA_DEVICE_MAX_CONNECTIONS"] = "1"
    cuda_on_cpu.install()
    initialize, attend = training.initialize_megatron, DotProductAttention.forward
    training.initialize_megatron = lambda **options: initialize(
        allow_no_cuda=True, skip_dependency_compilation=True, **options
    )
    training.set_jit_fusion_options = training.warmup_training_kernels = lambda *args, **options: None

    def attend_apart(self, query, key, value, *args, packed_seq_params=None, **options):
        if packed_seq_params is None:
            return attend(self, query, key, value, *args, **options)
        return cuda_on_cpu.attend(query, key, value, packed_seq_params.cu_seqlens_q)

    DotProductAttention.forward = attend_apart


def pretrain(flags, *data, on=None, **options):
    """With no data, the example opens --data, and with None Megatron reads its own.

    `on` maps Megatron's events to functions of the provider.
    """
    _install(flags)
    seen = types.SimpleNamespace(train={}, validation=[], losses=[], validation_losses=[])
    get_batch, callbacks = example.get_batch, CallbackManager()

    def record(batches, vp_stage):
        batch = get_batch(batches, vp_stage)
        if batch["tokens"] is not None and not vp_stage:
            step = get_train_state().iteration
            rows = seen.train.setdefault(step, []) if torch.is_grad_enabled() else seen.validation
            rows.append(batch["tokens"].view(-1, 32).tolist())
        return batch

    def note_loss(context):
        seen.losses += map(float, context.loss_dict.values())

    def run(config, provider, *args):
        for event, function in (on or {}).items():
            callbacks.register(event, lambda context, function=function: function(provider))
        with contextlib.suppress(SystemExit):
            training.pretrain(config, provider, *args, callbacks=callbacks)
        if isinstance(provider, Provider):
            seen.state = provider.loader.state_dict()
            seen.last_step = provider.loader.records(get_train_state().iteration - 1, columns=["example"])

    callbacks.register("on_train_step_end", note_loss)
    callbacks.register(
        "on_eval_end", lambda c: seen.validation_losses.extend(map(float, c.total_loss_dict.values()))
    )
    example.get_batch, example.pretrain = record, run
    if data:
        example.make_provider = lambda args: (
            build_gpt_datasets if data[0] is None else Provider(*data, **options)
        )
    example.main()
    return seen


def pretrain_with_late_import(flags, *data):
    """Megatron loads its checkpoint as it would if the adapter were imported only once data is needed."""
    checkpointing.check_checkpoint_args = checkpointing.check_checkpoint_args.__wrapped__
    return pretrain(flags, *data)


def read(flags, *data, steps=1, prepare=False, **options):
    """Builds the iterators as `pretrain` does, but no model. With no data, they are Megatron's own."""
    _install(flags)
    seen = types.SimpleNamespace()

    def run(config, provider, *_):
        config.validate()
        training.initialize_megatron(training=True)
        with warnings.catch_warnings(record=True) as warned:
            iterators = training.build_train_valid_test_data_iterators(provider)
        take = (lambda batches: example.get_batch(batches, None)) if prepare else next
        firsts = (own[0] if isinstance(own, list) else own for own in iterators)
        seen.train, seen.validation, seen.test = (
            batches and [take(batches) for _ in range(steps)] for batches in firsts
        )
        seen.warned, seen.eval_iters = (
            [str(warning.message) for warning in warned],
            config.validation.eval_iters,
        )
        seen.dp_rank = mpu.get_data_parallel_rank()

    example.pretrain = run
    example.make_provider = lambda args: Provider(*data, **options) if data else build_gpt_datasets
    example.main()
    return seen


def exclude_long_documents(provider):
    if get_train_state().iteration == 1:
        provider.loader.exclude(provider.loader.dataset.where("length > 10"))


def take_an_extra_batch(provider):
    get_batch = example.get_batch
    example.get_batch = lambda batches, vp_stage: next(batches) and get_batch(batches, vp_stage)
