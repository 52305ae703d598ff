"""Each fault gives an error that names its cause, and the server lives on."""

import itertools
import json
import os

import pytest
from reference import counting

import tokenfeed


@pytest.fixture(scope="module")
def path(from_tokens):
    return from_tokens(counting(3, 4, 5))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"max_len": 8}, 'unknown option "max_len"'),
        ({"MAX_LENGTH": 8}, 'unknown option "MAX_LENGTH"'),
        ({"balance": True}, r'unknown option "balance"\nhint: give it to loader\(\)'),
        ({"balanced": True}, "call dataset.balanced"),
        ({"max_length": 8}, "need a layout"),
        ({"max_length": "8", "layout": "pad"}, "max_length must be a whole number"),
        ({"max_length": 0, "layout": "pad"}, "max_length is 0"),
        ({"max_length": 2**40, "layout": "window"}, "must be from 1 to"),
        ({"max_length": object()}, "cannot use"),
        ({"layout": "windows"}, 'layout is "windows"'),
        ({"layout": "window"}, "needs a max_length"),
        ({"layout": "window", "max_length": 4, "padding_side": "left"}, "padding_side"),
        ({"layout": "window", "max_length": 4, "keys": ["attention_mask"]}, 'no key "attention_mask"'),
        ({"layout": "pad", "max_length": 6, "pad_to_multiple_of": 4}, "not a multiple"),
        ({"padding": "max_length"}, "needs a max_length"),
        ({"keys": []}, "keys is empty"),
        ({"pad_id": -1}, "pad_id is -1"),
        ({"vocab_size": 12}, "the id 12"),
        ({"split": "test"}, 'no split "test"'),
        ({"split": "train[2:1]"}, "is empty"),
        ({"split": "train[::2]"}, "not a slice"),
        ({"transport": "pigeon"}, "pigeon"),
    ],
)
def test_bad_dataset_options(path, options, cause):
    with pytest.raises(tokenfeed.OptionError, match=cause):
        tokenfeed.Dataset(path, **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "batch_size"),
        ({"batch_size": 0}, "batch_size is 0"),
        ({"batch_size": 2**40}, "must be from 1 to"),
        ({"batch_size": 2, "shufle": True}, 'unknown option "shufle"'),
        ({"batch_size": 2, "separate_documents": True}, "hint: give it to the Dataset"),
        ({"batch_size": 2, "shuffle": "yes"}, "true, false or"),
        ({"batch_size": 2, "rank": 2, "world_size": 2}, "rank is 2"),
        ({"batch_size": 2, "world_size": 2}, "go together"),
        ({"batch_size": 2, "seed": -1}, "seed must be"),
        ({"batch_size": 4, "drop_last": True}, "too small for one step"),
    ],
)
def test_bad_loader_options(path, options, cause):
    with pytest.raises(tokenfeed.OptionError, match=cause):
        tokenfeed.Dataset(path).loader(**options)


def test_requests_that_the_data_cannot_meet(path, from_tokens, tmp_path):
    long_rows = tokenfeed.Dataset(path, layout="window", max_length=2**20)
    with pytest.raises(tokenfeed.OptionError, match="too small for one row: it has 12 tokens"):
        long_rows.loader(1, shuffle=True)
    with pytest.raises(tokenfeed.OptionError, match="over the limit"):
        long_rows.loader(4096)
    with pytest.raises(tokenfeed.OptionError, match="over the limit"):
        long_rows.__getitems__([0] * 4096)
    with pytest.raises(tokenfeed.OptionError, match="too small for one row"):
        tokenfeed.Dataset(from_tokens([[1]]), layout="window", max_length=2)
    with pytest.raises(tokenfeed.OptionError, match="would lose their labels"):
        tokenfeed.Dataset(from_tokens([[1, 2], [3]], ["a", "b"]), layout="window", max_length=2)
    with pytest.raises(IndexError, match="no row 3 among 3"):
        tokenfeed.Dataset(path)[3]
    with pytest.raises(tokenfeed.DataError, match="no dataset or token file"):
        tokenfeed.Dataset(tmp_path / "absent")
    with pytest.raises(tokenfeed.DataError, match="is not a dataset"):
        tokenfeed.Dataset(tmp_path)
    assert tokenfeed.Dataset(path)[-1]["input_ids"].tolist() == [8, 9, 10, 11, 12]


def flip(shard):
    with shard.open("r+b") as file:
        file.seek(30_000)
        byte = file.read(1)[0]
        file.seek(30_000)
        file.write(bytes([byte ^ 1]))


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (flip, "fails its checksum"),
        (lambda shard: os.truncate(shard, 5000), "has 5000 bytes"),
        (os.remove, "missing"),
    ],
)
def test_damage_under_a_running_loop(from_tokens, path, cli, harm, cause):
    examples = counting(*[600] * 50)
    damaged = from_tokens(examples)
    (shard,) = damaged.rglob("*.shard")
    bystander = iter(tokenfeed.Dataset(path).loader(1, epochs=None))
    batches = iter(tokenfeed.Dataset(damaged).loader(50, epochs=None))
    next(bystander), next(batches)
    harm(shard)

    def train():
        for batch in itertools.islice(batches, 5000):
            assert batch["input_ids"].tolist() == examples

    with pytest.raises(tokenfeed.DataError, match=f"{shard.name}.*{cause}"):
        train()
    assert sum(len(batch["labels"][0]) for batch in itertools.islice(bystander, 3000)) == 12_000
    assert shard.name in cli("verify", damaged, ok=False).stderr


def test_a_rebuilt_dataset_gives_old_batches_or_an_error(from_tokens):
    old = counting(*[600] * 50)
    path = from_tokens(old)
    dataset = tokenfeed.Dataset(path)
    batches = iter(dataset.loader(50, epochs=None))
    next(batches)
    from_tokens(counting(*[600] * 50, first=2), out=path, overwrite=True)

    def train():
        for batch in itertools.islice(batches, 5000):
            assert batch["input_ids"].tolist() == old

    with pytest.raises(tokenfeed.DataError, match="rebuilt"):
        train()
    assert tokenfeed.Dataset(path)[0]["input_ids"][0] == 2
    for use in (lambda: dataset[0], lambda: dataset[:5], lambda: list(dataset.loader(1))):
        with pytest.raises(tokenfeed.DataError, match="rebuilt"):
            use()


def test_inspect_and_verify(from_tokens, cli):
    path = from_tokens(counting(2, 3), ["b\x1b[31m", "a"])
    summary = json.loads(cli("inspect", path, "--json").stdout)
    assert (summary["splits"]["train"]["examples"], summary["splits"]["train"]["tokens"]) == (2, 5)
    assert (summary["labels"], summary["tokenizer"]) == (["a", "b\x1b[31m"], None)
    text = cli("inspect", path).stdout
    assert "2 examples, 5 tokens" in text
    assert "\x1b" not in text
    assert "is sound" in cli("verify", path).stdout
    assert "unknown flag: --jason" in cli("inspect", path, "--jason", ok=False).stderr
