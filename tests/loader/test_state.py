"""Seeking, saving and restoring."""

import itertools
import json

import pytest
from reference import counting

import tokenfeed


@pytest.fixture(scope="module")
def path(from_tokens):
    return from_tokens(counting(*[3] * 23))


@pytest.fixture
def dataset(path):
    return tokenfeed.Dataset(path, keys=["example_ids"])


def ids(batches):
    return [batch["example_ids"].tolist() for batch in batches]


@pytest.mark.parametrize("options", [{}, {"drop_last": True}, {"rank": 1, "world_size": 2}])
def test_a_run_resumes_at_every_step_and_more_than_once(dataset, options):
    def make():
        return dataset.loader(batch_size=4, shuffle=True, seed=5, **options)

    whole, states, want = make(), [], []
    for _ in range(3):
        for batch in whole:
            want += ids([batch])
            states.append(json.loads(json.dumps(whole.state_dict())))
    for step, state in enumerate(states[:-1], start=1):
        resumed, sought = make(), make()
        resumed.load_state_dict(state)
        sought.seek(step)
        assert sought.state_dict() == resumed.state_dict() == state
        got = []
        for epoch in range(resumed.epoch, 3):
            resumed.set_epoch(epoch)
            for batch in resumed:
                got += ids([batch])
                assert resumed.state_dict() == states[step + len(got) - 1]
        assert got == want[step:]


def test_a_state_restores_on_another_world_size_and_batch_size(dataset):
    (order,) = ids(dataset.loader(batch_size=23, shuffle=True))
    before = dataset.loader(batch_size=2, shuffle=True, rank=1, world_size=2)
    ids(itertools.islice(before, 2))
    ranks = [dataset.loader(batch_size=2, shuffle=True, rank=rank, world_size=3) for rank in range(3)]
    for loader in ranks:
        loader.load_state_dict(before.state_dict())
    got = [number for step in zip(*map(ids, ranks), strict=True) for batch in step for number in batch]
    assert got == order[8:] + order[:3]


def test_each_iteration_starts_afresh_and_a_finished_epoch_reshuffles(dataset):
    loader = dataset.loader(batch_size=4, shuffle=True)
    peeked = ids([next(iter(loader))])
    first, second = ids(loader), ids(loader)
    assert first[:1] == peeked
    assert first != second
    late = iter(loader)
    loader.set_epoch(0)
    assert ids(late) == first


def test_several_epochs_end_where_the_whole_run_would(dataset):
    whole = dataset.loader(batch_size=10, shuffle=True, epochs=3)
    want = ids(whole)
    assert len(want) == len(whole) == 9
    whole.seek(4, epoch=0)
    assert ids(whole) == want[4:]
    with pytest.raises(TypeError, match="no length"):
        len(dataset.loader(batch_size=1, epochs=None))


def test_a_state_brings_its_seed_unless_another_was_given(dataset):
    saved = dataset.loader(batch_size=4, shuffle=True, seed=7)
    restored = dataset.loader(batch_size=4, shuffle=True)
    restored.load_state_dict(saved.state_dict())
    assert ids(restored) == ids(saved)
    with pytest.raises(tokenfeed.StateError, match="seed was 7 and is now 8"):
        dataset.loader(batch_size=4, shuffle=True, seed=8).load_state_dict(saved.state_dict())


def test_a_state_from_elsewhere_is_refused_by_what_differs(dataset, path, from_tokens):
    state = dataset.loader(batch_size=4).state_dict()
    for other, cause in [
        (tokenfeed.Dataset(from_tokens(counting(*[3] * 23, first=2))), "the data was 23 examples"),
        (tokenfeed.Dataset(path, layout="window", max_length=2), 'layout was "pad" and is now "window"'),
        (dataset[1:], r'split was "train" and is now "train\[1:23\]"'),
    ]:
        with pytest.raises(tokenfeed.StateError, match=cause):
            other.loader(batch_size=4).load_state_dict(state)
    for broken, cause in [
        ({**state, "version": 2}, "version 2"),
        ({**state, "tokenizer": "abc"}, "the tokenizer was"),
        ({**state, "labels": "abc"}, "label names"),
        ({**state, "shuffle": True}, "shuffle was true"),
        ({**state, "position": 24}, "position is 24"),
        ({**state, "epoch": -1}, "epoch is -1"),
        ({}, "lacks its version"),
        ("text", "a state is a dict"),
    ]:
        with pytest.raises(tokenfeed.StateError, match=cause):
            dataset.loader(batch_size=4).load_state_dict(broken)


