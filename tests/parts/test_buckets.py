"""Builds, appends and merges that write to a real S3 server."""

import itertools
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import seaweedfs


def is_manifest(request):
    return request.method == "PUT" and "manifest.json" in request.path


def is_shard(request):
    return request.method == "PUT" and ".shard" in request.path


@pytest.fixture
def fetched(s3, content, tmp_path_factory):
    return lambda url: content(s3.download(url, tmp_path_factory.mktemp("fetched") / "data"))


def test_manifest_goes_last_and_old_files_after_it(
    cli, s3, proxy, bucket, content, fetched, public, tmp_path
):
    build = ["build", f"--tokenizer={public}/tokenizers/gpt_neox.json", "--split=test=0.1", "--overwrite"]
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    cli(*build, public / "text/en_pud.txt", "--out", bucket, env=os.environ | {"TMPDIR": str(scratch)})
    assert not list(scratch.iterdir())
    names = s3.names(bucket)
    proxy.reset()
    proxy.inject(503, "reset", "lost", where=is_shard)
    cli(*build, public / "text/ko_pud.txt", "--out", bucket)
    changes = [request for request in proxy.requests if request.method in ("PUT", "DELETE")]
    assert [request.method for request in changes[-4:]] == ["PUT", "DELETE", "DELETE", "DELETE"]
    assert is_manifest(changes[-4])
    assert len(s3.names(bucket)) == len(names)
    cli(*build, public / "text/ko_pud.txt", "--out", tmp_path / "local")
    assert fetched(bucket) == content(tmp_path / "local")
    assert s3.read(f"{bucket}/manifest.json") == (tmp_path / "local/manifest.json").read_bytes()
    assert "up to date" in cli(*build, public / "text/ko_pud.txt", "--out", bucket).stdout


@pytest.mark.parametrize("how", ["--overwrite", "--append"])
def test_each_refused_write_leaves_the_old_data(
    cli, s3, proxy, bucket, content, fetched, ids_file, tmp_path, how
):
    old, new = [*ids_file("old.jsonl", 40), "--split=test=0.3"], ids_file("new.jsonl", 40, first=100)
    for out in bucket, tmp_path / "local":
        cli("build", *old, "--out", out)
    before = content(tmp_path / "local")
    cli("build", *new, old[-1], how, "--out", tmp_path / "local")
    for allowed in range(3):
        proxy.inject(*[None] * allowed, *[403] * 9, where=lambda request: request.method == "PUT")
        cli("build", *new, old[-1], how, "--out", bucket, ok=False)
        assert fetched(bucket) == before
    proxy.inject("lost", where=is_manifest)
    for _ in range(2):
        cli("build", *new, old[-1], how, "--out", bucket)
        assert fetched(bucket) == content(tmp_path / "local")
    assert len(s3.names(bucket)) == {"--overwrite": 3, "--append": 5}[how]


def test_of_two_appends_at_once_neither_is_lost(cli, proxy, bucket, fetched, ids_file, tmp_path):
    cli("build", *ids_file("a.jsonl", 10), "--out", bucket)
    slow, fast = ids_file("b.jsonl", 20, first=100), ids_file("c.jsonl", 40, first=200)
    arrived, overtaken, results = threading.Event(), threading.Event(), []

    def hold_first_manifest(request):
        if is_manifest(request) and not arrived.is_set():
            arrived.set()
            proxy.lock.release()
            overtaken.wait()
            proxy.lock.acquire()

    proxy.fault = hold_first_manifest
    # Builds that share a temporary folder take turns.
    elsewhere = os.environ | {"TOKENFEED_STORE_TIMEOUT": "300", "TMPDIR": str(tmp_path)}
    thread = threading.Thread(
        target=lambda: results.append(
            cli("build", *slow, "--append", "--out", bucket, ok=None, env=elsewhere)
        )
    )
    thread.start()
    try:
        assert arrived.wait(120)
        cli("build", *fast, "--append", "--out", bucket)
    finally:
        overtaken.set()
        thread.join()
    assert "another process changed" in results[0].stderr
    cli("build", *slow, "--append", "--out", bucket)
    assert fetched(bucket)["splits"]["train"]["examples"] == 70


