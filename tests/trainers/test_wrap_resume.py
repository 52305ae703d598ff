import pytest
import torch
from trainers import tiny
from trainers.tiny import ROWS, arguments, bert
from transformers import Trainer, TrainerCallback

import tokenfeed
from tokenfeed import StateError


def make(dataset, folder, follow_rows=False, **changes):
    args = arguments(folder, **{"save_strategy": "steps", "save_steps": 1, "num_train_epochs": 2} | changes)
    return tokenfeed.wrap(Trainer, follow_rows=follow_rows)(
        bert(), args, train_dataset=dataset, eval_dataset=dataset
    )


def rates(trainer):
    return [log["learning_rate"] for log in trainer.state.log_history if "learning_rate" in log]


@pytest.fixture(scope="module")
def first(data, tmp_path_factory):
    """A run with a checkpoint for each step, and the examples that it saw."""
    folder = tmp_path_factory.mktemp("first")
    return folder, tiny.train(make(tokenfeed.Dataset(data / "classes"), folder, logging_steps=1))


@pytest.mark.parametrize(
    "changes",
    [
        {"gradient_accumulation_steps": 3, "num_train_epochs": 3},
        {"per_device_train_batch_size": 8, "max_steps": 9, "dataloader_drop_last": True},
        {
            "per_device_train_batch_size": 16,
            "eval_strategy": "epoch",
            "restore_callback_states_from_checkpoint": True,
        },
    ],
)
def test_resuming_at_any_step_ends_on_the_same_weights(classes, tmp_path, changes):
    whole = make(classes, tmp_path / "whole", **changes)
    seen = tiny.train(whole)
    for step in range(1, whole.state.global_step):
        resumed = make(classes, tmp_path / "resumed", save_strategy="no", **changes)
        rest = tiny.train(resumed, tmp_path / f"whole/checkpoint-{step}")
        assert rest == seen[-len(rest) :]
        assert torch.equal(tiny.weights(resumed.model), tiny.weights(whole.model)), step


def test_resuming_twice_in_one_epoch(classes, first, tmp_path):
    folder, seen = first
    tiny.train(make(classes, tmp_path), folder / "checkpoint-12")
    third = make(classes, tmp_path, save_strategy="no")
    assert tiny.train(third, tmp_path / "checkpoint-15") == seen[ROWS + 20 :]


def test_resuming_fetches_nothing_that_it_skips(classes, tmp_path):
    make(classes, tmp_path, max_steps=7, save_steps=7).train()
    resumed = make(classes, tmp_path, max_steps=9)
    resumed.train(resume_from_checkpoint=True)
    assert resumed.callback_handler.train_dataloader.stats()["batches"] == 2


def test_a_checkpoint_in_mid_step_repeats_that_step(classes, tmp_path):
    class Signal(TrainerCallback):
        def on_pre_optimizer_step(self, args, state, control, **others):
            if state.global_step == 3:
                trainer._save_checkpoint(trainer.model, trial=None)  # as enable_jit_checkpoint does

    trainer = make(classes, tmp_path, save_strategy="no")
    trainer.add_callback(Signal())
    seen = tiny.train(trainer)
    assert tiny.train(make(classes, tmp_path, save_strategy="no"), tmp_path / "checkpoint-3") == seen[12:]


def test_an_epoch_that_a_callback_ended_stays_ended(classes, tmp_path):
    class Short(TrainerCallback):
        def on_step_end(self, args, state, control, **others):
            control.should_epoch_stop = state.global_step == 3

    trainer = make(classes, tmp_path, save_strategy="epoch")
    trainer.add_callback(Short())
    seen = tiny.train(trainer)
    assert tiny.train(make(classes, tmp_path, save_strategy="no"), tmp_path / "checkpoint-3") == seen[12:]


@pytest.mark.parametrize("drop_last", [False, True])
def test_the_same_global_batch_continues_with_the_same_rows(classes, tmp_path, drop_last):
    shared = {"dataloader_drop_last": drop_last, "num_train_epochs": 3}
    make(classes, tmp_path, per_device_train_batch_size=8, save_steps=7, **shared).train()
    resumed = make(classes, tmp_path, gradient_accumulation_steps=2, save_strategy="no", **shared)
    order = tiny.order(classes, 3)
    end, done = (36, 24) if drop_last else (ROWS, 16)
    assert tiny.train(resumed, tmp_path / "checkpoint-7") == order[ROWS:][done:end] + order[2 * ROWS :][:end]
    assert resumed.state.global_step == resumed.state.max_steps


def test_changes_are_refused(classes, tmp_path):
    make(classes, tmp_path, max_steps=2).train()
    for dataset, changes, message in [
        (
            classes,
            {"per_device_train_batch_size": 2},
            "took 4 rows.* takes 2\nhint: set gradient_accumulation_steps=2",
        ),
        (classes, {"per_device_train_batch_size": 3}, "gradient_accumulation_steps 4 again"),
        (classes, {"data_seed": 1}, "seed was 42 and is now 1"),
        (classes.with_options(max_length=4), {}, "max_length was not set"),
        (classes[1:], {}, "the data was"),
    ]:
        with pytest.raises(StateError, match=message):
            make(dataset, tmp_path, **changes).train(resume_from_checkpoint=True)


def test_a_stock_checkpoint_needs_ignore_data_skip(classes, tmp_path):
    Trainer(bert(), arguments(tmp_path, save_strategy="steps", max_steps=12), train_dataset=classes).train()
    with pytest.raises(StateError, match="saved without wrap"):
        make(classes, tmp_path).train(resume_from_checkpoint=True)
    seen = tiny.train(make(classes, tmp_path, ignore_data_skip=True), tmp_path / "checkpoint-12")
    assert seen == tiny.order(classes, 2)[ROWS:][:32]


@pytest.mark.parametrize(("batch_size", "accumulation"), [(7, 1), (3, 3), (16, 1), (3, 1)])
def test_the_schedule_follows_rows(classes, first, tmp_path, batch_size, accumulation):
    folder, seen = first
    changes = {"per_device_train_batch_size": batch_size, "gradient_accumulation_steps": accumulation}
    fresh = make(classes, tmp_path / "fresh", save_strategy="no", logging_steps=1, **changes)
    fresh.train()
    for step in (1, 9, 10, 13):
        saving = "steps" if step == 13 else "no"
        resumed = make(classes, tmp_path, follow_rows=True, save_strategy=saving, **changes)
        rest = seen[step // 10 * ROWS + step % 10 * 4 :]
        assert tiny.train(resumed, folder / f"checkpoint-{step}") == rest
        assert resumed.state.global_step == resumed.state.max_steps
        later_rates = rates(resumed)[step:]
        assert later_rates == pytest.approx(rates(fresh)[-len(later_rates) :])

    # Its own checkpoints continue as any other does.
    again = make(classes, tmp_path / "again", save_strategy="no", **changes)
    again.train(resume_from_checkpoint=str(tmp_path / "checkpoint-14"))
    assert torch.equal(tiny.weights(again.model), tiny.weights(resumed.model))
