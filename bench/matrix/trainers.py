"""Trainer's own training dataloader. The model is there only because Trainer and `wrap` look at one."""

import functools
import tempfile
from collections.abc import Iterator
from typing import Any

import transformers

from bench.workloads.batches import Batch

_BERTS = {
    "mlm": transformers.BertForMaskedLM,
    "whole-word": transformers.BertForMaskedLM,
    "tags": transformers.BertForTokenClassification,
    "buckets": transformers.BertForSequenceClassification,
}


@functools.cache
def model(objective: str = "", labels: int | None = None) -> Any:
    if objective == "seq2seq":
        config = transformers.T5Config(d_model=8, d_kv=8, d_ff=8, num_layers=1)
        config.decoder_start_token_id = 0
        return transformers.T5ForConditionalGeneration(config)
    size: Any = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    if objective in _BERTS:
        return _BERTS[objective](transformers.BertConfig(**size | {"num_labels": labels or 2}))
    return transformers.LlamaForCausalLM(
        transformers.LlamaConfig(vocab_size=50_257, max_position_embeddings=131_072, **size)
    )


def batches(
    kind: Any, model: Any, dataset: Any, batch_size: int, collator: Any = None, **arguments: Any
) -> Iterator[Batch]:
    with tempfile.TemporaryDirectory() as folder:
        arguments |= {"use_cpu": True, "remove_unused_columns": False, "dataloader_drop_last": True}
        settings = transformers.TrainingArguments(folder, per_device_train_batch_size=batch_size, **arguments)
        loader = kind(model, settings, collator, dataset).get_train_dataloader()
    while True:
        yield from loader
