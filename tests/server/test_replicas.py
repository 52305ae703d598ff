"""Ranks spread over replicas, and move between them with the same batches."""

import itertools
import json
import os
import pickle
import signal

import numpy as np
import psutil
import pytest
import torch.utils.data
from reference import counting

import tokenfeed
from tokenfeed._transport import retries

WINDOWS = {"layout": "window", "max_length": 500, "keys": ["input_ids"]}
# Far more than the buffers between server and loop can hold.
STEPS = 1500


@pytest.fixture(scope="module")
def path(from_tokens):
    return from_tokens(counting(*[2000] * 30))


def addresses(*servers):
    return [server.address for server in servers]


def end(server):
    server.kill()
    server.wait()


def hashes(dataset, **options):
    loader = dataset.loader(32, shuffle=True, epochs=None, **options)
    return (hash(batch["input_ids"].numpy().tobytes()) for batch in itertools.islice(loader, STEPS))


@pytest.fixture(scope="module")
def want(path):
    return list(hashes(tokenfeed.Dataset(path, **WINDOWS)))


@pytest.fixture
def copies(tmp_path):
    """The same token file in two folders, with other times."""
    paths = [tmp_path / folder / "data" for folder in "ab"]
    for age, path in enumerate(paths):
        path.parent.mkdir()
        np.arange(1_000_000).astype(np.uint16).tofile(path)
        os.utime(path, (age, age))
    return paths


def change_between_samples(path):
    with path.open("r+b") as file:
        file.seek(10_000)
        file.write(b"\1\1")


def test_ranks_spread_over_the_replicas_and_then_over_those_left(path, monitored):
    servers = [monitored(path) for _ in range(3)]
    dataset = tokenfeed.Dataset("data", server=",".join(addresses(*servers)), **WINDOWS)

    def streams_after_an_epoch():
        for rank in range(6):
            assert len(list(dataset.loader(4, rank=rank, world_size=6))) == 5
        return [server.metric("tokenfeed_batches_total") / 5 for server in servers]

    assert streams_after_an_epoch() == [2, 2, 2]
    end(servers.pop(0))
    assert streams_after_an_epoch() == [5, 5]


@pytest.mark.parametrize(
    ("stop", "transport"),
    [
        (signal.SIGKILL, "auto"),
        (signal.SIGKILL, "socket"),
        (signal.SIGTERM, "auto"),
        (signal.SIGSTOP, "auto"),
    ],
)
def test_a_stream_moves_on_in_mid_epoch(path, serve, want, stop, transport, caplog):
    a, b = serve(path, "--drain=0"), serve(path)
    dataset = tokenfeed.Dataset(
        "data", server=addresses(a, b), retry_seconds=0, transport=transport, **WINDOWS
    )
    stream = hashes(dataset)
    got = list(itertools.islice(stream, 50))
    a.send_signal(stop)
    if stop != signal.SIGSTOP:
        a.wait()
    assert [*got, *stream] == want
    assert dataset[0]["input_ids"][0] == 1
    (record,) = caplog.records
    assert f"with {b.address}, as {a.address} failed" in record.message


def test_a_replica_that_is_down_at_the_start_serves_later(path, serve, want, free_port):
    late, b = f"127.0.0.1:{free_port()}", serve(path)
    stream = hashes(tokenfeed.Dataset("data", server=[late, b.address], **WINDOWS))
    got = [next(stream)]
    serve(path, listen=late)
    end(b)
    assert [*got, *stream] == want


