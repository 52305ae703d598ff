import json
import queue
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from ray_environment import confined

import tokenfeed
from tokenfeed._binary import binary
from tokenfeed._building import on_ray

# Once armed, it kills the worker of part 1 while the part is being built, and the build of part 2.
SABOTEUR = """#!/bin/sh
case " $* " in
*" --part=1/4 "*)
    if [ -e armed ] && mkdir killed-worker; then "{binary}" "$@" & kill -9 $PPID; wait; exit; fi;;
*" --part=2/4 "*) if [ -e armed ] && mkdir killed-build; then kill -9 $$; fi;;
esac 2>/dev/null
exec "{binary}" "$@"
"""


def test_a_build_on_ray_outlives_a_worker(content, tmp_path):
    rows = [
        json.dumps({"text": f"{row % 100} {row // 100}", "label": f"c{row // 400}"}) for row in range(3000)
    ]
    rows[2900] = "broken"
    (tmp_path / "rows.jsonl").write_text("\n".join(rows))
    saboteur = tmp_path / "tokenfeed"
    saboteur.write_text(SABOTEUR.format(binary=binary()))
    saboteur.chmod(0o755)
    with tempfile.TemporaryDirectory() as short:  # Ray's sockets need a short path
        done = subprocess.run(
            [sys.executable, Path(__file__).with_name("ray_driver.py"), short],
            cwd=tmp_path,
            env=confined(tmp_path) | {"TOKENFEED_BINARY": str(saboteur)},
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stderr
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["address"] == "127.0.0.1"
    assert 'part 3/4: "./rows.jsonl", line 2901' in results["error"]
    assert results["again"]["unchanged"]
    assert (tmp_path / "killed-worker").exists()
    assert (tmp_path / "killed-build").exists()
    assert results["ray"]["splits"] == results["default parts"]["splits"] == results["local"]["splits"]
    assert content(tmp_path / "on-ray") == content(tmp_path / "two") == content(tmp_path / "local")
    assert (tmp_path / "on-ray.rejected.jsonl").read_text() == (tmp_path / "local.rejected.jsonl").read_text()
    assert not (tmp_path / ".two.parts").exists()


def test_a_task_says_whom_it_waits_for(ids_file, tmp_path, monkeypatch):
    file, *flags = ids_file("a.jsonl", 3)
    flags += ["--quiet", "--overwrite", f"--out={tmp_path / 'out'}"]
    notices = queue.Queue()
    monkeypatch.setattr(sys, "stderr", SimpleNamespace(write=notices.put, flush=lambda: None))
    with (
        ThreadPoolExecutor(1) as pool,
        subprocess.Popen([binary(), "build", "-", "--format=jsonl", *flags], stdin=subprocess.PIPE) as other,
    ):
        other.stdin.write(b'{"ids": [1], "label": "c"}\n' * 100_000)  # it reads this far only with the lock
        task = pool.submit(on_ray._task(), [*flags, str(file)], str(tmp_path), {}, False)
        assert notices.get(timeout=30).startswith(f"waiting for process {other.pid} on ")
    assert task.result() == ""


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ([{"ids": [1]}], {"engine": "ray"}, "was given rows"),
        ("a.jsonl", {"engine": "ray", "append": True}, "a whole dataset"),
        ("a.jsonl", {"engine": "spark"}, "choose"),
        ("a.jsonl", {"parts": 4}, 'engine="ray"'),
        ("a.jsonl", {"engine": "ray", "out": "s3://bucket/"}, "a folder in the bucket"),
    ],
)
def test_what_ray_cannot_build_is_refused_before_it_starts(source, options, message, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(tokenfeed.Error, match=message):
        tokenfeed.build(source, **{"out": tmp_path / "out", "tokens": "ids"} | options)


def test_the_output_is_judged_before_ray_starts(ids_file, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    old, new = ids_file("a.jsonl", 3)[0], ids_file("b.jsonl", 4)[0]
    options = {"out": tmp_path / "out", "tokens": "ids"}
    tokenfeed.build(old, **options)
    assert tokenfeed.build(old, engine="ray", **options)["unchanged"]
    with pytest.raises(tokenfeed.Error, match="overwrite"):
        tokenfeed.build(new, engine="ray", **options)
    with pytest.raises(tokenfeed.Error, match="needs Ray"):
        tokenfeed.build(new, engine="ray", overwrite=True, **options)
    with pytest.raises(tokenfeed.Error, match="never replaced"):
        tokenfeed.build(new, engine="ray", overwrite=True, **options | {"out": tmp_path})
