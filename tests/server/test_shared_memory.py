"""On one host, payloads pass through shared memory. That never changes a batch."""

import contextlib
import itertools
import multiprocessing
import os
import signal
import stat
import subprocess
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from reference import counting

import tokenfeed

pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="only Linux shares memory")


@pytest.fixture(scope="module")
def path(from_tokens):
    # Padded to its length, a batch with the long example takes more than one slot.
    lengths = np.random.default_rng(0).integers(1, 3000, 400).tolist()
    return from_tokens(counting(*lengths, 200_000))


def rings(pid):
    mappings = Path(f"/proc/{pid}/maps").read_text().splitlines()
    return {line.split()[4] for line in mappings if "memfd:tokenfeed" in line}


@pytest.mark.parametrize(
    "options", [{}, {"layout": "window", "max_length": 999}, {"layout": "pack", "max_length": 512}]
)
def test_the_transport_never_changes_a_batch(path, serve, options):
    server = serve(path)

    def batches(transport):
        dataset = tokenfeed.Dataset("data", server=server.address, transport=transport, **options)
        return itertools.islice(dataset.loader(8, shuffle=True, epochs=None), 700)

    kept, used = [], set()
    for step, (shared, sent) in enumerate(zip(batches("auto"), batches("socket"), strict=True)):
        kept = [*kept[-60:], (shared, sent)] if shared["input_ids"].numel() < 100_000 else kept
        for a, b in [(shared, sent), *kept[:1]]:
            assert all(torch.equal(torch.as_tensor(a[key]), torch.as_tensor(b[key])) for key in b)
        if step % 100 == 99:
            used |= rings(server.pid) & rings(os.getpid())
    assert len(used) == 1


def test_a_client_that_cannot_open_the_ring_uses_the_socket(path, monkeypatch):
    def sums():
        loader = tokenfeed.Dataset(path, layout="window", max_length=999).loader(8, epochs=3)
        return [int(batch["input_ids"].sum()) for batch in loader]

    want, refused = sums(), []

    def refuse(name):
        refused.append(name)
        raise PermissionError(name)

    monkeypatch.setattr(os, "readlink", refuse)
    assert sums() == want
    assert refused


@pytest.mark.timeout(60)
def test_a_ring_ends_with_its_stream(path, serve):
    server = serve(path)
    batches, ring = attached(server), rings(server.pid)
    batches.close()
    while ring & (rings(server.pid) | rings(os.getpid())):
        psutil.wait_procs([psutil.Process(server.pid)], timeout=0.05)


def test_large_batches_use_as_much_of_the_ring_as_they_need(from_tokens, monitored):
    # As int32 in 16 rows, these take one slot, two, three, all four, and more than the ring has.
    lengths = [50_000, 200_000, 300_000, 480_000, 520_000]
    order = [0, 0, 0, 0, 1, 0, 2, 0, 0, 3, 1, 1, 0, 4, 0, 3, 3, 2, 0, 1, 0, 0, 0, 0]
    examples = [
        [70_000 + step] * (lengths[i] if row == 0 else 2) for step, i in enumerate(order) for row in range(16)
    ]
    server = monitored(from_tokens(examples))
    dataset = tokenfeed.Dataset("data", server=server.address, keys=["input_ids"])
    for step, (batch, i) in enumerate(zip(dataset.loader(16, prefetch=8), order, strict=True)):
        ids = batch["input_ids"].numpy()
        assert ids.shape == (16, lengths[i])
        assert (ids[0] == 70_000 + step).all()
        assert ids[1:].sum() == 30 * (70_000 + step)
        if step == 3:
            (size,) = {
                m.size for m in psutil.Process(server.pid).memory_maps(False) if "memfd:tokenfeed" in m.path
            }
            assert size <= 32_000_000
    assert server.metric("tokenfeed_payload_bytes_total", transport="shared_memory") > 64 * 3_000_000


def attached(server):
    dataset = tokenfeed.Dataset("data", server=server.address, layout="window", max_length=999)
    batches = iter(dataset.loader(8, epochs=None))
    while not rings(server.pid) & rings(os.getpid()):
        next(batches)
    return batches


def test_only_the_servers_user_may_open_a_ring(path, serve):
    server = serve(path)
    with contextlib.closing(attached(server)):
        links = (link for link in Path(f"/proc/{server.pid}/fd").iterdir() if "memfd" in os.readlink(link))
        link = next(links)
        assert stat.S_IMODE(link.stat().st_mode) == 0o600
        if os.geteuid() == 0:
            read = subprocess.run(["head", "-c1", link], user=65534, capture_output=True, check=False)
            assert (read.returncode, read.stdout) == (1, b"")


@pytest.mark.timeout(60)
def test_nothing_is_left_of_a_killed_servers_ring(path, serve):
    server = serve(path)
    batches, ring = attached(server), rings(server.pid)
    server.kill()
    server.wait()
    serve(path, listen=server.address)
    while ring & rings(os.getpid()):
        next(batches)
    assert not list(Path("/dev/shm").glob("*tokenfeed*"))


@pytest.mark.timeout(60)
@pytest.mark.filterwarnings("ignore:.*fork")
def test_nothing_is_left_of_a_killed_clients_ring(path, monitored):
    server = monitored(path)

    def die():
        with contextlib.closing(attached(server)):
            os.kill(os.getpid(), signal.SIGKILL)

    client = multiprocessing.get_context("fork").Process(target=die)
    client.start()
    client.join()
    assert client.exitcode == -signal.SIGKILL
    while rings(server.pid) or server.metric("tokenfeed_open_calls"):
        time.sleep(0.05)


def test_a_ring_is_made_to_fit_its_first_batches(from_tokens, monitored):
    server = monitored(from_tokens([[70_000 + row] * (2 if row % 16 else 520_000) for row in range(96)]))
    dataset = tokenfeed.Dataset("data", server=server.address, keys=["input_ids"])
    for step, batch in enumerate(dataset.loader(16, epochs=3)):
        assert (batch["input_ids"][0] == 70_000 + 16 * (step % 6)).all()
    assert server.metric("tokenfeed_payload_bytes_total", transport="shared_memory") > 32 << 20
