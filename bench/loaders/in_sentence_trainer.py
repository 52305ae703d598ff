"""Pairs with no duplicates, through SentenceTransformerTrainer's own training dataloader."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import datasets
import sentence_transformers as st
import transformers

import tokenfeed
from bench.harness.stopwatch import Stopwatch
from bench.workloads import hub, pairs
from bench.workloads.cache import cached

BATCH_SIZE, MAX_LENGTH = 1024, 64


def store(count: int) -> Path:
    def write(path: Path) -> None:
        tokenizer = hub.tokenizer_file(hub.BERT).parent
        tokenfeed.build(
            pairs.pair_file(count), out=path, tokenizer=tokenizer, texts=pairs.COLUMNS, quiet=True
        )

    return cached(f"pairs-{count}/ours", write)


class Pairs(Stopwatch):
    """The model has BERT's tokenizer, and never runs."""

    def __init__(self, count: int, wrapped: bool, sampler: str, workers: int) -> None:
        super().__init__(BATCH_SIZE)
        self._count, self._wrapped = count, wrapped
        self._folder = tempfile.TemporaryDirectory()
        folder = self._folder.name
        config = transformers.BertConfig(hidden_size=8, num_hidden_layers=1, num_attention_heads=1)
        transformers.BertModel(config).save_pretrained(folder)
        transformers.AutoTokenizer.from_pretrained(hub.tokenizer_file(hub.BERT).parent).save_pretrained(
            folder
        )
        self._model = st.SentenceTransformer(folder, device="cpu")
        self._model.max_seq_length = MAX_LENGTH
        self._arguments = st.SentenceTransformerTrainingArguments(
            folder,
            per_device_train_batch_size=BATCH_SIZE,
            batch_sampler=sampler,
            dataloader_num_workers=workers,
            use_cpu=True,
        )

    def seconds_to_first_batch(self) -> float:
        """From opening the data, with making the trainer."""
        kind: Any = st.SentenceTransformerTrainer
        start = time.perf_counter()
        if self._wrapped:
            kind, data = tokenfeed.wrap(kind), tokenfeed.Dataset(store(self._count))
        else:
            data = datasets.Dataset.from_file(str(pairs.pair_file(self._count)))
        trainer = kind(self._model, self._arguments, train_dataset=data)
        self._batches = _endless(trainer.get_train_dataloader())
        batch = next(self._batches)
        seconds = time.perf_counter() - start
        texts = [
            {tuple(ids[mask.bool()].tolist()) for ids, mask in row}
            for row in zip(
                *(
                    zip(batch[f"{name}_input_ids"], batch[f"{name}_attention_mask"], strict=True)
                    for name in pairs.COLUMNS
                ),
                strict=True,
            )
        ]
        assert len(texts) == BATCH_SIZE
        assert sum(map(len, texts)) == len(set().union(*texts)), "a text is in two rows"
        return seconds


def _endless(loader: Any) -> Iterator[dict[str, Any]]:
    while True:
        yield from loader
