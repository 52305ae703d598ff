"""Each pretraining framework's own loader beside our adapter: its rate, and resuming late in a run."""

import subprocess
from collections.abc import Iterator
from typing import Any

from bench.frameworks.feeding import LATE_STEP, Case, Feeder
from bench.harness import page_cache
from bench.harness.remote import Remote
from bench.harness.report import Cell, Report, Samples, at_least, at_most, medians, ratio
from bench.harness.rounds import started
from bench.harness.settings import BENCH, Settings
from bench.harness.stopwatch import race
from bench.loaders import ours
from bench.workloads.documents import documents

OWN: dict[str, dict[str, dict[str, Any]]] = {
    "torchtitan": {
        "GrainDataLoader": {},
        "GrainDataLoader, 2 threads": {"threads": 2},
        "GrainDataLoader, no max_num_documents": {"capped": False},
    },
    "megatron": {
        "GPTDataset": {},
        "GPTDataset, 1 worker": {"workers": 1},
        "GPTDataset, 2 workers": {"workers": 2},
    },
    "olmo": {
        "NumpyFSLDataLoader": {},
        "NumpyFSLDataLoader, 4 threads": {"threads": 4},
        "NumpyFSLDataLoader, 2 workers": {"workers": 2},
    },
}
WINDOW, PACK = "tokenfeed, window", "tokenfeed, pack"
SHAPES = [(32, 2048), (1, 8192)]
PYTHONS = {"megatron": ["3.12"]}
TIMES_OWN, RESUME_SECONDS = 5, 1


def cases(settings: Settings, kind: str) -> Iterator[Case]:
    for framework in OWN:
        # torchtitan's own loader always keeps documents apart.
        for separated in [True] if framework == "torchtitan" else [False, True]:
            for rows, length in SHAPES if kind == "speed" else SHAPES[:1]:
                case = Case(framework, documents(settings.scale), rows, length, separated)
                if settings.wants_case(f"{kind}/{case.name}"):
                    yield case


def prepare(settings: Settings) -> None:
    for framework in {case.framework for kind in ("speed", "resume") for case in cases(settings, kind)}:
        requirements = BENCH / f"requirements/frameworks/{framework}.txt"
        subprocess.run([BENCH / "install", requirements, *PYTHONS.get(framework, [])], check=True)
    workload = documents(settings.scale)
    workload.token_file()
    ours.store(workload)


def run(settings: Settings, report: Report) -> None:
    for case in cases(settings, "speed"):
        speed(case, settings, report)
    samples: Samples = {case.name: _resumes(case, settings) for case in cases(settings, "resume")}
    rows: list[list[Cell]] = [
        [name, seconds * 1000, at_most(seconds, RESUME_SECONDS)] for name, seconds in medians(samples).items()
    ]
    report.table(f"From open to the batch of step {LATE_STEP:,}", ["Case", "ms", "Target, s"], rows, samples)


def speed(case: Case, settings: Settings, report: Report) -> None:
    adapters = {WINDOW: {"layout": "window"}} | ({PACK: {"layout": "pack"}} if case.separated else {})
    contenders = settings.chosen(adapters | OWN[case.framework])
    with started((name, Remote(case.framework, Feeder, case)) for name in contenders) as remotes:
        for name, remote in remotes.items():  # one at a time, since the first writes the framework's index
            with remote.awake():
                remote.call(Feeder.open, contenders[name])
        page_cache.warm(case.workload.path(""))
        samples = race(remotes, settings)
    rates = medians(samples)
    fastest = max((rates.get(name, 0) for name in OWN[case.framework]), default=0)
    rows: list[list[Cell]] = []
    for name, rate in rates.items():
        times = ratio(rate, fastest) if name in adapters else None
        rows.append([name, rate * case.length / 1e6, times, at_least(times, TIMES_OWN)])
    report.table(case.name, ["Loader", "M tokens/s", "Over the framework's fastest", "Target"], rows, samples)


def _resumes(case: Case, settings: Settings) -> list[float]:
    """Each is in a fresh process, which starts its own server."""
    with Remote(case.framework, Feeder, case) as saver:
        state = saver.call(Feeder.late_state)
    seconds = []
    for _ in settings.round_numbers():
        with Remote(case.framework, Feeder, case) as resumer:
            seconds.append(resumer.call(Feeder.seconds_to_resume, state))
    return seconds
