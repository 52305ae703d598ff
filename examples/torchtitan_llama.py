"""A torchtitan recipe: Llama 3 8B on a tokenfeed dataset, with a part held out for validation.

    tokenfeed build 'corpus/*.parquet' --tokenizer assets/hf/Llama-3.1-8B --out web
    DATA=web PYTHONPATH=examples torchrun --nproc-per-node 8 -m torchtitan.train \
        --module torchtitan_llama --config llama3_8b
"""

import os

from torchtitan.components.checkpointer import CheckpointManager
from torchtitan.components.validator import Validator
from torchtitan.trainer import Trainer
from torchtitan_recipes.models import llama3

import tokenfeed
from tokenfeed.torchtitan import DataLoader


def with_tokenfeed(config: Trainer.Config, folder: str) -> Trainer.Config:
    # The recipe's max_num_documents suits its own data. If this data may need more, a warning says how many.
    length, most = config.model.max_context_length, config.dataloader.max_num_documents
    train = tokenfeed.Dataset(folder, split="train[:98%]", layout="pack", packing="spread", max_length=length)
    held_out = train.with_options(split="train[98%:]")
    config.dataloader = DataLoader.Config(dataset=train, max_num_documents=most)
    config.validator = Validator.Config(
        dataloader=DataLoader.Config(dataset=held_out, max_num_documents=most), freq=500, steps=20
    )
    return config


def llama3_8b() -> Trainer.Config:
    config = with_tokenfeed(llama3.llama3_8b(seq_len=8192), os.environ["DATA"])
    # With a fixed size of step, a checkpoint goes on with the same rows on any number of GPUs.
    config.training.num_tokens_per_train_step = 64 * 8192
    config.checkpointer = CheckpointManager.Config(interval=500)
    return config