def test_a_slow_deletion_spares_what_a_later_build_uploads_again(
    cli, s3, proxy, bucket, fetched, ids_file, tmp_path
):
    old, new = ids_file("a.jsonl", 10), ids_file("b.jsonl", 20, first=100)
    cli("build", *old, "--out", bucket)
    deleting, resume, looks = threading.Event(), threading.Event(), itertools.count()

    def hold_deletion(request):
        if request.method == "DELETE" and ".shard" in request.path and not deleting.is_set():
            deleting.set()
            proxy.lock.release()
            resume.wait()
            proxy.lock.acquire()
        elif (
            deleting.is_set()
            and "prefix=" in request.path
            and "deleting" in request.path
            and next(looks) == 2
        ):
            resume.set()  # the later build is waiting

    proxy.fault = hold_deletion
    elsewhere = os.environ | {"TOKENFEED_STORE_TIMEOUT": "300", "TMPDIR": str(tmp_path)}
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(cli, "build", *new, "--overwrite", "--out", bucket, env=elsewhere)
        try:
            assert deleting.wait(120)
            cli("build", *old, "--overwrite", "--out", bucket)
        finally:
            resume.set()
        first.result()
    assert fetched(bucket)["splits"]["train"]["examples"] == 10
    assert len(s3.names(bucket)) == 2


def test_the_local_disk_holds_two_shards_at_most(cli, proxy, bucket, fetched, ids_file, tmp_path):
    scratch, held = tmp_path / "scratch", []
    scratch.mkdir()

    def count_files(request):
        if is_shard(request):
            held.append(len(list(scratch.glob("*/data*/train/*"))))
            return "slow"
        return None

    proxy.fault = count_files
    env = os.environ | {"TMPDIR": str(scratch)}
    cli("build", *ids_file("a.jsonl", 600), "--shard-tokens=800", "--out", bucket, env=env)
    assert len(held) == 6
    assert 1 <= max(held) <= 2
    assert fetched(bucket)["splits"]["train"]["examples"] == 600


def test_what_is_no_dataset_is_never_replaced(cli, s3, bucket, ids_file):
    for name, data in ("thesis.txt", b"mine"), ("manifest.json", b'{"name": "an app"}'):
        s3.write(f"{bucket}/{name}", data)
        refused = cli("build", *ids_file("a.jsonl", 3), "--overwrite", "--out", bucket, ok=False)
        assert "never replaced" in refused.stderr
        assert s3.read(f"{bucket}/{name}") == data


def test_an_output_among_the_inputs_is_not_read(cli, s3, bucket, ids_file):
    path, *options = ids_file("a.jsonl", 3)
    s3.write(f"{bucket}/a.jsonl", path.read_bytes())
    for said in "built", "up to date":
        assert said in cli("build", bucket, *options, "--append", "--out", f"{bucket}/web").stdout


def test_parts_in_a_bucket(cli, s3, proxy, bucket, content, fetched, ids_file, tmp_path):
    path, *options = ids_file("a.jsonl", 3000, length=200)
    cli("build", path, *options, "--out", tmp_path / "whole")
    whole = content(tmp_path / "whole")
    s3.write(f"{bucket}/a.jsonl", path.read_bytes())
    for part in range(2):
        cli("build", f"{bucket}/a.jsonl", *options, f"--part={part}/3", "--out", f"{bucket}/parts/{part}")
    assert "missing: 2/3" in cli("merge", f"{bucket}/parts", "--out", f"{bucket}/web", ok=False).stderr
    assert "tokenfeed merge" in cli("inspect", f"{bucket}/parts/0", ok=False).stderr
    cli("build", path, *options, "--part=2/3", "--out", tmp_path / "last")
    parts = [f"{bucket}/parts/*", tmp_path / "last", "--from-copies"]
    assert "--from-copies" in cli("merge", *parts[:2], "--out", tmp_path / "merged", ok=False).stderr
    cli("merge", *parts, "--out", tmp_path / "merged")
    assert content(tmp_path / "merged") == whole

    proxy.reset()
    cli("merge", *parts, "--delete-parts", "--out", f"{bucket}/web")
    assert proxy.bytes < 100_000  # the store copied the shards by itself
    assert fetched(f"{bucket}/web") == whole
    assert not s3.names(f"{bucket}/parts")


