"""Pretrains a small Llama with OLMo-core. Run it again, on any number of ranks, and it resumes.

torchrun --nproc-per-node 8 examples/olmo_llama.py web --vocab-size 50304 --out checkpoints
"""

import argparse

import torch
from olmo_core.distributed.parallel import DataParallelType
from olmo_core.nn.transformer import TransformerConfig
from olmo_core.optim import AdamWConfig
from olmo_core.train import (
    Duration,
    TrainerConfig,
    prepare_training_environment,
    teardown_training_environment,
)
from olmo_core.train.callbacks import CheckpointerCallback
from olmo_core.train.train_module import TransformerDataParallelConfig, TransformerTrainModuleConfig

import tokenfeed
import tokenfeed.olmo

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", help="a dataset's folder or URL")
parser.add_argument("--out", required=True, help="the folder for checkpoints")
parser.add_argument("--vocab-size", type=int, required=True)
parser.add_argument("--length", type=int, default=2048)
parser.add_argument("--width", type=int, default=768)
parser.add_argument("--layers", type=int, default=12)
parser.add_argument("--rows", type=int, default=256, help="in a step, over all ranks")
parser.add_argument("--steps", type=int, default=10_000)
parser.add_argument("--learning-rate", type=float, default=3e-4)
args = parser.parse_args()

prepare_training_environment(seed=0, backend="cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo")
model = TransformerConfig.llama_like(
    d_model=args.width, vocab_size=args.vocab_size, n_layers=args.layers, n_heads=max(args.width // 64, 1)
).build(init_device="meta")
train_module = TransformerTrainModuleConfig(
    rank_microbatch_size=2 * args.length,
    max_sequence_length=args.length,
    optim=AdamWConfig(lr=args.learning_rate),
    dp_config=TransformerDataParallelConfig(name=DataParallelType.fsdp),
).build(model)

dataset = tokenfeed.Dataset(args.data, layout="window", max_length=args.length)
data_loader = tokenfeed.olmo.DataLoader(dataset, train_module, global_batch_size=args.rows * args.length)

config = TrainerConfig(
    save_folder=args.out, max_duration=Duration.steps(args.steps), metrics_collect_interval=10
)
config = config.with_callback("checkpointer", CheckpointerCallback(save_interval=1000, save_async=False))
config.build(train_module, data_loader).fit()
teardown_training_environment()
