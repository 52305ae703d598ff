"""One server and up to 256 ranks: the total rate, the slowest stream's share, and the server's memory."""

import json
import statistics
import subprocess
from typing import NamedTuple

from bench.harness import memory, page_cache
from bench.harness.binary import serving
from bench.harness.report import Cell, Report, at_least, at_most
from bench.harness.settings import BENCH, DATA, Settings
from bench.loaders import ours
from bench.workloads.batches import Workload, classify, window

STREAMS = [1, 4, 16, 64, 256]
LEAST_OF_BEST, LEAST_OF_MEAN, MOST_MB = 0.7, 0.5, 512
# A turn is long enough for each of the most streams to get several messages.
TURNS = 4
LOAD = DATA / "load"


class Sample(NamedTuple):
    batches_a_second: float
    slowest_share: float
    private_mb: float


def prepare(settings: Settings) -> None:
    for workload in _workloads(settings):
        ours.store(workload)
    subprocess.run(["go", "build", "-o", LOAD, "./load"], cwd=BENCH, check=True)


def run(settings: Settings, report: Report) -> None:
    for workload in _workloads(settings):
        page_cache.warm(ours.store(workload))
        samples: dict[int, list[Sample]] = {streams: [] for streams in STREAMS}
        for _ in settings.round_numbers():
            for streams in STREAMS:
                samples[streams].append(_measure(workload, streams, settings.seconds))
        rates = {n: statistics.median(s.batches_a_second for s in taken) for n, taken in samples.items()}
        rows: list[list[Cell]] = []
        for streams, taken in samples.items():
            of_best = rates[streams] / max(rates.values())
            slowest, private = min(s.slowest_share for s in taken), max(s.private_mb for s in taken)
            verdicts = [
                at_least(of_best, LEAST_OF_BEST),
                at_least(slowest, LEAST_OF_MEAN),
                at_most(private, MOST_MB),
            ]
            judged = verdicts if streams == STREAMS[-1] else [None] * len(verdicts)
            rows.append([streams, rates[streams], of_best, slowest, private, *judged])
        columns = ["Streams", "Batches/s", "Of the best", "Slowest over mean", "Private MB"]
        report.table(f"{workload.name}, over TCP", [*columns, "Rate", "Fairness", "Memory"], rows, samples)


def _workloads(settings: Settings) -> list[Workload]:
    return [w for w in (window(settings.scale), classify(settings.scale)) if settings.wants_case(w.name)]


def _measure(workload: Workload, streams: int, seconds: float) -> Sample:
    folder, rates = ours.store(workload), list[float]()
    with serving(folder) as server:
        flags = {
            "server": server.address,
            "dataset": folder.name,
            "options": json.dumps(ours.row_options(workload)),
            "batch-size": workload.batch_size,
            "streams": streams,
            "warm-up": f"{seconds:f}s",
            "duration": f"{seconds * TURNS:f}s",
        }
        command = [str(LOAD), *(f"-{name}={value}" for name, value in flags.items())]
        (peak,) = memory.peaks(
            [server.pid], lambda: rates.extend(json.loads(subprocess.check_output(command)))
        )
    return Sample(sum(rates), min(rates) / statistics.mean(rates), peak.private)
