"""Changes the installed libraries as a new release might, and expects an error."""

import inspect
import types

import accelerate
import pytest
import transformers
import trl
from trainers import tiny
from transformers import Trainer

import tokenfeed
from tokenfeed import OptionError
from tokenfeed._trainers import accelerate as accelerate_support
from tokenfeed._trainers.transformers import hooks

HOOKS = [
    *((Trainer, name) for name in ["_inner_training_loop", "_init_training_state", "_run_epoch"]),
    *((Trainer, name) for name in ["_get_dataloader", "_prepare_inputs", "_finalize_training"]),
    *((Trainer, name) for name in ["_save_checkpoint", "_load_callback_state", "get_batch_samples"]),
    *((Trainer, name) for name in ["_load_optimizer_and_scheduler", "set_initial_training_values"]),
    *((Trainer, name) for name in ["evaluation_loop", "prediction_step", "training_step"]),
    (trl.SFTTrainer, "_prepare_dataset"),
    (trl.DPOTrainer, "_precompute_ref_logps"),
]


def renamed(code, name):
    def swap(items):
        inner = (renamed(item, name) if isinstance(item, types.CodeType) else item for item in items)
        return tuple(f"{name}_v2" if isinstance(item, str) and item == name else item for item in inner)

    parts = ("co_names", "co_consts", "co_varnames")
    return code.replace(**{part: swap(getattr(code, part)) for part in parts})


def rename(monkeypatch, owner, name, keeps_old=False):
    """Renames a method, attribute or argument throughout a class or module, which then works as before."""
    for kind in getattr(owner, "__mro__", [owner]):
        for member in vars(kind).values():
            function = member.fget if isinstance(member, property) else member
            if inspect.isfunction(function):
                function = inspect.unwrap(function)
                monkeypatch.setattr(function, "__code__", renamed(function.__code__, name))
        if name in vars(kind):
            monkeypatch.setattr(kind, f"{name}_v2", vars(kind)[name], raising=False)
            if not keeps_old:
                monkeypatch.delattr(kind, name)


@pytest.mark.parametrize(("keeps_old", "fault"), [(False, "has no"), (True, "never calls")])
@pytest.mark.parametrize(("trainer", "name"), HOOKS)
def test_a_hook_that_is_renamed_or_no_longer_called_is_an_error(monkeypatch, trainer, name, keeps_old, fault):
    rename(monkeypatch, trainer, name, keeps_old)
    with pytest.raises(OptionError, match=rf"transformers \d.*{fault} {name}\b.*\nhint: upgrade tokenfeed"):
        tokenfeed.wrap(trainer)


def test_the_renamed_trainer_still_trains_without_wrap(classes, tmp_path, monkeypatch):
    rename(monkeypatch, Trainer, "_get_dataloader", keeps_old=True)
    assert len(tiny.train(Trainer(tiny.bert(), tiny.arguments(tmp_path), train_dataset=classes))) == tiny.ROWS


@pytest.mark.parametrize(
    ("owner", "name", "fault"),
    [
        (Trainer, "_prepare_input", "has no"),
        (Trainer, "is_fsdp_enabled", "has no"),
        (Trainer, "label_smoother", "has no"),
        (Trainer, "gather_function", "never reads"),
        (Trainer, "current_gradient_accumulation_steps", "never reads"),
        (Trainer, "_tr_loss", "has no"),
        (Trainer, "is_training", "_get_dataloader takes no"),
        (Trainer, "resume_from_checkpoint", "_inner_training_loop takes no"),
        (accelerate.Accelerator, "_is_accelerate_prepared", "has no"),
        (accelerate.Accelerator, "device_placement", "has no"),
        (accelerate.state.GradientState, "_add_dataloader", "has no"),
        (accelerate.state.GradientState, "remainder", "has no"),
        (accelerate.state.AcceleratorState, "deepspeed_plugins", "has no"),
        (accelerate.checkpointing, "use_stateful_dataloader", "has no"),
    ],
)
def test_a_renamed_attribute_or_argument_is_an_error(monkeypatch, owner, name, fault):
    rename(monkeypatch, owner, name)
    with pytest.raises(OptionError, match=rf"{fault} {name}\b"):
        tokenfeed.wrap(Trainer)


def test_an_accelerate_that_would_lose_a_loaders_place_is_refused(monkeypatch):
    monkeypatch.setattr(accelerate, "__version__", "0.33.0")
    with pytest.raises(OptionError, match=r'pip install "accelerate>=0.34"'):
        accelerate_support.check_hooks()


def test_a_new_override_needs_no_list():
    ours = {"__module__": "tokenfeed._trainers.transformers.resuming", "_never_there": lambda self: None}
    with pytest.raises(OptionError, match="Trainer has no _never_there"):
        hooks.check(type("Newer", (tokenfeed.wrap(Trainer),), ours))


def test_a_method_that_another_package_has_patched_is_followed(monkeypatch):
    train = Trainer.train
    monkeypatch.setattr(Trainer, "train", lambda *args, **options: train(*args, **options))
    assert issubclass(tokenfeed.wrap(Trainer), Trainer)


@pytest.mark.parametrize("name", ["GRPOTrainer", "RLOOTrainer"])
def test_trainers_that_we_cannot_feed_are_refused(name):
    for trainer in (getattr(trl, name), type("Own", (getattr(trl, name),), {})):
        with pytest.raises(OptionError, match=rf"cannot feed TRL's {name}.*\nhint: .*SFTTrainer, DPO"):
            tokenfeed.wrap(trainer)


@pytest.mark.parametrize(
    ("library", "release", "needed"),
    [(transformers, "5.2.0", "5.3"), (accelerate, "1.2.1", "1.3"), (trl, "0.29.1", "1.0")],
)
def test_a_release_that_is_too_old_is_refused(monkeypatch, library, release, needed):
    name = library.__name__
    monkeypatch.setattr(f"{name}.__version__", release)
    with pytest.raises(OptionError, match=f'this is {release}\nhint: pip install "{name}>={needed}"'):
        tokenfeed.wrap(trl.SFTTrainer)
