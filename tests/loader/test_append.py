"""After an append, a state finishes its epoch on the examples that it knew."""

import itertools
import json
import re
import shutil

import numpy as np
import pytest
from reference import counting, plain

import tokenfeed

LENGTHS = np.random.default_rng(1).integers(2, 12, 90)
# The appended tokens are wider than the first ones.
PARTS = [counting(*LENGTHS[:31]), counting(*LENGTHS[31:70], first=70_000), counting(*LENGTHS[70:], first=900)]
BLOCKS = {"shuffle": "block", "block_tokens": 10, "blocks_per_group": 4}
RUNS = {
    "pad": ({}, {}),
    "in order": ({}, {"shuffle": False}),
    "slice": ({"split": "train[3:]"}, {}),
    "filter": ({"drop_shorter_than": 3}, {"drop_last": True}),
    "ranks": ({}, {"rank": 2, "world_size": 3}),
    "group_by_length": ({}, {"group_by_length": True, "drop_last": True}),
    "max_tokens": ({}, {"batch_size": None, "max_tokens": 30}),
    "window": ({"layout": "window", "max_length": 5}, {}),
    "pack": ({"layout": "pack", "max_length": 8}, {}),
    "blocks": ({}, BLOCKS),
    "packed blocks": ({"layout": "pack", "max_length": 8}, BLOCKS),
}


@pytest.fixture(scope="module")
def versions(from_tokens, tmp_path_factory):
    """A copy of one dataset as it was before and after each of two appends."""
    made = [from_tokens(PARTS[0])]
    for part in PARTS[1:]:
        copy = shutil.copytree(made[-1], tmp_path_factory.mktemp("appended") / "data")
        made.append(from_tokens(part, out=copy, append=True))
    return made


def loaders(versions, options=None, **schedule):
    schedule = {"batch_size": 4, "shuffle": True, **schedule}
    return [tokenfeed.Dataset(path, **options or {}).loader(**schedule) for path in versions]


def read(loader, steps=None):
    return [plain(batch) for batch in itertools.islice(loader, steps)]


def epoch_of(loader, epoch):
    loader.seek(0, epoch=epoch)
    return read(loader)


def move(source, target):
    target.load_state_dict(json.loads(json.dumps(source.state_dict())))


@pytest.mark.parametrize("name", RUNS)
def test_the_epoch_ends_as_it_would_have_and_the_next_takes_all(versions, name):
    options, schedule = RUNS[name]
    old, new, newest = loaders(versions, options, **schedule)
    known, later = epoch_of(old, 1), epoch_of(newest, 2)
    old.seek(1, epoch=1)
    move(old, new)
    assert len(new) == len(known)
    assert read(new, 1) == known[1:2]
    # A state saved again in that epoch keeps to the first data, also after another append.
    move(new, newest)
    assert (newest.epoch, len(newest)) == (1, len(known))
    assert read(newest) == known[2:]
    assert (newest.epoch, len(newest)) == (2, len(later))
    assert read(newest) == later
    assert len(later) > len(known)


def test_a_state_between_epochs_takes_all_at_once(versions):
    old, new, _ = loaders(versions)
    want = epoch_of(new, 1)
    read(old)
    move(old, new)
    assert read(new) == want


def test_a_later_epoch_is_the_one_kept_at_a_second_append(versions):
    old, new, newest = loaders(versions)
    want = epoch_of(new, 1)
    read(old, 2)
    move(old, new)
    read(new)
    read(new, 3)
    move(new, newest)
    assert read(newest) == want[3:]


def test_an_iteration_of_several_epochs_counts_and_seeks_past_the_short_one(versions):
    old, new, _ = loaders(versions)
    want = epoch_of(new, 0) + epoch_of(old, 1) + epoch_of(new, 2)
    old.seek(1, epoch=1)
    (whole,) = loaders(versions[1:2], epochs=3)
    move(old, whole)
    assert len(whole) == len(want)
    for step in range(len(want)):
        whole.seek(step, epoch=0)
        assert read(whole) == want[step:]


