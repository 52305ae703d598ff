"""`tokenfeed clean`, from the start of its process to the end."""

import subprocess
import time
from pathlib import Path

from bench.harness import memory
from bench.harness.binary import command

_REPAIR = "html,unicode:nfkc,urls,emails,whitespace,lowercase,length:min=200,letters,repeated-lines"
STEPS = {
    "repair, filter and MinHash": f"{_REPAIR},minhash",
    "repair and filter": _REPAIR,
    "stop words and stems": "accents,stopwords:en,stems:en",
    "exact duplicates": "dedup",
    "MinHash": "minhash",
}


def seconds(case: str, source: Path, out: Path) -> float:
    start = time.perf_counter()
    subprocess.run(_arguments(case, source, out), check=True)
    return time.perf_counter() - start


def peak_private_memory(case: str, source: Path, out: Path) -> float:
    """Has a run of its own, as watching takes a share of the cores."""
    process = subprocess.Popen(_arguments(case, source, out))
    (peak,) = memory.peaks([process.pid], process.wait)
    if process.returncode:
        raise RuntimeError("tokenfeed clean failed")
    return peak.private


def _arguments(case: str, source: Path, out: Path) -> list[str]:
    return command("clean", source, "--clean", STEPS[case], "--out", out / "0.jsonl", "--quiet")