@pytest.mark.skipif(not psutil.LINUX, reason="macOS has one loopback address")
def test_a_name_stands_for_all_its_addresses_as_they_change(path, monitored, want, hosts, authority):
    tls = authority().issue("feed.test")
    a = monitored(path, *tls.flags)
    port = a.address.split(":")[1]
    b, c = (monitored(path, *tls.flags, listen=f"127.0.0.{n}:{port}") for n in (2, 3))
    hosts["feed.test"] = ["127.0.0.2", "127.0.0.1"]
    dataset = tokenfeed.Dataset("data", server=f"feed.test:{port}", tls=tls.path, **WINDOWS)
    list(dataset.loader(4, rank=1, world_size=2))
    assert [server.metric("tokenfeed_batches_total") for server in (a, b, c)] == [0, 15, 0]
    stream = hashes(dataset)
    got = [next(stream)]
    hosts["feed.test"] = ["127.0.0.3"]
    end(a), end(b)
    assert [*got, *stream] == want


def test_a_name_with_no_address_is_passed_over(path, serve, hosts):
    hosts["gone.test"] = []
    assert len(tokenfeed.Dataset("data", server=["gone.test:1", serve(path).address])) == 30
    with pytest.raises(tokenfeed.ServerError, match=r"gone\.test:1 .* no address"):
        tokenfeed.Dataset("data", server="gone.test:1", retry_seconds=0)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_workers_spread_and_move_on(path, monitored, authority):
    tls = authority().issue("127.0.0.1")
    a, b = (monitored(path, *tls.flags, token="secret") for _ in range(2))
    dataset = tokenfeed.Dataset(
        "data", server=addresses(a, b), token="secret", tls=tls.path, retry_seconds=0, **WINDOWS
    )
    loader = torch.utils.data.DataLoader(dataset, batch_size=2, num_workers=2, multiprocessing_context="fork")
    firsts = (first for batch in loader for first in batch["input_ids"][:, 0].tolist())
    got = list(itertools.islice(firsts, 10))
    assert all(server.metric("tokenfeed_batches_total") for server in (a, b))
    end(a)
    assert [*got, *firsts] == list(range(1, 60_000, 500))


def test_a_mixture_with_copied_token_files_moves_on(path, copies, serve):
    a, b = (serve(path, f"ids={copy}", "--dtype=uint16") for copy in copies)

    def mixture(*servers):
        parts = (tokenfeed.Dataset(name, server=addresses(*servers), **WINDOWS) for name in ("data", "ids"))
        return tokenfeed.Mixture(dict(zip(parts, (1, 2), strict=True)), rows=999)

    stream = hashes(pickle.loads(pickle.dumps(mixture(a, b))))
    got = [next(stream)]
    end(a)
    assert [*got, *stream] == list(hashes(mixture(b)))


@pytest.mark.parametrize("changed", [0, 1])
def test_a_token_file_changed_under_one_replica_is_caught(copies, serve, changed):
    servers = [serve(copy, "--dtype=uint16") for copy in copies]
    dataset = tokenfeed.Dataset("data", server=addresses(*servers), **WINDOWS)
    change_between_samples(copies[changed])
    end(servers[1 - changed])
    with pytest.raises(tokenfeed.DataError, match=f"{servers[changed].address}: .* was modified"):
        next(hashes(dataset))
    # Nor does a restart hide it.
    end(servers[changed])
    serve(copies[changed], "--dtype=uint16", listen=servers[changed].address)
    with pytest.raises(tokenfeed.DataError, match="was modified"):
        dataset[0]


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"examples": [[1, 2], [4]]}, "other data"),
        ({"labels": ["x", "z"]}, "other labels"),
        ({"split": {"test": 0.5}}, "other data"),
    ],
)
@pytest.mark.parametrize("rank", ["0", "1"])
def test_a_replica_that_differs_is_refused_by_name(from_tokens, serve, monkeypatch, other, cause, rank):
    monkeypatch.setenv("RANK", rank)
    data = {"examples": [[1, 2], [3]], "labels": ["x", "y"]}
    a, b = serve(from_tokens(**data)), serve(from_tokens(**data | other))
    with pytest.raises(tokenfeed.DataError, match=cause) as error:
        tokenfeed.Dataset("data", server=addresses(a, b))
    assert a.address in str(error.value)
    assert b.address in str(error.value)