def test_brackets_in_the_name_of_the_parts_are_no_glob(cli, s3, bucket, content, ids_file, tmp_path):
    wanted, other = ids_file("a.jsonl", 5), ids_file("b.jsonl", 9)
    cli("build", *wanted, "--out", tmp_path / "whole")
    for folder, inputs in ("run[1]", wanted), ("run1", other):
        cli("build", *inputs, "--part=0/1", "--out", f"{bucket}/{folder}/0")
    for i, place in enumerate(["run[1]", "run[1]/0"]):
        cli("merge", f"{bucket}/{place}", "--out", tmp_path / f"merged{i}")
        assert content(tmp_path / f"merged{i}") == content(tmp_path / "whole")


def test_copies_to_and_from_a_bucket(cli, s3, proxy, bucket, content, fetched, ids_file, tmp_path):
    cli("build", *ids_file("a.jsonl", 500), "--out", tmp_path / "plain")
    public = bucket.replace(seaweedfs.BUCKET, seaweedfs.PUBLIC_BUCKET, 1)
    cli("build", tmp_path / "plain", "--out", public)
    cli("build", public, "--compress=zstd", "--overwrite", "--out", public)
    assert "zstd" in json.loads(s3.read(f"{public}/manifest.json"))["features"]
    signed = public.replace("s3:/", proxy.endpoint) + "?signature=private-word"
    done = cli("build", signed, "--compress=none", "--out", tmp_path / "back")
    assert fetched(public) == content(tmp_path / "back") == content(tmp_path / "plain")
    assert "private-word" not in done.stdout + (tmp_path / "back/manifest.json").read_text()


def test_remote_inputs_are_appended_once_and_leave_no_secret(cli, s3, proxy, bucket, ids_file, tmp_path):
    path, *options = ids_file("a.jsonl", 10)
    public = bucket.replace(seaweedfs.BUCKET, seaweedfs.PUBLIC_BUCKET, 1) + "/a.jsonl"
    s3.write(public, path.read_bytes())
    signed = public.replace("s3:/", proxy.endpoint) + "?signature=private-word"
    cli("build", signed, *options, "--part=0/2", "--out", tmp_path / "part")
    cli("build", signed, *options, "--out", tmp_path / "data")
    for folder in "part", "data":
        assert "private-word" not in (tmp_path / folder / "manifest.json").read_text()
    assert "up to date" in cli("build", signed, "--append", "--out", tmp_path / "data").stdout
    assert "up to date" in cli("build", path, "--append", "--out", tmp_path / "data").stdout


def test_a_renamed_copy_is_appended_once_wherever_it_lies(cli, s3, proxy, bucket, ids_file, tmp_path):
    path, *options = ids_file("a.jsonl", 3000, length=50)
    for name in "a.jsonl", "renamed.jsonl":
        s3.write(f"{bucket}/{name}", path.read_bytes())
    places = [f"{bucket}/a.jsonl", f"{bucket}/renamed.jsonl", path]
    for out, first in (tmp_path / "local", path), (tmp_path / "remote", places[0]):
        cli("build", first, *options, "--out", out)
        for copy in places:
            assert "up to date" in cli("build", copy, "--append", "--out", out).stdout
    proxy.reset()
    cli("build", places[0], "--append", "--out", tmp_path / "remote")
    assert proxy.bytes < 1000  # the very same object is known by its version


def test_a_copy_of_a_table_that_was_read_in_ranges_is_refused(cli, s3, bucket, tmp_path):
    pq.write_table(pa.table({"ids": [[row] for row in range(40_000)]}), tmp_path / "a.parquet")
    s3.write(f"{bucket}/a.parquet", (tmp_path / "a.parquet").read_bytes())
    append = ["build", "--tokens=ids", "--append", "--out", tmp_path / "data"]
    cli(*append, f"{bucket}/a.parquet")
    assert "up to date" in cli(*append, f"{bucket}/a.parquet").stdout
    renamed = (tmp_path / "a.parquet").rename(tmp_path / "b.parquet")
    assert "seems to be a copy" in cli(*append, renamed, ok=False).stderr
