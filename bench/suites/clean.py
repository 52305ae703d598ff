"""Cleaning and deduplicating JSON Lines, beside the same steps in datatrove and Python."""

import contextlib
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.cleaners import ours
from bench.cleaners.python import Python
from bench.harness import page_cache
from bench.harness.remote import Remote
from bench.harness.report import Cell, Report, at_least, at_most, medians, ratio
from bench.harness.settings import DATA, Settings
from bench.workloads.crawl import NEAR_COPY_MARK, crawl

MEGABYTES = 60
OURS, PEER = "tokenfeed", "datatrove"
TIMES_PYTHON, MOST_GROWTH = 10, 12
# The rules differ at the edges, such as which tags are known, and whether <words> are stemmed.
LEAST_AGREEMENT = 0.85


def prepare(settings: Settings) -> None:
    for times in 1, 10:
        crawl(MEGABYTES * settings.scale * times)


def run(settings: Settings, report: Report) -> None:
    megabytes = MEGABYTES * settings.scale
    source, tenfold = crawl(megabytes), crawl(10 * megabytes)
    speeds: list[list[Cell]] = []
    growth: list[list[Cell]] = []
    samples: dict[str, dict[str, list[float]]] = {}
    with Remote("cleaning", Python) as peer:
        for case in filter(settings.wants_case, ours.STEPS):
            page_cache.warm(source)
            seconds = samples[case] = {OURS: [], PEER: []}
            for _ in settings.round_numbers():
                with _folder() as our_out, _folder() as their_out:
                    seconds[OURS].append(ours.seconds(case, source, our_out))
                    seconds[PEER].append(peer.call(Python.seconds, case, source, their_out))
                    agreement = _agreement(our_out, their_out)
            assert agreement >= LEAST_AGREEMENT, f"{case}: only {agreement:.1%} of the documents agree"
            median = medians(seconds)
            times = ratio(median[PEER], median[OURS])
            rates = [megabytes / median[name] for name in (OURS, PEER)]
            speeds.append([case, *rates, times, at_least(times, TIMES_PYTHON), 100 * agreement])
            growth.append([case, *_growth(case, tenfold, median[OURS])])
    report.table(
        f"{megabytes:g} MB, in MB/s",
        ["Steps", OURS, PEER, "Ratio", "Target", "Same documents, %"],
        speeds,
        samples,
    )
    report.table(
        "Ten times the input", ["Steps", "Seconds", "Times as long", "Target", "Peak private MB"], growth
    )


@contextlib.contextmanager
def _folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=DATA) as name:
        yield Path(name)


def _growth(case: str, tenfold: Path, before: float) -> list[Cell]:
    page_cache.warm(tenfold)
    with _folder() as out:
        seconds = ours.seconds(case, tenfold, out)
    with _folder() as out:
        peak = ours.peak_private_memory(case, tenfold, out)
    return [seconds, seconds / before, at_most(seconds / before, MOST_GROWTH), peak]


def _agreement(*folders: Path) -> float:
    """The share of all documents kept that both keep, with the same text apart from white space.

    Which copy of a duplicate stays is not compared: a near copy differs from its original in its last line.
    """
    first, second = (
        {
            "".join(json.loads(line)["text"].split(NEAR_COPY_MARK)[0].split())
            for path in folder.iterdir()
            for line in path.read_bytes().splitlines()
        }
        for folder in folders
    )
    return len(first & second) / len(first | second)