@pytest.mark.parametrize(("batch_size", "world_size"), [(4, 1), (5, 3), (50, 2)])
def test_an_endless_loader_runs_from_the_known_examples_into_all(versions, batch_size, world_size):
    def numbers(batches):
        return [number for batch in batches for number in batch["example_ids"]]

    options = {"keys": ["example_ids"]}
    old, new, _ = loaders(versions, options)
    want = numbers(epoch_of(old, 0)[2:] + [batch for epoch in range(1, 20) for batch in epoch_of(new, epoch)])
    old.seek(2, epoch=0)
    ranks = []
    for rank in range(world_size):
        (loader,) = loaders(
            versions[1:2], options, batch_size=batch_size, epochs=None, rank=rank, world_size=world_size
        )
        move(old, loader)
        ranks.append(read(loader, 12))
    assert numbers(itertools.chain(*zip(*ranks, strict=True))) == want[: 12 * batch_size * world_size]


def test_a_known_epoch_with_no_full_step_left_is_passed_over(versions):
    (old,) = loaders(versions[:1])
    (new,) = loaders(versions[1:2], batch_size=40, drop_last=True)
    want = epoch_of(new, 1)
    read(old, 1)
    move(old, new)
    assert read(new) == want


@pytest.mark.parametrize("name", ["pad", "window", "packed blocks"])
def test_a_mixture_keeps_each_source_as_it_was(versions, name):
    options, schedule = RUNS[name]

    def mixed(first, second, **others):
        weights = {
            tokenfeed.Dataset(versions[first], **options): 2,
            tokenfeed.Dataset(versions[second], **options): 1,
        }
        return tokenfeed.Mixture(weights, rows=150).loader(4, **{"shuffle": True, **schedule}, **others)

    # The two become equal, and stay apart as they were in the saved run.
    old, new, newest = mixed(0, 1), mixed(1, 1), mixed(2, 2)
    known, later = epoch_of(old, 1), epoch_of(mixed(2, 2, sources_apart=True), 2)
    old.seek(5, epoch=1)
    move(old, new)
    assert read(new, 5) == known[5:10]
    move(new, newest)
    assert read(newest) == known[10:]
    assert read(newest) == later


def test_a_mixture_says_that_its_epoch_lacks_the_new_examples(versions):
    old, new = (tokenfeed.Dataset(path, keys=["example_ids", "source_ids"]) for path in versions[:2])
    loader = tokenfeed.Mixture({old: 1}, rows=20).loader(4)
    read(loader, 2)
    grown = tokenfeed.Mixture({new: 1}, rows=20)
    resumed = grown.then({new.with_options(split="train[31:]"): 1}, rows=39).loader(4)
    with pytest.warns(UserWarning, match=r'(?s)grown from 31 to 70 examples.*split="train\[31:\]"'):
        resumed.load_state_dict(loader.state_dict())
    drawn = [number for batch in read(resumed) for number in batch["example_ids"]]
    assert max(drawn[:12]) < 31
    assert sorted(drawn[12:]) == list(range(31, 70))


def test_labels_may_be_added_but_not_changed(from_tokens):
    examples, labels = counting(*[2] * 12), list("bdbdbdbd") + list("adca")
    path = from_tokens(examples[:8], labels[:8])
    old = tokenfeed.Dataset(path).loader(2, shuffle=True)
    want = epoch_of(old, 0)
    old.seek(1, epoch=0)
    state = old.state_dict()
    from_tokens(examples[8:], labels[8:], out=path, append=True)
    new = tokenfeed.Dataset(path).loader(2, shuffle=True)
    new.load_state_dict(state)
    assert read(new) == want[1:]
    assert {label for batch in read(new) for label in batch["labels"]} == {0, 1, 2, 3}
    with pytest.raises(tokenfeed.StateError, match="label names"):
        tokenfeed.Dataset(from_tokens(examples, labels)).loader(2, shuffle=True).load_state_dict(state)


