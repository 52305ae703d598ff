"""On one host, payloads pass through shared memory. That never changes a batch."""

import itertools
import os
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
    # Padded to its length, a batch with the long example is too large for a slot.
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
    loader = tokenfeed.Dataset("data", server=server.address, layout="window", max_length=999).loader(
        8, epochs=None
    )
    batches = iter(loader)
    while not (ring := rings(server.pid) & rings(os.getpid())):
        next(batches)
    batches.close()
    while ring & (rings(server.pid) | rings(os.getpid())):
        psutil.wait_procs([psutil.Process(server.pid)], timeout=0.05)
