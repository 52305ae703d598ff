import pickle

import pytest
from lightning.pytorch.callbacks import ModelCheckpoint
from trainers import recorder, tiny
from trainers.tiny import ROWS


def test_fit_validate_and_predict(classes):
    model, trainer = recorder.Recorder(), recorder.trainer(max_epochs=2, num_sanity_val_steps=1)
    held_out = classes.loader(5)
    trainer.fit(model, classes.loader(8, shuffle=True, seed=42), held_out)
    trainer.validate(model, held_out, verbose=False)
    assert model.trained == tiny.order(classes, 2)
    assert model.validated == [*range(5), *list(range(ROWS)) * 3]
    assert [number for batch in trainer.predict(model, held_out) for number in batch] == list(range(ROWS))


@pytest.mark.parametrize(
    ("epochs", "running", "saving"),
    [
        (1, {"max_epochs": 3}, {"every_n_train_steps": 1}),
        (1, {"max_epochs": 3}, {"save_on_train_epoch_end": True}),
        (1, {"max_epochs": 3}, {"save_on_train_epoch_end": False}),
        (1, {"max_epochs": 2, "val_check_interval": 2}, {"save_on_train_epoch_end": False}),
        (1, {"max_epochs": 2, "accumulate_grad_batches": 2}, {"every_n_train_steps": 1}),
        (2, {"max_epochs": 2}, {"every_n_train_steps": 3}),
        (None, {"max_steps": 12}, {"every_n_train_steps": 1}),
        (None, {"max_epochs": 3, "limit_train_batches": 3}, {"every_n_train_steps": 1}),
        (None, {"max_epochs": 4, "limit_train_batches": 3}, {"save_on_train_epoch_end": True}),
        (None, {"max_epochs": 4, "limit_train_batches": 3}, {"save_on_train_epoch_end": False}),
    ],
)
def test_any_checkpoint_resumes_with_the_rest_of_the_run(classes, tmp_path, epochs, running, saving):
    def fit(saver=None, checkpoint=None):
        model, loader = recorder.Recorder(), classes.loader(8, shuffle=True, seed=42, epochs=epochs)
        model.on_save_checkpoint = lambda saved: counts.update({saved["global_step"]: len(model.trained)})
        recorder.trainer(saver, **running).fit(model, loader, classes.loader(20), ckpt_path=checkpoint)
        return model.trained

    counts = {}
    whole = fit(ModelCheckpoint(tmp_path, "{step}", save_top_k=-1, **saving))
    assert whole == tiny.order(classes, 4)[: len(whole)]
    assert len(counts) > 2
    for step, count in counts.items():
        if count < len(whole):
            assert fit(checkpoint=tmp_path / f"step={step}.ckpt") == whole[count:], step


def test_an_exclusion_outlasts_a_checkpoint_at_an_epochs_end(classes, tmp_path):
    loader, model = classes.loader(8), recorder.Recorder()
    loader.exclude([{"example": 3}])
    saver = ModelCheckpoint(tmp_path, save_on_train_epoch_end=True)
    recorder.trainer(saver, max_epochs=1).fit(recorder.Recorder(), loader)
    recorder.trainer(max_epochs=2).fit(model, classes.loader(8), ckpt_path=saver.best_model_path)
    assert len(model.trained) == ROWS
    assert 3 not in model.trained


def test_after_an_append_the_epoch_ends_early_and_later_ones_are_whole(classes, grown, tmp_path):
    def fit(dataset, saver=None, checkpoint=None):
        model, loader = recorder.Recorder(), dataset.loader(8, shuffle=True, seed=42)
        recorder.trainer(saver, max_epochs=3).fit(model, loader, classes.loader(20), ckpt_path=checkpoint)
        return model

    first = fit(classes, ModelCheckpoint(tmp_path, "{step}", save_top_k=-1, every_n_train_steps=2))
    resumed = fit(grown, checkpoint=tmp_path / "step=2.ckpt")
    assert resumed.trained == first.trained[16:ROWS] + tiny.order(grown, 3)[len(grown) :]
    assert len(resumed.validated) == 2 * ROWS


def test_a_loader_pickles_for_spawned_ranks(classes):
    loader = classes.loader(8)
    loader.seek(2)
    assert tiny.numbers(next(iter(pickle.loads(pickle.dumps(loader))))) == list(range(16, 24))
