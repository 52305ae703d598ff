"""Runs each page's snippets in order. A new one runs too, unless it is listed here."""

import json
import subprocess
import sysconfig

import pytest
from docs.reader import outside_addresses

from docs import conftest, manual

MOSAIC = manual.ROOT / "bench/.venv-mosaic/bin/python"
NEEDS_MOSAIC = "it runs with MosaicML Streaming's own dependencies, in the test below"

# By page, and a piece of the snippet.
NOT_RUN = {
    ("README.md", "pip install"): "tests/test_install.py runs it",
    ("README.md", "make test"): "it runs these tests",
    ("benchmarks.md", "classify.py"): "it trains for minutes; tests/trainers runs it on a tiny model",
    ("cluster.md", "docker build"): "it needs Docker, a registry and a Kubernetes cluster",
    ("distributed-builds.md", "ray.init"): "it needs a cluster; tests/parts starts one for the same call",
    ("frameworks.md", "from tokenfeed."): "it needs its framework; tests/frameworks runs it",
    ("migrating.md", "from streaming import"): NEEDS_MOSAIC,
    ("migrating.md", 'Dataset("converted")'): NEEDS_MOSAIC,
}


def reason_not_to_run(snippet):
    reasons = (
        why for (page, piece), why in NOT_RUN.items() if page == snippet.page.name and piece in snippet.code
    )
    return next(reasons, None)


def runnable(page):
    return [snippet for snippet in manual.snippets(page) if not reason_not_to_run(snippet)]


@pytest.mark.parametrize("page", list(filter(runnable, manual.PAGES)), ids=lambda page: page.name)
def test_a_page_runs(page, reader, request):
    fixture = f"{page.stem.lower().replace('-', '_')}_page"
    if hasattr(conftest, fixture):
        request.getfixturevalue(fixture)
    for snippet in runnable(page):
        reader.follow(snippet)


def test_each_exception_is_still_needed():
    snippets = [snippet for page in manual.PAGES for snippet in manual.snippets(page)]
    for page, piece in NOT_RUN:
        assert any(snippet.page.name == page and piece in snippet.code for snippet in snippets), (page, piece)


def test_addresses_beyond_loopback_are_noticed(monkeypatch):
    monkeypatch.delenv("HF_ENDPOINT", raising=False)
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
    code = 'hf://datasets/a gs://b/c https://example.com/d server="feed:7070" --listen :7070 '
    assert outside_addresses(code) == ["feed", "", "hf://datasets", "gs://b", "example.com"]
    assert outside_addresses('s3://b/c http://127.0.0.1:8000/a "localhost:7070" "train[:1000]" ') == []


WRITE_MDS = """
import json, numpy, streaming
columns = {"tokens": "ndarray:int32"}
with streaming.MDSWriter(out="mds", columns=columns, compression="zstd", size_limit=512) as writer:
    for start in range(0, 640, 16):
        writer.write({"tokens": numpy.arange(start, start + 16, dtype=numpy.int32)})
"""
PRINT_ROWS = """
print(json.dumps([row for batch in dataset.loader(8) for row in batch["input_ids"].tolist()]))
"""


@pytest.mark.skipif(not MOSAIC.exists(), reason="MosaicML Streaming comes with `make bench`")
def test_moving_from_mosaic_keeps_every_row(tmp_path):
    snippets = manual.snippets(manual.ROOT / "docs/reference/migrating.md")
    code = [snippet.code for snippet in snippets if reason_not_to_run(snippet) == NEEDS_MOSAIC]
    # Last on the path, these supply only what that environment lacks: tokenfeed and gRPC.
    ours = [str(manual.ROOT / "clients/python"), sysconfig.get_path("purelib")]
    program = "\n".join([f"import sys; sys.path += {ours}", WRITE_MDS, *code, PRINT_ROWS])
    done = subprocess.run([MOSAIC, "-c", program], cwd=tmp_path, stdout=subprocess.PIPE, check=True)
    assert json.loads(done.stdout) == [list(range(start, start + 16)) for start in range(0, 640, 16)]
