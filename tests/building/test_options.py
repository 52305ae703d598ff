"""Whatever is given is used or refused."""

import re

import pytest
from tokenizers import Tokenizer, models

import tokenfeed

COMMANDS = ["build", "merge", "clean", "inspect", "show", "verify", "serve"]
COMMANDS += ["tokenizer encode", "tokenizer train", "tokenizer eval"]
LISTS = {"clean", "recipe", "keep", "split", "label-names", "unlabelled", "loss-mask", "leave-out"}
LISTS |= {"chat-variable", "show", "label", "message-names", "where", "texts"}


@pytest.mark.parametrize("command", COMMANDS)
def test_no_flag_loses_a_value(cli, command):
    flags = re.findall(r"^ +--([\w-]+)( \S+)?", cli(*command.split(), "--help").stdout, re.MULTILINE)
    lists = LISTS | {"tokenizer eval": {"tokenizer"}, "tokenizer train": {"special-tokens"}}.get(
        command, set()
    )
    assert flags
    for name, _ in flags:
        if name not in lists:
            first, second = ("1s", "2s") if name in ("drain", "url-timeout") else ("1", "0")
            done = cli(*command.split(), f"--{name}={first}", f"--{name}={second}", ok=False)
            assert "takes one value" in done.stderr, name


def test_keywords_lose_no_value(build, gpt):
    rows = [{"a": "x", "b": "y"}]
    for options, message in (
        ({"text": ["a", "b"]}, r"already has \"a\"\nhint: .*'\{a\} \{b\}'"),
        ({"text": ["a", "b"]}, "takes one value"),
        ({"text": "a", "label": ""}, "it is empty"),
        ({"text": "a", "delimiter": ";"}, "--delimiter is for files"),
    ):
        with pytest.raises(tokenfeed.Error, match=message):
            build(rows, tokenizer=gpt.path, **options)
    assert build(rows, tokenizer=gpt.path, text=["a", "a"]).ids() == [[*gpt.encode("x").ids, 256]]


@pytest.fixture
def files(tmp_path, monkeypatch, cli, gpt):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.jsonl").write_text('{"text": "a", "ids": [1, 2]}\n')
    (tmp_path / "b.csv").write_text("text;n\nb;1\n")
    (tmp_path / "c.conllu").write_text("1\tc\n")
    (tmp_path / "tokenizer.json").write_bytes(gpt.path.read_bytes())
    cli("build", "a.jsonl", "--tokens=ids", "--out=data")
    cli("build", "a.jsonl", "--tokens=ids", "--out=parts/0", "--part=0/1")


TEXT = "--tokenizer=tokenizer.json --out=out"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"build a.jsonl {TEXT} --delimiter=;", "--delimiter means nothing"),
        (f"build a.jsonl a.jsonl {TEXT} --no-header", "--header means nothing"),
        (f"build a.jsonl {TEXT} --quotes=none --part=0/2", "--quotes means nothing"),
        (f"build a.jsonl {TEXT} --seed=1", "--seed is for --split"),
        (f"build a.jsonl {TEXT} --url-rate=9", "--format urls"),
        (f"build a.jsonl {TEXT} --clean=lowercase --dedup-memory=9", "dedup and minhash"),
        (f"build a.jsonl {TEXT} --clean=stems,stopwords", "put it before stems"),
        (f"build a.jsonl {TEXT} --tokens=ids --special-tokens=parse", "is for text"),
        ("build a.jsonl --out=out --tokens=ids --leave-out=text", "does not know"),
        ("build data --out=out --dropped=dropped.jsonl", "copied as they are"),
        ("merge parts --out=out --rejects=rejects.jsonl", "built to skip none"),
        ("clean a.jsonl --clean=lowercase --keep=n", "unknown flag"),
        ("clean a.jsonl --clean=lowercase --overwrite", "no file to replace"),
        ("clean a.jsonl --clean=lowercase --unit=file", "--unit means nothing"),
        ("tokenizer encode a.jsonl --tokenizer=tokenizer.json --header", "--header means nothing"),
        ("tokenizer train a.jsonl --out=out --quotes=csv", "--quotes means nothing"),
        ("tokenizer train b.csv --out=out --frequencies --quotes=csv", "reads lines"),
        ("tokenizer eval c.conllu --tokenizer=tokenizer.json --text=lemma", "CoNLL-U"),
        ("tokenizer eval --tokenizer=tokenizer.json --show=a --text=b", "no input"),
        ("inspect data --dtype=uint16", "token files"),
        ("verify data --eos-id=0", "token files"),
        ("show data --eos-id=0", "token files"),
        ("show data --endless --epochs=2", "--endless"),
        ("serve data --dtype=uint16", "token files"),
    ],
)
def test_an_option_that_does_not_apply_is_refused(cli, files, command, message):
    assert message in cli(*command.split(), ok=False, timeout=60).stderr


def test_an_option_for_reading_needs_only_one_input_that_takes_it(cli, files):
    assert "2  100.00%" in cli("build", "a.jsonl", "b.csv", "--delimiter=;", *TEXT.split()).stdout


def test_a_piece_of_words_takes_no_role(build, tmp_path):
    tokenizer = Tokenizer(models.BPE({"!": 0, "!!": 1, "\n": 2}, [("!", "!")]))
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    options = {"tokenizer": tmp_path / "tokenizer.json", "eos_token": "\n"}
    assert build([{"text": "!!"}], **options).ids() == [[1, 2]]
    with pytest.raises(tokenfeed.Error, match='as in the token "!!"'):
        build([{"text": "!!"}], pad_token="!", **options)
