"""tokenfeed.load and `tokenfeed cache`. The Go package corpus/load tests the key, the lock and eviction."""

import gc
import json
import multiprocessing
import os
import pickle
import signal
import sys
import tarfile
import time

import datasets
import pandas as pd
import psutil
import pyarrow as pa
import pytest
from building.test_collect import site  # noqa: F401
from object_store import s3  # noqa: F401

import tokenfeed
from tokenfeed._transport import hold, private

ROWS = [{"text": f"review {number}", "stars": "ab"[number % 2]} for number in range(200)]
FORK = multiprocessing.get_context("fork")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENFEED_CACHE", str(tmp_path / "cache"))
    yield
    private.stop()  # it may have this test's cache


@pytest.fixture
def reviews(tmp_path):
    pd.DataFrame(ROWS).to_csv(tmp_path / "reviews.csv", index=False)
    return tmp_path / "reviews.csv"


@pytest.fixture
def load(bert):
    return lambda source, **options: tokenfeed.load(source, **{"tokenizer": bert.path, **options})


@pytest.fixture
def listed(cli):
    def entries():
        gc.collect()
        return [
            entry for entry in json.loads(cli("cache", "--json").stdout)["entries"] if entry["kind"] != "list"
        ]

    return entries


def batches(dataset):
    loader = dataset.loader(batch_size=16, shuffle=True)
    return [{key: tensor.tolist() for key, tensor in batch.items()} for batch in loader]


def test_it_gives_what_build_and_dataset_give(load, reviews, bert, tmp_path, listed, capsys):
    options = {"label": "stars", "split": {"test": 0.1}, "seed": 3}
    tokenfeed.build(reviews, out=tmp_path / "built", tokenizer=bert.path, quiet=True, **options)
    for rows in (
        {"max_length": 8},
        {"padding": "max_length", "max_length": 20, "pad_id": 7, "transport": "socket"},
    ):
        data = load(reviews, **options, **rows)
        assert list(data) == ["train", "test"]
        for split, dataset in data.items():
            assert batches(dataset) == batches(tokenfeed.Dataset(tmp_path / "built", split, **rows))
    assert [entry["sources"] for entry in listed()] == [[str(reviews)]]
    assert capsys.readouterr().err.count("built ") == 1
    assert len(load(reviews, split="train[:10]")) == 10
    assert len(tokenfeed.load(tmp_path / "built")["test"]) == len(data["test"])
    assert tokenfeed.load([{"text": "new", "stars": "b"}], like=data["train"])["train"][0]["labels"] == 1


def test_like_a_dataset_cuts_texts_as_that_does(load, reviews):
    train = load(reviews, label="stars", max_length=5, truncation_side="left", split="train")
    rows = [{"text": "one two three four five six"}]
    whole = tokenfeed.load(rows, like=train, max_length=32)["train"][0]["input_ids"].tolist()
    assert tokenfeed.load(rows, like=train)["train"][0]["input_ids"].tolist() == whole[:1] + whole[-4:]


def test_rows_in_memory_build_once_for_each_content(load, bert, listed):
    changed = [*ROWS[:-1], {"text": "review 19x", "stars": "b"}]
    want = batches(load(ROWS, label="stars")["train"])
    for make in iter, pd.DataFrame, pa.Table.from_pylist, datasets.Dataset.from_list:
        first, again, other = (load({"a": make(rows)}, label="stars")["a"] for rows in (ROWS, ROWS, changed))
        assert batches(first) == want != batches(other)
        assert first._path == again._path
    both = load({"train": pd.DataFrame(ROWS), "test": iter(changed[-1:])}, tokenizer=bert)
    assert (len(both["train"]), len(both["test"])) == (200, 1)


def test_a_path_may_go_on_inside_an_archive(load, reviews, tmp_path):
    for rows in 200, 20:
        pd.DataFrame(ROWS[:rows]).to_csv(reviews)
        with tarfile.open(tmp_path / "all.tar.gz", "w:gz") as archive:
            archive.add(reviews, "data/a.csv")
        assert len(load(tmp_path / "all.tar.gz/data/*.csv")["train"]) == rows


def test_files_in_a_bucket_are_known_by_their_versions(load, s3, listed):  # noqa: F811
    for text in "one", "two":
        s3.write("s3://loaded/texts/a.txt", text.encode())
        dataset = load("s3://loaded/texts/*.txt")["train"]
        assert next(dataset.records())["text"].strip() == text
        assert load("s3://loaded/texts/*.txt")["train"]._path == dataset._path
    assert listed()[0]["sources"] == ["s3://loaded/texts/*.txt"]


def test_files_on_the_hub_are_downloaded_only_to_build(load, site):  # noqa: F811
    for text, downloads in ("one", True), ("one", False), ("two", True):
        site.files, site.asked = {"data/a.txt": text.encode()}, []
        assert next(load("hf://datasets/o/n/data")["train"].records())["text"].strip() == text
        assert any("/resolve/" in path for path in site.asked) == downloads
    with pytest.raises(tokenfeed.Error, match="hf://datasets/o/n"):
        load("o/n")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_len": 8}, 'unknown option "max_len"'),
        ({"server": "a:1"}, 'unknown option "server"'),
        ({"layout": "packed"}, 'layout is "packed"'),
        ({"max_length": "8"}, "must be a whole number"),
        ({"threads": "many"}, "--threads"),
        ({"out": "folder"}, "call tokenfeed.build"),
        ({"tokenizer": "./absent.json"}, "cannot open the tokenizer"),
    ],
)
def test_a_wrong_option_is_refused_before_any_row_is_read(load, options, message):
    rows = iter(ROWS)
    with pytest.raises(tokenfeed.Error, match=message):
        load(rows, **options)
    assert next(rows) == ROWS[0]


