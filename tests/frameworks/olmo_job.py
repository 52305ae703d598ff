"""Runs OLMo-core's own Trainer on the CPU. Only the kernel for documents' attention is not its own."""

import os
import types

import torch
import torch.distributed as dist
from frameworks import cuda_on_cpu
from frameworks.corpus import LENGTH, VOCABULARY
from olmo_core.distributed.parallel import DataParallelType
from olmo_core.nn.attention.backend import TorchAttentionBackend
from olmo_core.nn.transformer import TransformerConfig
from olmo_core.optim import AdamWConfig
from olmo_core.train import Duration, TrainerConfig
from olmo_core.train.callbacks import BatchSizeSchedulerCallback, Callback, CheckpointerCallback
from olmo_core.train.train_module import (
    TransformerDataParallelConfig,
    TransformerTensorParallelConfig,
    TransformerTrainModuleConfig,
)

from tokenfeed.olmo import DataLoader


class Recorder(Callback):
    def __init__(self, exclusions):
        self.exclusions = exclusions
        self.seen = types.SimpleNamespace(batches=[], losses=[], epochs=[], max_steps=[])

    def pre_load_batch(self):
        if self.step in self.exclusions:
            self.trainer.data_loader.loader.exclude(self.exclusions[self.step])

    def pre_step(self, batch):
        self.seen.batches.append(batch["input_ids"].tolist())
        self.seen.epochs.append(self.trainer.epoch)
        self.seen.max_steps.append(self.trainer.max_steps)

    def log_metrics(self, step, metrics):
        if "train/CE loss" in metrics:
            self.seen.losses.append(metrics["train/CE loss"])


def _attend(self, qkv, *, cu_doc_lens, **_):
    return cuda_on_cpu.attend(*(tensor.flatten(0, 1) for tensor in qkv), cu_doc_lens).view(qkv[0].shape)


def make_module(tensor_parallel=1, **settings):
    model = TransformerConfig.llama_like(d_model=32, vocab_size=VOCABULARY, n_layers=1, n_heads=2)
    return TransformerTrainModuleConfig(
        **{"rank_microbatch_size": LENGTH, "max_sequence_length": LENGTH, **settings},
        optim=AdamWConfig(lr=0.01),
        dp_config=TransformerDataParallelConfig(name=DataParallelType.fsdp)
        if dist.is_initialized()
        else None,
        tp_config=TransformerTensorParallelConfig(degree=tensor_parallel) if tensor_parallel > 1 else None,
    ).build(model.build(init_device="meta"))


def train(
    data,
    out,
    *,
    steps=None,
    epochs=None,
    rows=8,
    ramp=None,
    resume=None,
    afresh=False,
    tensor_parallel=1,
    exclusions=(),
    **options,
):
    """`ramp` has the rows in a step from some steps on. Every step is saved."""
    os.environ["OLMO_SHARED_FS"] = "1"
    if data._is_packed:
        TorchAttentionBackend.forward = _attend
    torch.manual_seed(0)
    module, recorder = make_module(tensor_parallel), Recorder(exclusions)
    loader = DataLoader(data, module, global_batch_size=rows * LENGTH, **options)
    config = TrainerConfig(
        save_folder=str(out),
        load_path=resume and str(resume),
        load_trainer_state=not afresh,
        max_duration=Duration.steps(steps) if steps else Duration.epochs(epochs),
        metrics_collect_interval=1,
        async_bookkeeping=False,
    ).with_callback(
        "checkpointer", CheckpointerCallback(save_interval=1, save_async=False, max_checkpoints=None)
    )
    if ramp:
        sizes, starts = [rows * LENGTH for rows in ramp.values()], list(map(Duration.steps, ramp))
        config = config.with_callback("ramp", BatchSizeSchedulerCallback(batch_sizes=sizes, schedule=starts))
    trainer = config.build(module, loader)
    trainer.add_callback("recorder", recorder)
    trainer.fit()
    recorder.seen.options = loader.loader.options
    recorder.seen.last_step = loader.loader.records(trainer.global_step - 1, columns=["example"])
    return recorder.seen


def read_with_seed_of_rank(data):
    return next(iter(DataLoader(data, global_batch_size=8 * LENGTH, seed=dist.get_rank()).loader))
