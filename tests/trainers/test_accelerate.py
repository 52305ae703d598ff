import itertools

import pytest
import torch
from accelerate import Accelerator, skip_first_batches
from torchdata.stateful_dataloader.stateful import Stateful
from trainers import tiny
from trainers.tiny import ROWS


def seen(batches):
    return [number for batch in batches for number in tiny.numbers(batch)]


def test_a_loader_is_a_dataloader_to_no_one_else(classes):
    loader = Accelerator(cpu=True).prepare(classes.loader(4))
    assert not isinstance(loader, torch.utils.data.DataLoader)
    assert isinstance(loader, Stateful)


def test_prepare_chooses_the_device(classes):
    accelerator = Accelerator(cpu=True)
    accelerator.state.device = torch.device("meta")
    assert next(iter(accelerator.prepare(classes.loader(4))))["input_ids"].is_meta
    assert next(iter(accelerator.prepare(classes.loader(4), device_placement=[False])))["input_ids"].is_cpu


def test_a_token_budget_needs_no_batch_size(classes):
    accelerator, gathered = Accelerator(cpu=True), []
    for batch in accelerator.prepare(classes.loader(max_tokens=32)):
        gathered += tiny.numbers(accelerator.gather_for_metrics(batch))
    assert sorted(gathered) == list(range(ROWS))


def test_accumulation_ends_with_the_epoch(classes):
    accelerator = Accelerator(cpu=True, gradient_accumulation_steps=4)
    model, loader, other = accelerator.prepare(torch.nn.Linear(1, 1), classes.loader(4), classes.loader(ROWS))
    for _ in range(2):
        synced = []
        for step, _batch in enumerate(loader):
            assert len(list(other)) == 1  # an evaluation in mid-epoch
            with accelerator.accumulate(model):
                synced += [step] * accelerator.sync_gradients
        assert synced == [3, 7, 9]
    assert not accelerator.gradient_state.in_dataloader


@pytest.mark.parametrize("skips", [False, True])
@pytest.mark.parametrize(("epochs", "steps"), [(1, 3), (2, 13), (None, 13)])
def test_load_state_continues(classes, tmp_path, skips, epochs, steps):
    accelerator = Accelerator(cpu=True)
    batches = iter(accelerator.prepare(classes.loader(4, shuffle=True, epochs=epochs)))
    list(itertools.islice(batches, steps))
    accelerator.save_state(tmp_path)
    expected = seen(itertools.islice(batches, 30))

    accelerator = Accelerator(cpu=True)
    loader = accelerator.prepare(classes.loader(4, shuffle=True, epochs=epochs))
    accelerator.load_state(tmp_path)
    assert seen(itertools.islice(skip_first_batches(loader, steps) if skips else loader, 30)) == expected


def test_skip_first_batches_is_a_seek(classes):
    accelerator = Accelerator(cpu=True)
    loader = accelerator.prepare(classes.loader(4, shuffle=True, seed=42))
    loader.set_epoch(1)
    rest, random_state = accelerator.skip_first_batches(loader, 7), torch.get_rng_state()
    assert len(rest) == 3
    assert seen(rest) + seen(loader) == tiny.order(classes, 3)[ROWS + 28 :]
    assert loader.stats()["batches"] == 13
    assert torch.equal(torch.get_rng_state(), random_state)
    assert not accelerator.gradient_state.in_dataloader
