"""Errors name the real cause, and a cure that works."""

import os
import subprocess
import sys

import pytest

import tokenfeed

STOPS_EARLY = """
import sys, time, torch, tokenfeed
dataset = tokenfeed.Dataset(sys.argv[1], transport="socket")
loader = dataset.loader(4)
batches = iter(loader)
next(batches)
time.sleep(0.3)  # the prefetch thread receives the last message, and ends before its call does
"""
STOPS_IN_AN_UPLOAD = """
import itertools, sys, threading, time, tokenfeed
from tokenfeed._batches import devices
receive, counts, began = devices.receiver(None), itertools.count(), threading.Event()
def upload(payload):
    if next(counts) == 1:
        began.set()
        time.sleep(0.2)
        print("uploaded", "late" if sys.is_finalizing() else "in time")
    return receive(payload)
devices.receiver = lambda device: upload
batches = iter(tokenfeed.Dataset(sys.argv[1]).loader(4, epochs=None))
next(batches)
began.wait()
"""


@pytest.fixture(scope="module")
def path(from_tokens):
    return from_tokens([[1 + i % 7] * 512 for i in range(40)])


def test_a_function_is_no_option(path, tmp_path):
    dataset = tokenfeed.Dataset(path)
    for use in (lambda: dataset.with_options(keys=len), lambda: dataset.loader(2, collate_fn=len)):
        with pytest.raises(tokenfeed.OptionError, match=r"(?s)^(keys|collate_fn) is a function.*transform="):
            use()
    for options in ({"text": len}, {"clean": ["lowercase", len]}):
        with pytest.raises(tokenfeed.Error, match=r"(?s)^(text|clean) has a function.*map\(function, rows"):
            tokenfeed.build([{"text": "a"}], out=tmp_path / "a", **options)


def test_a_hint_offers_no_option_that_comes_from_a_state(path):
    with pytest.raises(tokenfeed.OptionError, match=r"unknown option.*\n.*batch_size") as refusal:
        tokenfeed.Dataset(path).loader(2, shufle=True)
    assert not [name for name in ("before_append", "sources_apart") if name in str(refusal.value)]


def test_a_state_that_does_not_fit_shows_its_own_phases(path):
    def mixture(*rows):
        mixed = tokenfeed.Mixture({tokenfeed.Dataset(path): 1}, rows=rows[0])
        for count in rows[1:]:
            mixed = mixed.then({tokenfeed.Dataset(path): 1}, rows=count)
        return mixed.loader(2)

    saved = mixture(10, 20)
    saved.seek(6)
    state = saved.state_dict()
    mixture(10, 20, 30).load_state_dict(state)
    with pytest.raises(tokenfeed.StateError, match=r"was \[\[10\] \[20\]\] and is now \[\[10\] \[22\]\]"):
        mixture(10, 22, 30).load_state_dict(state)


def test_a_temporary_folder_that_cannot_be_written(path, monkeypatch):
    tokenfeed._transport.private.stop()
    monkeypatch.setenv("TMPDIR", os.devnull)  # even root can make nothing in it
    with pytest.raises(tokenfeed.ServerError, match=r"(?s)/dev/null.*set TMPDIR"):
        tokenfeed.Dataset(path)
    monkeypatch.undo()
    assert len(tokenfeed.Dataset(path)) > 0


def test_a_script_that_ends_in_mid_epoch_is_silent(path):
    done = subprocess.run(
        [sys.executable, "-c", STOPS_EARLY, path], capture_output=True, text=True, check=True
    )
    assert done.stderr == ""


def test_python_exits_only_after_an_upload_has_ended(path):
    done = subprocess.run(
        [sys.executable, "-c", STOPS_IN_AN_UPLOAD, path], capture_output=True, text=True, check=True
    )
    assert done.stdout == "uploaded in time\n"
