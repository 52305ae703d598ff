"""Two ranks train from two replicas, each of the four on a host of its own, while links drop all packets."""

import functools
import json
import os
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import trustme

import tokenfeed
from tokenfeed._binary import binary

pytestmark = pytest.mark.soak

REPLICAS = ["feed-0:7070", "feed-1:7070"]
MOVED = "goes on with feed-1:7070 (192.0.2.2:7070), as feed-0:7070 (192.0.2.1:7070) failed"
WAITING = "tokenfeed is waiting for"
# "workers" are those of a stock DataLoader. They are forked, and so call through the relay.
readers = pytest.mark.parametrize("reader", ["stream", "workers"])


class Job:
    """The ranks of rank.py, which have the gates start, connected, 50, 300 and 600."""

    def __init__(self, hosts, folder, reader, **options):
        self._results = [folder / f"{host.name}.json" for host in hosts]
        self._gates = ["start", "connected", 50, 300, 600]
        job = {"MASTER_ADDR": hosts[0].name, "MASTER_PORT": "29500", "WORLD_SIZE": str(len(hosts))}
        command = [sys.executable, Path(__file__).with_name("rank.py")]
        self.ranks = [
            host.start(
                *command, result, reader, json.dumps(options), env=os.environ | job | {"RANK": str(rank)}
            )
            for rank, (host, result) in enumerate(zip(hosts, self._results, strict=True))
        ]

    def run_to(self, gate):
        while self._gates[0] != gate:
            self.go_on()
        self.expect(f"at {gate}.")

    def go_on(self):
        self.expect(f"at {self._gates.pop(0)}.")
        for rank in self.ranks:
            rank.stdin.write(b"\n")

    def expect(self, text):
        for rank in self.ranks:
            rank.expect(text)

    def finish(self):
        while self._gates:
            self.go_on()
        for rank in self.ranks:
            rank.finish()
        return [json.loads(result.read_text()) for result in self._results]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """Each document draws on a few ids of its own, which a model can learn."""
    random = np.random.default_rng(0)
    ids = random.integers(0, 248, (8000, 1), np.uint8) + random.integers(0, 8, (8000, 8192), np.uint8)
    rows = pa.table({"ids": pa.ListArray.from_arrays(np.arange(0, ids.size + 1, 8192), ids.ravel())})
    out = tmp_path_factory.mktemp("tokens") / "data"
    tokenfeed.build(rows, out=out, tokens="ids", split={"test": 0.01}, quiet=True)
    return out


@pytest.fixture(scope="module")
def undisturbed(network, path, tmp_path_factory):
    """What the ranks get from the files themselves."""

    @functools.cache
    def train(reader):
        with network("train-0", "train-1") as hosts:
            results = Job(hosts, tmp_path_factory.mktemp("results"), reader, path=str(path)).finish()
        assert results[0]["weights"] == results[1]["weights"]
        assert not set(results[0]["batches"]) & set(results[1]["batches"])
        return results

    return train


@pytest.fixture
def hosts(network):
    with network("feed-0", "feed-1", "train-0", "train-1") as hosts:
        yield hosts
        assert not any(host.attempts_to_leave() for host in hosts)


@pytest.fixture
def feeds(hosts, path, tmp_path):
    """The replicas' hosts, with TLS and a token. Each has its .server."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.crt")
    certificate = authority.issue_cert("feed-0", "feed-1")
    certificate.cert_chain_pems[0].write_to_path(tmp_path / "tls.crt")
    certificate.private_key_pem.write_to_path(tmp_path / "tls.key")
    flags = ["--listen=:7070", "--tls-cert=tls.crt", "--tls-key=tls.key"]
    for host in hosts[:2]:
        env = os.environ | {"TOKENFEED_TOKEN": "secret"}
        host.server = host.start(binary(), "serve", path, *flags, env=env, cwd=tmp_path)
        host.server.expect("listening on")
    return hosts[:2]


@pytest.fixture
def train(hosts, feeds, tmp_path):
    access = {"path": "data", "server": REPLICAS, "token": "secret", "tls": str(tmp_path / "ca.crt")}
    return lambda reader, **options: Job(hosts[2:], tmp_path, reader, **access | options)


def cut_in_mid_stream(job, *hosts):
    job.run_to(50)
    job.go_on()
    for host in hosts:
        host.cut()


@readers
def test_a_cut_in_mid_stream(train, feeds, undisturbed, reader):
    job = train(reader)
    cut_in_mid_stream(job, feeds[0])
    assert job.finish() == undisturbed(reader)
    assert MOVED in job.ranks[0].output


@readers
def test_a_cut_during_a_pause(train, feeds, undisturbed, reader):
    job = train(reader)
    job.run_to(50)
    time.sleep(2)  # the buffers fill
    feeds[0].cut()
    time.sleep(30)  # longer than the client's pings take to fail
    assert job.finish() == undisturbed(reader)
    assert MOVED in job.ranks[0].output


def test_a_lone_server_drops_clients_that_are_cut_off_and_serves_them_later(train, feeds, undisturbed):
    job = train("stream", server=REPLICAS[0])
    job.run_to(50)
    feeds[0].cut()
    # The server must not keep the streams, and their buffers, for clients that it cannot hear.
    feeds[0].server.expect("stream ended", count=2, seconds=240)
    feeds[0].restore()
    assert job.finish() == undisturbed("stream")


def test_a_replica_that_is_cut_off_at_the_start_serves_later(train, feeds, undisturbed):
    feeds[0].cut()
    job = train("stream")
    job.run_to(50)
    job.expect(MOVED)
    feeds[0].restore()
    feeds[1].cut()
    assert job.finish() == undisturbed("stream")
    assert feeds[0].server.output.count("stream started") == 2


def test_a_cut_while_a_dataset_opens(train, feeds, undisturbed):
    job = train("stream")
    job.run_to("connected")
    # The requests arrive and are acknowledged, and only the replies are lost.
    with feeds[0].server.stopped():
        job.go_on()
        time.sleep(1)
        feeds[0].cut()
    assert job.finish() == undisturbed("stream")
    job.expect(MOVED)


@readers
def test_both_are_cut_and_one_is_restored(train, feeds, undisturbed, reader):
    job = train(reader, retry_seconds=600)
    cut_in_mid_stream(job, *feeds)
    job.expect(WAITING)
    feeds[1].restore()
    assert job.finish() == undisturbed(reader)


@readers
def test_when_both_stay_cut_the_job_ends_and_names_them(train, feeds, reader):
    job = train(reader)
    cut_in_mid_stream(job, *feeds)
    for rank in job.ranks:
        rank.finish(ok=False)
    # The rank that fails first may take the other with it.
    errors = [
        rank.output.rpartition("ServerError: ")[2] for rank in job.ranks if "ServerError: " in rank.output
    ]
    assert errors
    assert all(replica in error for error in errors for replica in REPLICAS)