@pytest.mark.parametrize("rows", [1, 5, 4097])
@pytest.mark.parametrize("world_size", [2, 3, 4])
def test_all_ranks_take_the_same_steps(from_tokens, rows, world_size):
    dataset = tokenfeed.Dataset(from_tokens([[1, 2]] * rows), keys=["example_ids"])
    real = []
    for rank in range(world_size):
        loader = dataset.loader(batch_size=8, shuffle=True, rank=rank, world_size=world_size)
        steps = [batch["example_ids"][: loader.real_rows].tolist() for batch in loader]
        assert len(steps) == len(loader) == -(-rows // (8 * world_size))
        real += itertools.chain(*steps)
    assert sorted(real) == list(range(rows))


@pytest.mark.parametrize(
    ("last_step", "sizes"),
    [
        ("full", [[5, 5], [5, 5], [5, 5], [5, 5]]),
        ("even", [[5, 1], [5, 1], [5, 1], [5, 1]]),
        ("exact", [[5, 3], [5], [5], [5]]),
    ],
)
def test_the_last_step_is_shared_out_as_asked(dataset, last_step, sizes):
    loaders = [dataset.loader(5, rank=rank, world_size=4, last_step=last_step) for rank in range(4)]
    ranks = [[(ids([batch])[0], loader.real_rows) for batch in loader] for loader in loaders]
    assert [[len(rows) for rows, _ in batches] for batches in ranks] == sizes
    assert sorted(row for batches in ranks for rows, real in batches for row in rows[:real]) == list(
        range(23)
    )
    assert [loader.epoch for loader in loaders] == [1] * 4


@pytest.mark.parametrize(
    ("split", "want"),
    [("train[:5]", range(5)), ("train[-3:]", range(20, 23)), ("train[10%:50%]", range(2, 11)),
     ("train[-10%:]", range(20, 23)), ("train[5:99][1:3]", range(6, 8))],
)  # fmt: skip
def test_slices(path, split, want):
    assert ids(tokenfeed.Dataset(path, split=split, keys=["example_ids"]).loader(99)) == [list(want)]


def some(loader, count):
    return ids(itertools.islice(loader, count))


def phased(dataset):
    return tokenfeed.Mixture({dataset: 1}, rows=12).then({dataset: 1}, rows=12)


@pytest.mark.parametrize("accumulation", [1, 2])
@pytest.mark.parametrize("kind", ["shuffled", "endless", "phases"])
def test_a_loop_that_breaks_is_not_repeated_unasked(dataset, kind, accumulation):
    options = {"shuffle": kind == "shuffled", "epochs": None if kind == "endless" else 1}
    loader = (phased(dataset) if kind == "phases" else dataset).loader(
        2, accumulation=accumulation, **options
    )
    first, state = some(loader, 4), loader.state_dict()
    with pytest.raises(tokenfeed.StateError, match=r"(?s)would repeat its batches.*set_epoch\(1\)"):
        some(loader, 2)
    assert loader.state_dict() == state
    loader.set_epoch(0)
    assert some(loader, 4) == first


def test_no_epoch_starts_before_a_mixtures_last_phase_has_ended(dataset):
    loader = phased(dataset).loader(2)
    batches = iter(loader)
    some(batches, 4)
    for set_epoch in loader.set_epoch, loader.sampler.set_epoch:
        with pytest.raises(tokenfeed.StateError, match="first phase again"):
            set_epoch(1)
    assert len(ids(batches)) == 8
    loader.set_epoch(2)
    assert len(ids(loader)) == 12


def test_a_named_or_unshuffled_epoch_starts_again(dataset):
    plain, named = dataset.loader(2), dataset.loader(2, shuffle=True)
    assert some(plain, 3) == some(plain, 3)
    first = some(named, 3)
    for set_epoch in named.set_epoch, named.sampler.set_epoch:
        set_epoch(0)
        assert some(named, 3) == first


@pytest.mark.parametrize("epochs", [1, None])
def test_a_look_at_one_batch_does_not_undo_a_resume(dataset, epochs):
    loader, resumed = (dataset.loader(2, shuffle=True, epochs=epochs) for _ in range(2))
    batches = iter(loader)
    some(batches, 5)
    resumed.load_state_dict(loader.state_dict())
    want = some(batches, 4)
    assert some(resumed, 1) == some(resumed, 1) == want[:1]
    resumed.set_epoch(0)
    assert some(resumed, 4) == want


def test_a_look_in_mid_loop_leaves_the_loop_alone(dataset):
    loader, seen = dataset.loader(2, shuffle=True), []
    for batch in loader:
        seen.append(batch)
        if len(seen) == 3:
            loader.exclude([{"example": int(batch["example_ids"][0])}])
            state = loader.state_dict()
            next(iter(loader))
            assert loader.state_dict() == state
    assert ids(seen) == ids(dataset.loader(2, shuffle=True))
    assert loader.epoch == 1


@pytest.mark.parametrize("move", ["load_state_dict", "seek", "set_epoch"])
def test_an_iterator_does_not_go_on_from_a_place_that_was_left(dataset, move):
    loader = dataset.loader(2, epochs=None)
    batches = iter(loader)
    some(batches, 2)
    argument = {"load_state_dict": loader.state_dict(), "seek": 2, "set_epoch": 1}[move]
    some(batches, 3)
    getattr(loader, move)(argument)
    with pytest.raises(tokenfeed.StateError, match=r"call iter\(loader\) again"):
        next(batches)
    assert some(loader, 1) == [[0, 1] if move == "set_epoch" else [4, 5]]
