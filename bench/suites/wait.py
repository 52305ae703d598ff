"""What a batch costs the trainer's own process, and how long a real training loop waits for it."""

import statistics

from bench.harness import page_cache
from bench.harness.binary import serving
from bench.harness.remote import Remote
from bench.harness.report import Cell, Report, ratio
from bench.harness.rounds import started
from bench.harness.settings import Settings
from bench.loaders import hugging_face, lit_data, ours
from bench.loaders.reader import Contender
from bench.loaders.training import Trainee
from bench.suites.stream import LIBRARIES, PRIVATE, TCP
from bench.workloads.batches import Workload, classify, window

PEERS = ["datasets", "datasets, 2 workers", "datasets, shuffle buffer", "LitData, 2 workers"]


def prepare(settings: Settings) -> None:
    for workload in _workloads(settings):
        workload.rows_file()
        for loader in ours, hugging_face, lit_data:
            loader.store(workload)


def run(settings: Settings, report: Report) -> None:
    modules = {"ours", *(LIBRARIES[name].module for name in PEERS)}
    with started((module, Remote("core", Trainee)) for module in modules) as remotes:
        for workload in _workloads(settings):
            _compare(workload, remotes, settings, report)


def _workloads(settings: Settings) -> list[Workload]:
    return [it for it in (window(settings.scale), classify(settings.scale)) if settings.wants_case(it.name)]


def _compare(
    workload: Workload, remotes: dict[str, Remote[Trainee]], settings: Settings, report: Report
) -> None:
    samples, rounds = {}, len(settings.round_numbers(default=1))
    with serving(ours.store(workload)) as server:
        contenders = {PRIVATE: Contender("ours", {}), TCP: Contender("ours", {"server": server.address})}
        contenders |= {name: LIBRARIES[name] for name in PEERS}
        for name in filter(settings.wants_contender, contenders):
            contender = contenders[name]
            page_cache.warm(workload.path(contender.module))
            with (remote := remotes[contender.module]).awake():
                samples[name] = remote.call(Trainee.costs, contender, workload, settings.seconds, rounds)
    costs = {name: list(map(statistics.median, zip(*it, strict=True))) for name, it in samples.items()}
    our_cpu = costs[PRIVATE][0] if PRIVATE in costs else None
    rows: list[list[Cell]] = [
        [name, cpu * 1e6, ratio(cpu, our_cpu), step * 1000, wait * 1e6, 100 * wait / step]
        for name, (cpu, wait, step) in costs.items()
    ]
    columns = ["Loader", "Own CPU µs a batch", "Over the private server's", "Step, ms", "Wait, µs", "Wait, %"]
    report.table(f"{workload.name}: the trainer's process", columns, rows, samples)
