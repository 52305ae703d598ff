"""Whenever a command is killed, its dataset is the old or the new one, and running it again ends the job."""

import os
import random
import shutil
import subprocess
import time

import pytest

from tokenfeed._binary import binary


def files(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


@pytest.mark.parametrize("job", ["build", "overwrite", "append", "compress", "merge"])
def test_killed_at_random(cli, ids_file, tmp_path, job):
    old, new = ids_file("old.jsonl", 50), ids_file("new.jsonl", 2000, first=100)
    # Many splits make many files, so that kills also fall between the renames.
    shares = "--split=" + ",".join(f"s{number}=0.05" for number in range(12))
    start, work = tmp_path / "start", tmp_path / "work"
    start.mkdir()
    if job != "build":
        cli("build", old[0], *ids_file("more.jsonl", 900, first=5000), shares, "--out", start / "out")
    for part in range(2 * (job == "merge")):
        cli("build", *new, shares, f"--part={part}/2", "--out", tmp_path / "parts" / str(part))
    command = {
        "build": ["build", *new, shares],
        "overwrite": ["build", *new, shares, "--overwrite"],
        "append": ["build", *new, "--append"],
        "compress": ["build", work / "out", "--compress=zstd", "--overwrite"],
        "merge": ["merge", tmp_path / "parts", "--overwrite"],
    }[job] + ["--out", work / "out"]

    def state():
        if not (work / "out").exists():
            return None
        cli("verify", work / "out")
        return (work / "out" / "manifest.json").read_text()

    def launch():
        """Returns once the command has begun to write, or has ended."""
        shutil.rmtree(work, ignore_errors=True)
        shutil.copytree(start, work)
        stage = work / (".out.tokenfeed-build" if job == "build" else "out/.tokenfeed-build")
        process = subprocess.Popen([binary(), *command], stdout=subprocess.DEVNULL)
        while not os.path.exists(stage) and process.poll() is None:
            time.sleep(0.0005)
        return process

    shutil.copytree(start, work)
    before = state()
    process, began = launch(), time.monotonic()
    assert process.wait() == 0
    duration, after, clean = time.monotonic() - began, state(), files(work)
    assert after != before
    moments = random.Random(job)
    for _ in range(8):
        process = launch()
        time.sleep(moments.uniform(0, duration))
        process.kill()
        process.wait()
        left = state()
        assert left in (before, after)
        cli(*command)
        assert state() == after
        # Only a kill between the manifest and the tidying leaves files, until the next build.
        assert files(work) == clean or left == after