def test_rows_that_raise_leave_nothing(load, listed):
    def rows():
        yield from ROWS
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        load(rows())
    assert listed() == []


def test_notes_come_again_with_a_cached_dataset(load, capsys):
    for _ in range(2):
        load([*ROWS, {"text": 5}, {}], on_error="skip")
        assert "bad record(s) skipped" in capsys.readouterr().err


@pytest.mark.parametrize(
    "derive",
    [
        lambda dataset: dataset.with_options(max_length=5)[:50],
        lambda dataset: dataset.where("length > 3").train_test_split(0.5)["test"],
        lambda dataset: tokenfeed.Mixture({dataset: 1}, rows=50),
        lambda dataset: pickle.loads(pickle.dumps(dataset)),
        lambda dataset: dataset.loader(batch_size=4),
        lambda dataset: iter(dataset.loader(batch_size=4)),
    ],
)
def test_whatever_reads_a_dataset_keeps_it(load, reviews, cli, listed, derive):
    reader = derive(load(reviews, label="stars")["train"])
    private.stop()
    (entry,) = listed()
    assert "is in use" in cli("cache", "clear").stdout
    assert "is in use" in cli("cache", "clear", entry["name"], ok=False).stderr
    assert len(next(iter(reader))["input_ids"]) > 0
    del reader
    assert not listed()[0]["in_use"]


def test_a_dataset_opened_by_its_folder_keeps_it(load, reviews, listed):
    load(reviews)
    (entry,) = listed()
    assert not entry["in_use"]
    copy = pickle.loads(pickle.dumps(tokenfeed.Dataset(entry["folder"])))
    assert listed()[0]["in_use"]
    del copy
    assert not listed()[0]["in_use"]


def test_mistakes_get_hints_in_pythons_terms(load, reviews):
    with pytest.raises(tokenfeed.OptionError, match="the files come first"):
        load("csv", data_files=reviews)
    with pytest.raises(tokenfeed.Error, match=r"flags are keywords: header=\.\.\., header=False$"):
        load(reviews, text="1")
    with pytest.raises(tokenfeed.Error, match=r"flags are keywords: messages=\.\.\., on_error=\.\.\.$"):
        load([{"--data": 1, "messages": [{"role": "user", "content": "Hi"}]}])


def test_another_process_keeps_it_and_a_state_outlives_it(load, reviews, cli, listed, serve):
    loader = load(reviews)["train"].loader(batch_size=16, shuffle=True)
    stream = iter(loader)
    next(stream)
    state, want = loader.state_dict(), next(stream)["input_ids"].tolist()
    worker = FORK.Process(target=time.sleep, args=(60,), daemon=True)
    worker.start()
    del loader, stream
    (entry,) = listed()
    assert entry["in_use"]
    server = serve(entry["folder"])
    worker.kill()
    worker.join()
    assert "in use" in cli("cache").stdout
    server.kill()
    server.wait()
    cli("cache", "clear")
    assert listed() == []
    resumed = load(reviews)["train"].loader(batch_size=16, shuffle=True)
    resumed.load_state_dict(state)
    assert next(iter(resumed))["input_ids"].tolist() == want


class Table:
    """Rows that are hashed at once. When they are asked for again, to be built, they may never come."""

    shape = ()

    def __init__(self, building=None):
        self.building, self.sent = building, 0

    def __arrow_c_stream__(self, requested_schema=None):
        self.sent += 1
        if self.sent == 2 and self.building:
            self.building.set()
            time.sleep(60)
        return pa.Table.from_pylist(ROWS).__arrow_c_stream__()


@pytest.mark.parametrize("victim", ["rank", "binary"])
def test_a_rank_waits_for_another_and_takes_over_if_it_is_killed(load, monkeypatch, listed, victim):
    building = FORK.Event()
    rank = FORK.Process(target=load, args=(Table(building),), daemon=True)
    rank.start()
    assert building.wait(60)
    (binary,) = psutil.Process(rank.pid).children()
    binary.suspend()
    with monkeypatch.context() as patch:
        patch.setenv("TOKENFEED_BUILD_TIMEOUT", "0.5")
        with pytest.raises(tokenfeed.Error, match=f"process {binary.pid} on .* no progress"):
            load(Table())
    binary.resume()

    class KillsAtTheFirstMessage:
        def write(self, text):
            if text.startswith("waiting for"):
                if victim == "rank" and sys.platform == "linux":
                    binary.suspend()  # it must not outlive its rank even so
                os.kill(rank.pid if victim == "rank" else binary.pid, signal.SIGKILL)

        def flush(self):
            pass

    monkeypatch.setattr("sys.stderr", KillsAtTheFirstMessage())
    assert len(load(Table())["train"]) == len(ROWS)
    rank.kill()
    assert [entry["kind"] for entry in listed()] == ["dataset"]


def test_a_cache_that_cannot_be_written_is_no_fault_of_the_options(from_tokens, tmp_path):
    folder = from_tokens([[1, 2, 3], [4, 5]])
    (tmp_path / "cache").write_text("a file")
    private.stop()
    with pytest.raises(tokenfeed.DataError, match="the cache cannot be used"):
        next(iter(tokenfeed.Dataset(folder, layout="pack", max_length=8).loader(batch_size=1)))


def test_a_dataset_in_use_is_touched_for_hosts_that_see_no_locks(tmp_path):
    ids = [{"input_ids": [7, 8]}]
    dataset = tokenfeed.load(ids, tokens="input_ids", split="train")
    (file,) = tmp_path.glob("cache/files/*.dataset/hold")

    def is_touched():
        os.utime(file, (1, 1))
        hold._touch_held()
        return file.stat().st_mtime > 1

    assert is_touched()
    del dataset
    gc.collect()
    assert not is_touched()
