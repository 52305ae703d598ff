import re

import pytest
from frameworks import corpus, ranks

import tokenfeed

PAGE = ranks.ROOT / "docs/reference/frameworks.md"


@pytest.fixture(scope="session")
def folder(from_tokens):
    return from_tokens(corpus.documents(120, seed=1))


@pytest.fixture(scope="session")
def other_folder(from_tokens):
    return from_tokens(corpus.documents(120, seed=2))


@pytest.fixture(scope="session")
def open_data(folder):
    def open_as(layout, path=folder, **options):
        return tokenfeed.Dataset(path, **{"max_length": corpus.LENGTH, **corpus.LAYOUTS[layout], **options})

    return open_as


@pytest.fixture(scope="session")
def mixture(open_data, other_folder):
    """Of a dataset and a view. Its epoch of 21 rows ends inside a step."""
    view = open_data("pack", other_folder).where("length > 5")
    return tokenfeed.Mixture({open_data("pack"): 2, view: 1}, rows=21)


@pytest.fixture(scope="session")
def texts(made, tmp_path_factory):
    """A folder that was built with the tokenizer made/byte_level."""
    out = tmp_path_factory.mktemp("texts") / "data"
    tokenfeed.build(made / "pages.jsonl", out=out, tokenizer=made / "byte_level", quiet=True)
    return out


@pytest.fixture(scope="session")
def chats(tmp_path_factory):
    """Only the ids from 500 on have labels. Each example starts with the pad id."""
    rows = []
    for number in range(40):
        prompt, reply = [corpus.PAD] + [3 + number] * (1 + number % 7), [500 + number] * (1 + number % 5)
        rows.append({"input_ids": prompt + reply, "labels": [-100] * len(prompt) + reply})
    out = tmp_path_factory.mktemp("chats") / "data"
    tokenfeed.build(rows, out=out, tokens="input_ids")
    return out


@pytest.fixture
def follow_manual(from_tokens, tmp_path, monkeypatch):
    """Runs the page's first snippet and then a framework's, given some names. Returns all names."""

    def follow(framework, **names):
        monkeypatch.chdir(tmp_path)
        from_tokens(corpus.documents(40_000, seed=3), out=tmp_path / "web")
        first, *others = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.S)
        (own,) = (code for code in others if f"tokenfeed.{framework} " in code)
        exec(first + own, names := names | {"tokenfeed": tokenfeed})
        return names

    return follow
