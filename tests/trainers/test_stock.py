import itertools

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader
from trainers import tiny
from trainers.tiny import ROWS, arguments, bert, llama
from transformers import Trainer

import tokenfeed


@pytest.mark.parametrize(
    ("workers", "context", "persistent"),
    [(0, None, False), (2, "fork", False), (2, "fork", True), (1, "spawn", True)],
)
def test_workers_give_the_loaders_batches_while_the_parent_streams(classes, workers, context, persistent):
    expected = list(classes.loader(5))
    stream = iter(classes.loader(5, epochs=None))
    streamed = tiny.numbers(next(stream))
    loader = DataLoader(
        classes, 5, num_workers=workers, multiprocessing_context=context, persistent_workers=persistent
    )
    for _ in range(2):
        for batch, wanted in zip(loader, expected, strict=True):
            torch.testing.assert_close(batch, wanted)
            streamed += tiny.numbers(next(stream))
    assert streamed == list(itertools.islice(itertools.cycle(range(ROWS)), 85))


@pytest.mark.parametrize("with_tokenizer", [False, True])
@pytest.mark.parametrize("workers", [0, 2])
def test_stock_trainer_classifies(classes, tmp_path, with_tokenizer, workers):
    args = arguments(tmp_path, dataloader_num_workers=workers, dataloader_persistent_workers=workers > 0)
    tokenizer = classes.tokenizer if with_tokenizer else None
    trainer = Trainer(bert(), args, train_dataset=classes, processing_class=tokenizer)
    assert sorted(tiny.train(trainer)) == list(range(ROWS))
    output, everything = trainer.predict(classes), next(iter(classes.loader(ROWS)))
    np.testing.assert_array_equal(output.label_ids, everything["labels"])
    np.testing.assert_allclose(output.predictions, trainer.model(**everything).logits.detach(), atol=1e-5)


@pytest.mark.parametrize("with_tokenizer", [False, True])
@pytest.mark.parametrize("options", [{}, {"layout": "window", "max_length": 8}])
def test_stock_trainer_gets_aligned_labels(data, tmp_path, with_tokenizer, options):
    dataset = tokenfeed.Dataset(data / "documents", **options)
    args = arguments(tmp_path, train_sampling_strategy="sequential")
    tokenizer = dataset.tokenizer if with_tokenizer else None
    trainer = Trainer(llama(), args, train_dataset=dataset, processing_class=tokenizer)
    batches = tiny.record_training(trainer)
    trainer.train()
    for batch, wanted in zip(batches, dataset.loader(4), strict=True):
        del wanted["shift_labels"]
        torch.testing.assert_close({key: batch[key] for key in wanted}, wanted)
