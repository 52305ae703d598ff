"""A run whose data is unchanged goes on, whatever happens to the files around it."""

import itertools
import os
import shutil
import threading
import time

import numpy as np
import pytest
from reference import counting

import tokenfeed
from tokenfeed._transport import private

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
    with pytest.raises(tokenfeed.DataError, match=r"not a dataset|no dataset") as raised:
        open_data(retry_seconds=0.05)
    assert "retry_seconds" not in str(raised.value)


@pytest.mark.parametrize("files", ["built"], indirect=True)
def test_an_outage_lasts_until_all_files_are_back(files, tmp_path):
    folder, open_data = files
    dataset = open_data(retry_seconds=0.05)
    first, away = dataset[0]["input_ids"].tolist(), folder.rename(tmp_path / "away")
    for restore in [lambda: None, folder.mkdir, lambda: shutil.copy(away / "manifest.json", folder)]:
        restore()
        with pytest.raises(tokenfeed.DataError, match="out of reach"):
            dataset[0]
    shutil.copytree(away / "train", folder / "train")
    assert dataset[0]["input_ids"].tolist() == first


@pytest.mark.parametrize("files", ["token files"], indirect=True)
def test_an_edit_that_puts_the_time_back_is_told_from_a_new_mode(files):
    folder, open_data = files
    dataset, path = open_data(), folder / "b.bin"
    first, times = dataset[100]["input_ids"].tolist(), path.stat()
    path.chmod(0o600)
    assert dataset[100]["input_ids"].tolist() == first
    time.sleep(0.02)  # a tick of the file system's clock
    with path.open("r+b") as file:
        file.seek(100_000)
        file.write(b"\7\7")
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    with pytest.raises(tokenfeed.DataError, match="modified"):
        dataset[100]


@pytest.mark.parametrize("files", ["token files"], indirect=True)
def test_a_dataset_outlasts_many_newer_ones_of_its_pattern(files):
    folder, open_data = files
    old = open_data()
    want = old[0]["input_ids"].tolist()
    for number in range(20):
        np.ones(500, np.uint16).tofile(folder / f"a{number}.bin")
        assert len(open_data()) == len(old) + number + 1
    assert old[0]["input_ids"].tolist() == want


@pytest.mark.parametrize("layout", ["pack", "window"])
def test_a_list_that_is_damaged_while_in_use_is_made_again(tmp_path, serve, layout):
    ids = np.arange(60_000) % 997 + 1
    ids[np.random.default_rng(0).integers(len(ids), size=5000)] = 0
    ids.astype(np.uint16).tofile(tmp_path / "ids.bin")
    cache = tmp_path / "cache"
    server = serve(
        f"data={tmp_path}/ids.bin", "--dtype=uint16", "--eos-id=0", env={"TOKENFEED_CACHE": str(cache)}
    )
    view = tokenfeed.Dataset("data", server=server.address, layout=layout, max_length=64).where("length > 3")

    def read():
        return [batch["input_ids"].tolist() for batch in view.loader(64, shuffle=True)]

    want = read()
    large = [path for path in cache.rglob("*.list") if path.stat().st_size > 4 * 4096]
    assert large
    for path in large:
        with path.open("r+b") as file:
            file.seek(2 * 4096)
            file.write(bytes(4096))
    assert read() == want


def test_a_run_outlasts_the_loss_of_its_private_server_in_an_outage(files, tmp_path):
    folder, open_data = files
    dataset = open_data()
    first = dataset[0]["input_ids"].tolist()
    folder.rename(tmp_path / "away")
    private._server.process.kill()
    back = threading.Timer(0.5, (tmp_path / "away").rename, [folder])
    back.start()
    assert dataset[0]["input_ids"].tolist() == first
    back.join()
