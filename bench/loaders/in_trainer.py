"""The classify workload through Trainer's own training dataloader."""

import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

import tokenfeed
from bench.loaders import hugging_face, ours
from bench.loaders.lazy import LazyTitles
from bench.workloads.batches import Batch, Workload
from bench.workloads.titles import CLASSES


def batches(workload: Workload, source: str, workers: int = 0, copies: int = 1) -> Iterator[Batch]:
    with tempfile.TemporaryDirectory() as folder:
        arguments = {"output_dir": folder, "dataloader_num_workers": workers}
        loader = trainer(workload, source, copies, **arguments).get_train_dataloader()
    while True:
        yield from loader


def trainer(workload: Workload, source: str, copies: int = 1, **arguments: Any) -> Any:
    config = BertConfig(hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8)
    config.num_labels = CLASSES
    model = BertForSequenceClassification(config)
    arguments = {"use_cpu": True, "per_device_train_batch_size": workload.batch_size} | arguments
    if source in ("stock", "wrap"):
        kind = tokenfeed.wrap(Trainer) if source == "wrap" else Trainer
        return kind(model, TrainingArguments(**arguments), train_dataset=ours.load(workload, copies=copies))
    return Trainer(
        model,
        TrainingArguments(remove_unused_columns=False, **arguments),
        train_dataset=LazyTitles(workload)
        if source == "lazy"
        else hugging_face.load(workload).with_format("numpy"),
        data_collator=lambda rows: workload.batch(np.array([row["row"] for row in rows])),
    )
