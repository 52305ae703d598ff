"""Batches equal those of the plain reference, for any data and options."""

import itertools

import numpy as np
import pytest
import reference
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from reference import counting, plain

import tokenfeed

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)
ALL_KEYS = ["input_ids", "attention_mask", "labels", "shift_labels", "example_ids"]


@pytest.fixture(scope="module")
def corpora(from_tokens):
    lengths = np.random.default_rng(0).integers
    made = [
        counting(2),
        counting(3, 0, 1, 7, 0),
        counting(*lengths(1, 20, 60), first=33_000),
        # The first id over 65,535 starts a wider shard.
        counting(*lengths(0, 30, 23), first=65_400),
        # Long rows travel as views with runs, and short ones written out.
        counting(*lengths(1, 1500, 9)),
    ]
    return [(examples, from_tokens(examples)) for examples in made]


@st.composite
def schedules(draw):
    world_size = draw(st.integers(1, 4))
    return {
        "batch_size": draw(st.integers(1, 7)),
        "shuffle": draw(st.booleans()),
        "seed": draw(st.sampled_from([0, 1, 2**64 - 1])),
        "rank": draw(st.integers(0, world_size - 1)),
        "world_size": world_size,
        "drop_last": draw(st.booleans()),
    }


def check(dataset, schedule, epoch, rows, collate):
    share = {name: schedule[name] for name in ("batch_size", "rank", "world_size", "drop_last")}
    steps = list(reference.deal(rows, **share))
    if not steps:
        with pytest.raises(tokenfeed.OptionError, match="too small for one"):
            dataset.loader(**schedule)
        return
    loader = dataset.loader(**schedule)
    loader.set_epoch(epoch)
    assert len(loader) == len(steps)
    for batch, (picked, real) in zip(loader, steps, strict=True):
        assert plain(batch) == collate(picked)
        assert loader.real_rows == real
        tensors = [value for value in batch.values() if getattr(value, "ndim", 0) == 2]
        assert all(t.dtype == torch.int64 and t.is_contiguous() for t in tensors)
        assert "example_ids" not in batch or batch["example_ids"].dtype == torch.int64
    assert loader.epoch == epoch + 1


@seeded
@given(st.data(), schedules(), st.integers(0, 2))
def test_pad(corpora, data, schedule, epoch):
    examples, path = data.draw(st.sampled_from(corpora))
    options = {
        "max_length": data.draw(st.sampled_from([None, 1, 4, 16, 1024])),
        "padding_side": data.draw(st.sampled_from([None, "left"])),
        "pad_id": data.draw(st.sampled_from([0, 3, 70_000])),
        "pad_to_multiple_of": data.draw(st.sampled_from([None, 4])),
    }
    assume(options["max_length"] != 1 or not options["pad_to_multiple_of"])
    if options["max_length"]:
        options["padding"] = data.draw(st.sampled_from([None, "max_length"]))
    dataset = tokenfeed.Dataset(path, layout="pad", keys=ALL_KEYS, drop_shorter_than=0, **options)
    rows = reference.pad_rows(examples, schedule["shuffle"], schedule["seed"], epoch)
    check(dataset, schedule, epoch, rows, lambda picked: reference.collate_pad(picked, **options))

    numbers = data.draw(st.lists(st.integers(0, len(examples) - 1), min_size=1, max_size=5))
    fetched = dataset.__getitems__(numbers)
    want = reference.collate_pad([(number, examples[number]) for number in numbers], **options)
    assert {key: [row[key].tolist() for row in fetched] for key in ALL_KEYS} == want


@seeded
@given(st.data(), schedules(), st.integers(0, 2))
def test_window(corpora, data, schedule, epoch):
    examples, path = data.draw(st.sampled_from(corpora))
    first = data.draw(st.integers(0, len(examples) - 1))
    examples = examples[first:]
    tokens = sum(map(len, examples))
    assume(tokens > 1)
    length = data.draw(st.integers(max(1, tokens // 40), tokens + 2))
    dataset = tokenfeed.Dataset(path, f"train[{first}:]", layout="window", max_length=length, pad_id=9)
    rows = reference.window_rows(examples, length, schedule["shuffle"], schedule["seed"], epoch)
    check(dataset, schedule, epoch, rows, lambda picked: reference.collate_window(picked, length, 9))
    dataset = dataset.with_options(separate_documents=True)
    examples = reference.with_places(examples)
    rows = reference.window_rows(examples, length, schedule["shuffle"], schedule["seed"], epoch)
    check(dataset, schedule, epoch, rows, lambda picked: reference.collate_separated(picked, length, 9))


@seeded
@given(st.data(), schedules())
def test_an_endless_run_crosses_epochs_with_no_tail(corpora, data, schedule):
    examples, path = data.draw(st.sampled_from(corpora))
    loader = tokenfeed.Dataset(path, keys=["example_ids"], drop_shorter_than=0).loader(
        epochs=None, **schedule
    )
    start, size = data.draw(st.integers(0, 9)), schedule["batch_size"]
    loader.seek(start)
    epochs = (
        reference.pad_rows(examples, schedule["shuffle"], schedule["seed"], n) for n in itertools.count()
    )
    order = [number for number, _ in itertools.islice(itertools.chain.from_iterable(epochs), 600)]
    for step, batch in zip(range(start, start + 8), loader, strict=False):
        assert (
            batch["example_ids"].tolist()
            == order[(step * schedule["world_size"] + schedule["rank"]) * size :][:size]
        )


def test_a_pad_id_that_is_also_eos_keeps_its_label(from_tokens):
    dataset = tokenfeed.Dataset(
        from_tokens([[5, 6, 9]]), layout="pad", max_length=5, padding="max_length", pad_id=9
    )
    assert plain(dataset[0]) == {
        "input_ids": [5, 6, 9, 9, 9],
        "attention_mask": [1, 1, 1, 0, 0],
        "labels": [-100, 6, 9, -100, -100],
        "shift_labels": [6, 9, -100, -100, -100],
    }


def test_tensors_are_the_callers_to_keep(from_tokens):
    examples = counting(*[700] * 90)
    loader = tokenfeed.Dataset(from_tokens(examples)).loader(batch_size=2)
    kept = []
    for batch in loader:
        batch["labels"].zero_()
        kept.append(batch)
    assert [row for batch in kept for row in batch["input_ids"].tolist()] == examples
    assert [row[:-1] for batch in kept for row in batch["shift_labels"].tolist()] == [e[1:] for e in examples]


def test_a_very_large_batch_arrives_with_no_setting_changed(tmp_path):
    tokens = np.random.default_rng(0).integers(0, 120_000, 64 * 32768 + 1, dtype=np.uint32)
    np.save(tmp_path / "tokens.npy", tokens)
    (batch,) = tokenfeed.Dataset(tmp_path / "tokens.npy", layout="window", max_length=32768).loader(64)
    assert np.array_equal(batch["input_ids"].flatten(), tokens[:-1])
    assert np.array_equal(batch["shift_labels"].flatten(), tokens[1:])


def test_classes_follow_their_examples(from_tokens):
    names = [f"class {number % 7}" for number in range(500)]
    dataset = tokenfeed.Dataset(from_tokens(counting(*[1] * 500, first=0), names[::-1]))
    for batch in dataset.loader(batch_size=64, shuffle=True):
        assert list(batch) == ["input_ids", "attention_mask", "labels"]
        got = [dataset.id2label[label] for label in batch["labels"].tolist()]
        assert got == [names[499 - number] for number in batch["input_ids"][:, 0].tolist()]