def test_labels_may_be_added_twice_within_one_epoch(from_tokens):
    path = from_tokens(counting(*[2] * 8), list("bdbdbdbd"))
    loader = tokenfeed.Dataset(path).loader(2, shuffle=True)
    want = epoch_of(loader, 0)
    loader.seek(1, epoch=0)
    for first, label in [(100, "a"), (200, "c")]:
        state = loader.state_dict()
        from_tokens(counting(2, first=first), [label], out=path, append=True)
        loader = tokenfeed.Dataset(path).loader(2, shuffle=True)
        loader.load_state_dict(state)
    assert read(loader) == want[1:]


@pytest.mark.parametrize("name", ["slice", "max_tokens", "window", "packed blocks"])
def test_an_open_dataset_keeps_its_rows(from_tokens, name):
    options, schedule = RUNS[name]
    path = from_tokens(PARTS[0])
    dataset = tokenfeed.Dataset(path, **options, vocab_size=1000)
    loader = dataset.loader(**{"batch_size": 4, "shuffle": True, **schedule})
    mixed = tokenfeed.Mixture({dataset: 1, dataset.with_options(split="train[:9]"): 1}, rows=20).loader(
        4, shuffle=True
    )

    def seen():
        return epoch_of(loader, 1), loader.state_dict(), epoch_of(mixed, 1), plain(dataset[-1])

    want = seen()
    for part in PARTS[1:]:
        from_tokens(part, out=path, append=True)
        assert len(tokenfeed.Dataset(path, **options)) > len(dataset)
        assert seen() == want
    from_tokens(counting(*LENGTHS[:31], first=2), out=path, overwrite=True)
    from_tokens(PARTS[2], out=path, append=True)
    with pytest.raises(tokenfeed.DataError, match="other data"):
        seen()


def test_an_open_dataset_keeps_its_labels_on_a_server_that_never_saw_them(from_tokens, serve):
    path = from_tokens(counting(2, 2, 2), [["a"], ["a", "b"], ["b"]])
    first = serve(f"data={path}")
    loader = tokenfeed.Dataset("data", server=first.address).loader(2)
    want = read(loader)
    first.kill()
    first.wait()
    from_tokens(counting(2, first=50), [["c", "a"]], out=path, append=True)
    serve(f"data={path}", listen=first.address)
    assert read(loader) == want
    assert len(want[0]["labels"][0]) == 2


@pytest.mark.parametrize(
    ("split", "fixed"),
    [("train[:90%]", "train[0:27]"), ("train[-5:]", "train[26:]"), ("train[10%:]", "train[3:]")],
)
@pytest.mark.parametrize("steps", [0, 1])
def test_a_slice_that_an_append_moves_is_refused_until_its_bounds_are_fixed(versions, split, fixed, steps):
    old, moved = loaders(versions[:2], {"split": split})
    want = epoch_of(old, 1)
    old.seek(steps, epoch=1)
    with pytest.raises(tokenfeed.StateError, match=re.escape(f'split="{fixed}"')):
        move(old, moved)
    (kept,) = loaders(versions[1:2], {"split": fixed})
    move(old, kept)
    assert not steps or read(kept) == want[1:]


def test_other_options_do_not_move_a_slice_after_an_append(from_tokens):
    path = from_tokens(PARTS[0])
    train = tokenfeed.Dataset(path, split="train[:90%]")
    from_tokens(PARTS[1], out=path, append=True)
    assert len(train.with_options(keys=["input_ids"])) == len(train) == 27


def test_any_other_change_is_refused(versions, from_tokens):
    old, new, _ = loaders(versions)
    read(old, 1)
    read(new, 1)
    other = from_tokens(counting(*LENGTHS[:31], first=2))
    from_tokens(PARTS[1], out=other, append=True)
    for source, path, options, cause in [
        (old, other, {}, "the data was 31 examples"),
        (new, versions[0], {}, "the data was 70 examples"),
        (old, versions[1], {"split": "train[1:]"}, "the slice that was 0 to 31 is now 1 to 70"),
        (old, versions[1], {"drop_longer_than": 9}, "drop_longer_than was not set"),
    ]:
        with pytest.raises(tokenfeed.StateError, match=cause):
            move(source, *loaders([path], options))
