"""Builds on a Ray cluster of two nodes, each on a host of its own, while one of them is lost."""

import contextlib
import json
import random
import secrets
import sys
import tempfile
from pathlib import Path

import pytest
from ray_environment import confined

import tokenfeed
from tokenfeed._binary import binary

pytestmark = pytest.mark.soak

HERE = Path(__file__).parent
NODE = [
    "--num-cpus=1",
    "--num-gpus=0",
    '--resources={"TPU": 0}',  # finding one would ask a metadata server for its type
    f"--object-store-memory={80 << 20}",
    "--disable-usage-stats",
]
# Stands in for the binary, and notes who builds each part. The head starts its first part only after
# the other node has, so both get some. Once armed, a part on that node stops after writing a shard.
WATCHER = """#!/bin/bash
[[ " $* " =~ " --part="([0-9]+) ]] || exec "{binary}" "$@"
part=${{BASH_REMATCH[1]}}
echo "$HOSTNAME $part" >> started
until grep -q worker started; do sleep 0.1; done
[[ $HOSTNAME = worker && -e armed ]] || exec "{binary}" "$@"
"{binary}" "$@" &
until compgen -G ".out.parts/.$part.*/data*/*" > /dev/null; do sleep 0.01; done
kill -STOP $!
echo "stopped in part $part." > armed
wait
"""


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    """Three files in eight parts, so that parts share files. Some classes first appear in late parts."""
    folder, chance = tmp_path_factory.mktemp("inputs"), random.Random(0)
    words = [f"w{number}" for number in range(5000)]
    model = {"type": "WordLevel", "vocab": {word: id for id, word in enumerate(words)}, "unk_token": words[0]}
    (folder / "tokenizer.json").write_text(
        json.dumps({"model": model, "pre_tokenizer": {"type": "Whitespace"}})
    )
    for file in range(3):
        rows = [
            json.dumps({"text": " ".join(chance.choices(words, k=100)), "label": f"c{file}{row // 9000}"})
            for row in range(30_000)
        ]
        rows[20_000] = "broken"
        (folder / f"{file}.jsonl").write_text("\n".join(rows))
    return {
        "source": f"{folder}/*.jsonl",
        "tokenizer": str(folder / "tokenizer.json"),
        "label": "label",
        "split": {"test": 0.1},
        "on_error": "skip",
        "shard_tokens": 200_000,
    }


@pytest.fixture(scope="module")
def local(options, tmp_path_factory):
    out = tmp_path_factory.mktemp("local") / "out"
    tokenfeed.build(out=out, quiet=True, **options)
    return out


class Cluster:
    def __init__(self, head, worker, folder, stack):
        self.head, self.worker, self.folder = head, worker, folder
        watcher = folder / "tokenfeed"
        watcher.write_text(WATCHER.format(binary=binary()))
        watcher.chmod(0o755)
        self._env = confined(folder) | {
            "TOKENFEED_BINARY": str(watcher),
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            # By default Ray waits up to seven minutes for the task of a silent node.
            "RAY_grpc_client_keepalive_time_ms": "20000",
            "RAY_grpc_client_keepalive_timeout_ms": "10000",
        }
        for host, flags in [
            (head, ["--head", "--port=6379", "--include-dashboard=false"]),
            (worker, [f"--address={head.address}:6379"]),
        ]:
            short = stack.enter_context(tempfile.TemporaryDirectory())  # Ray's sockets need a short path
            stack.callback(host.power_off)
            node = self._python(host, "ray_node.py", host.address, *NODE, *flags, f"--temp-dir={short}")
            node.expect("Ray runtime started")

    def _python(self, host, script, *arguments):
        return host.start(sys.executable, "-u", HERE / script, *arguments, env=self._env, cwd=self.folder)

    def build(self, **options):
        return self._python(self.head, "ray_driver.py", json.dumps({"out": "out", "parts": 8} | options))

    def build_until_the_worker_stops(self, **options):
        """Returns the driver, and the part that is half built."""
        (self.folder / "armed").touch()
        driver = self.build(**options)
        watch = self.head.start("tail", "-f", self.folder / "armed")
        watch.expect(".\n")
        (part,) = self.parts_of(self.worker)
        assert not (self.folder / f".out.parts/{part}/manifest.json").exists()
        return driver, part

    def parts_of(self, host):
        lines = map(str.split, (self.folder / "started").read_text().splitlines())
        return [int(part) for name, part in lines if name == host.name]


@pytest.fixture
def cluster(network, tmp_path):
    with network("head", "worker") as hosts, contextlib.ExitStack() as stack:
        yield Cluster(*hosts, tmp_path, stack)
        assert not hosts[0].attempts_to_leave()


@pytest.fixture
def check(local, content, tmp_path):
    """The result is that of one process, and nothing else is left."""

    def compare():
        assert content(tmp_path / "out") == content(local)
        rejected = (tmp_path / "out.rejected.jsonl").read_text()
        assert rejected == local.with_suffix(".rejected.jsonl").read_text()
        assert len(rejected.splitlines()) == 3
        assert not list(tmp_path.glob(".out*"))

    return compare


def test_both_nodes_build_parts(cluster, options, check):
    cluster.build(**options).finish()
    check()
    on_head, on_worker = cluster.parts_of(cluster.head), cluster.parts_of(cluster.worker)
    assert on_head
    assert on_worker
    assert sorted(on_head + on_worker) == list(range(8))
    assert not cluster.worker.attempts_to_leave()


def test_a_node_dies_in_mid_part(cluster, options, check):
    driver, part = cluster.build_until_the_worker_stops(**options)
    cluster.worker.power_off()
    driver.finish()
    check()
    assert part in cluster.parts_of(cluster.head)


def test_a_node_is_cut_off_and_its_build_keeps_the_lock(cluster, options, check):
    driver, part = cluster.build_until_the_worker_stops(**options)
    cluster.worker.cut()
    driver.expect(f'on worker, which is building "{cluster.folder}/.out.parts/{part}"')
    cluster.worker.power_off()
    driver.finish()
    check()


def test_ray_says_when_no_node_is_large_enough(cluster, options):
    driver = cluster.build(threads=2, **options)
    driver.expect("No available node types can fulfill resource request {'CPU': 2.0}")