def test_another_tokenizer_other_options_or_no_such_dataset_are_refused(serve, from_tokens, tmp_path, copies):
    folders = []
    for word in ("b", "c"):
        model = {"type": "WordLevel", "vocab": {"a": 0, word: 1}, "unk_token": "a"}
        (tmp_path / f"{word}.json").write_text(json.dumps({"model": model}))
        folders.append(from_tokens([[0, 1]], tokenizer=tmp_path / f"{word}.json"))
    narrow = from_tokens([[0, 1]], [0])
    a = serve(
        folders[0], f"extra={narrow}", f"ids={copies[0]}", f"task={narrow}", "--dtype=uint16", "--eos-id=1"
    )
    b = serve(folders[1], f"ids={copies[0]}", f"task={from_tokens([[0, 1]])}", "--dtype=uint16", "--eos-id=2")
    for name, options, cause in [
        ("data", {}, "another tokenizer"),
        ("ids", {"layout": "pad"}, "other data"),
        ("task", {"max_length": 2}, "other data.*layout"),
        ("extra", {}, "no dataset named"),
    ]:
        with pytest.raises(tokenfeed.DataError, match=f"replica {b.address} .*{cause}"):
            tokenfeed.Dataset(name, server=addresses(a, b), **options)


def test_copies_of_a_token_file_that_differ_in_one_token_are_refused(copies, serve):
    change_between_samples(copies[1])
    a, b = (serve(copy, "--dtype=uint16") for copy in copies)
    with pytest.raises(tokenfeed.DataError, match=f"replica {b.address} .*other data"):
        tokenfeed.Dataset("data", server=addresses(a, b), **WINDOWS)


def test_a_late_replica_with_other_data_never_serves(path, serve, want, from_tokens, free_port):
    a, late, c = serve(path), f"127.0.0.1:{free_port()}", serve(path)
    dataset = tokenfeed.Dataset("data", server=[a.address, late, c.address], retry_seconds=3, **WINDOWS)
    stream = hashes(dataset)
    got = [next(stream)]
    serve(from_tokens(counting(*[2000] * 30, first=2)), listen=late)
    end(a)
    assert [*got, *stream] == want
    end(c)
    with pytest.raises(tokenfeed.DataError, match=f"{late}: .*other data"):
        next(hashes(dataset))


def test_when_all_are_gone_the_epoch_is_an_error_and_not_short(path, serve):
    servers = [serve(path, "--drain=0") for _ in range(2)]
    dataset = tokenfeed.Dataset("data", server=addresses(*servers), retry_seconds=0.2, **WINDOWS)
    batches = iter(dataset.loader(32, epochs=1000))
    next(batches)
    for server in servers:
        server.terminate()
        assert server.wait() == 0
    with pytest.raises(tokenfeed.ServerError) as error:
        list(batches)
    assert all(server.address in str(error.value) for server in servers)


def test_a_long_wait_for_any_replica_is_announced_once(path, serve, caplog, monkeypatch):
    servers = [serve(path) for _ in range(2)]
    dataset = tokenfeed.Dataset("data", server=addresses(*servers), retry_seconds=0.5, **WINDOWS)
    for server in servers:
        end(server)
    with pytest.raises(tokenfeed.ServerError):
        dataset[0]
    assert not caplog.records
    monkeypatch.setattr(retries, "_NOTICE_SECONDS", 0)
    with pytest.raises(tokenfeed.ServerError):
        dataset[0]
    (message,) = caplog.messages
    assert "waiting for a server" in message
    assert all(f"{server.address} failed" in message for server in servers)


@pytest.mark.parametrize(
    "server", [[], "", "host", "host:99999", 7070, ["a:1", None], "grpc://me:word@host:1"]
)
def test_a_bad_server_is_explained(server):
    with pytest.raises(tokenfeed.OptionError, match="HOST:PORT") as error:
        tokenfeed.Dataset("data", server=server)
    assert "word" not in str(error.value)
