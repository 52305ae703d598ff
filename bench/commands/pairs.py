"""Each command's arguments, and its script's."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench.harness import page_cache
from bench.harness.binary import command
from bench.harness.settings import BENCH, DATA
from bench.loaders import hugging_face, ours
from bench.workloads import hub
from bench.workloads.batches import Classify, classify
from bench.workloads.title_files import title_file
from bench.workloads.titles import CLASSES

NAMES = ["build", "inspect", "show", "verify", "clean", "encode"]
_TINY_EXAMPLES, _TINY_LINES, _MOST_LINES = 1000, 100, 200_000
_OUT = "out.jsonl"

Arguments = list[str | Path]


def pair(name: str, size: str, scale: float) -> tuple[Arguments, Arguments]:
    """Also makes the input. Python would take minutes to tokenize more lines than these."""
    huge = classify(scale)
    if name in ("build", "clean", "encode"):
        file = title_file(_TINY_LINES if size == "tiny" else min(huge.size, _MOST_LINES), "jsonl")
        if name == "clean":
            steps = ["--clean", "whitespace,lowercase,dedup"]
            return ["clean", file, *steps, "--out", _OUT], [file, _OUT]
        tokenizer = hub.tokenizer_file(hub.BERT)
        words = ["tokenizer", "encode"]
        if name == "build":
            words = ["build", "--out", _OUT, "--label", "label", "--split", "test=0.02"]
        return [*words, file, "--tokenizer", tokenizer], [file, tokenizer]
    workload = Classify(_TINY_EXAMPLES) if size == "tiny" else huge
    # The tiny one lacks most classes, so the build must be told their number.
    folder = workload.stored("ours", lambda out: ours.build(workload, out, label_count=CLASSES))
    step = ["--batch-size", "32", "--shuffle", "--step", "10"] if name == "show" else []
    return [name, folder, *step], [folder if name == "verify" else hugging_face.store(workload)]


def seconds(name: str, size: str, scale: float) -> tuple[float, float]:
    """Ours, then the script's."""
    arguments, paths = pair(name, size, scale)
    for path in {it for it in arguments + paths if isinstance(it, Path)}:
        page_cache.warm(path)
    script = [sys.executable, "-m", "bench.commands.scripts", name, *map(str, paths)]
    return _timed(command(*arguments)), _timed(script)


def _timed(arguments: list[str]) -> float:
    with tempfile.TemporaryDirectory(dir=DATA) as folder:
        arguments = [f"{folder}/{it}" if it == _OUT else it for it in arguments]
        start = time.perf_counter()
        done = subprocess.run(
            arguments, cwd=BENCH.parent, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False
        )
        if done.returncode:
            raise RuntimeError(f"{' '.join(arguments)} failed:\n{done.stderr.decode()}")
        return time.perf_counter() - start
