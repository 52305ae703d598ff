"""A run whose data is unchanged goes on, whatever happens to the files around it."""

import itertools
import os
import shutil
import threading

import numpy as np
import pytest
from reference import counting

import tokenfeed

WINDOWS = {"layout": "window", "max_length": 500, "keys": ["input_ids"]}
# More than the buffers between server and loop can hold.
STEPS = 150


def sums(data):
    loader = data.loader(512, shuffle=True, epochs=None)
    return (int(batch["input_ids"].sum()) for batch in itertools.islice(loader, STEPS))


@pytest.fixture(params=["built", "token files"])
def files(request, from_tokens, tmp_path):
    """A folder, and what opens the data in it."""
    folder = tmp_path / "data"
    if request.param == "built":
        from_tokens(counting(*[2000] * 150), out=folder)
        return folder, lambda **options: tokenfeed.Dataset(folder, **WINDOWS, **options)
    folder.mkdir()
    for name in "bc":
        (np.arange(150_000) % 999 + ord(name)).astype(np.uint16).tofile(folder / f"{name}.bin")
    return folder, lambda **options: tokenfeed.Dataset(folder / "*.bin", dtype="uint16", **WINDOWS, **options)


@pytest.mark.parametrize("files", ["token files"], indirect=True)
def test_new_files_that_match_are_only_for_new_datasets(files):
    folder, open_data = files
    old = open_data()
    mixture = tokenfeed.Mixture({old: 1}, rows=8)

    def read():
        batches = (next(iter(data.loader(8))) for data in (old, mixture))
        return [old[0]["input_ids"].tolist(), *(batch["input_ids"].tolist() for batch in batches)]

    want = read()
    (folder / "a.bin").write_bytes(b"\1")  # it is still being written
    assert read() == want
    np.ones(5000, np.uint16).tofile(folder / "a.bin")
    new = open_data()
    assert len(new) == len(old) + 10
    os.chmod(folder / "b.bin", 0o400)
    assert read() == want
    assert new[0]["input_ids"][0] == 1


@pytest.mark.parametrize("files", ["built"], indirect=True)
def test_a_run_outlasts_a_recompression(files, cli):
    folder, open_data = files
    want, dataset = list(sums(open_data())), open_data()
    stream, first = sums(dataset), dataset[0]["input_ids"].tolist()
    got = [next(stream)]
    cli("build", folder, "--out", folder, "--overwrite", "--compress=zstd")
    assert [*got, *stream] == want
    cli("build", folder, "--out", folder, "--overwrite", "--compress=none")
    assert dataset[0]["input_ids"].tolist() == first


def test_a_run_outlasts_an_outage_but_not_a_loss(files, tmp_path):
    folder, open_data = files
    want, stream, impatient = list(sums(open_data())), sums(open_data()), open_data(retry_seconds=0.05)
    got = [next(stream)]
    folder.rename(tmp_path / "away")
    with pytest.raises(tokenfeed.DataError, match="out of reach"):
        impatient[0]
    back = threading.Timer(0.2, (tmp_path / "away").rename, [folder])
    back.start()
    assert [*got, *stream] == want
    back.join()


def test_opening_deleted_data_again_is_not_taken_for_an_outage(files):
    folder, open_data = files
    open_data()
    shutil.rmtree(folder)
    with pytest.raises(tokenfeed.DataError, match="not a dataset|no dataset") as raised:
        open_data(retry_seconds=0.05)
    assert "retry_seconds" not in str(raised.value)
