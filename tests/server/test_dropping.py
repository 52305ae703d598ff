"""A dataset that is dropped no longer holds its files."""

import gc
import pickle
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import tokenfeed
from tokenfeed._transport import private

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def is_mapped(folder):
    servers = [child for child in psutil.Process().children() if "--private" in child.cmdline()]
    return any(str(folder) in Path(f"/proc/{server.pid}/maps").read_text() for server in servers)


def wait_until_unmapped(path):
    gc.collect()
    deadline = time.monotonic() + 10
    while is_mapped(path) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not is_mapped(path)


def test_dropping_the_last_user_of_a_dataset_unmaps_it(from_tokens):
    folder = from_tokens([[number, 7, 8, 9] for number in range(1, 30)])
    dataset = tokenfeed.Dataset(folder, layout="pack", max_length=8)
    saved, loader = pickle.dumps(dataset), dataset.loader(2)
    first = dataset[0]["input_ids"]
    del dataset
    assert len(list(loader)) == 8
    assert is_mapped(folder)
    del loader
    wait_until_unmapped(folder)
    assert list(pickle.loads(saved)[0]["input_ids"]) == list(first)


def test_the_documents_found_in_a_dropped_token_file_can_be_evicted(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENFEED_CACHE", str(tmp_path / "cache"))
    private.stop()
    np.tile(np.array([7, 8, 0], np.uint16), 100).tofile(tmp_path / "ids.bin")
    dataset = tokenfeed.Dataset(tmp_path / "ids.bin", dtype="uint16", eos_id=0)
    assert len(dataset[0]["input_ids"]) == 3
    assert is_mapped(tmp_path / "cache")
    del dataset
    wait_until_unmapped(tmp_path / "cache")
    private.stop()


def test_token_files_that_are_refused_are_not_kept_mapped(tmp_path):
    np.full(100, -1, np.int32).tofile(tmp_path / "ids.bin")
    with pytest.raises(tokenfeed.DataError, match="the id -1"):
        tokenfeed.Dataset(tmp_path / "ids.bin", dtype="int32", layout="window", max_length=4)
    assert not is_mapped(tmp_path)
