"""Balance changes which batch a row is in, and nothing that the model learns."""

import pytest
import torch
from trainers import tiny
from trainers.tiny import arguments, bert, llama
from transformers import Trainer

import tokenfeed

LAYOUTS = {
    "pad": {},
    "pack": {"layout": "pack", "max_length": 12},
    "separated": {"layout": "window", "max_length": 12, "separate_documents": True},
}


@pytest.mark.parametrize(("layout", "by_argument"), [("pad", True), ("pack", False), ("separated", False)])
def test_the_weights_are_those_of_a_run_without_it(documents, tmp_path, layout, by_argument):
    dataset, runs = documents.with_options(**LAYOUTS[layout]), []
    for balance in (False, True):
        strategy = "batch_rebalance" if balance and by_argument else "random"
        sizes = {"per_device_train_batch_size": 2, "gradient_accumulation_steps": 3, "num_train_epochs": 2}
        args = arguments(tmp_path, optim="sgd", train_sampling_strategy=strategy, **sizes)
        wrapped = tokenfeed.wrap(Trainer, balance=balance and not by_argument)
        trainer = wrapped(llama(), args, train_dataset=dataset)
        batches = tiny.record_training(trainer)
        loss = trainer.train().training_loss
        runs.append(([batch["input_ids"].tolist() for batch in batches], loss, tiny.weights(trainer.model)))
    assert runs[0][0] != runs[1][0]
    torch.testing.assert_close(runs[0][1:], runs[1][1:], atol=1e-5, rtol=1e-5)
    options = trainer.callback_handler.train_dataloader.options
    assert (options["accumulation"], options["model_width"]) == (3, 8)
    assert "balance" not in trainer.get_eval_dataloader(dataset).options


def test_it_resumes_and_is_traced(classes, tmp_path):
    def make(**changes):
        args = arguments(tmp_path, gradient_accumulation_steps=3, num_train_epochs=2, **changes)
        return tokenfeed.wrap(Trainer, balance=True)(bert(), args, train_dataset=classes)

    batches = tiny.check_resumes(make, tmp_path, 2)
    for step, first in (2, 3), (5, 10):
        traced = [record["example"] for record in make().records(step)]
        assert traced == [number for batch in batches[first : first + 3] for number in tiny.numbers(batch)]


def test_it_is_refused_where_it_could_do_nothing(documents, tmp_path):
    windows = documents.with_options(layout="window", max_length=8)
    rebalancing = arguments(tmp_path, train_sampling_strategy="batch_rebalance")
    with pytest.raises(tokenfeed.OptionError, match="plain windows all cost the same"):
        tokenfeed.wrap(Trainer)(llama(), rebalancing, train_dataset=windows).train()
    with pytest.raises(tokenfeed.OptionError, match="wrap's balance cannot be honoured"):
        tokenfeed.wrap(Trainer, balance=True)(
            llama(), arguments(tmp_path), train_dataset=[windows[0]]
        ).train()
