"""The classify workload through Trainer's own dataloader: speed, memory and the cost of resuming."""

import tempfile
from typing import Any

from bench.harness import memory, page_cache
from bench.harness.remote import Remote
from bench.harness.report import Cell, Report, at_least, at_most, medians, ratio
from bench.harness.rounds import by_name, each, started
from bench.harness.settings import Settings
from bench.loaders import hugging_face, lazy, ours
from bench.loaders.reader import Contender, Reader
from bench.loaders.resuming import LATE_STEP
from bench.loaders.trainer_resuming import TrainerResumer
from bench.workloads.batches import Workload, classify
from bench.workloads.title_files import title_file

STOCK, WRAP, WRAP_LARGE = "tokenfeed, stock Trainer", "tokenfeed, wrap", "tokenfeed, wrap, ten times the data"
PEERS: dict[str, dict[str, Any]] = {
    "datasets": {"source": "datasets"},
    "datasets, 2 workers": {"source": "datasets", "workers": 2},
    "lazy Dataset": {"source": "lazy"},
    "lazy Dataset, 2 workers": {"source": "lazy", "workers": 2},
}
OURS: dict[str, dict[str, Any]] = {
    STOCK: {"source": "stock"},
    f"{STOCK}, 2 workers": {"source": "stock", "workers": 2},
    WRAP: {"source": "wrap"},
    WRAP_LARGE: {"source": "wrap", "copies": 10},
}
TIMES_FASTEST_PEER = {STOCK: 3, WRAP: 50}
SAME_COST = 1.25


def prepare(settings: Settings) -> None:
    workload = classify(settings.scale)
    hugging_face.store(workload)
    lazy.store(workload)
    ours.store(workload)
    if settings.wants_contender(WRAP_LARGE):
        ours.store(workload, copies=10)


def run(settings: Settings, report: Report) -> None:
    for case in speed, resume:
        if settings.wants_case(case.__name__):
            case(classify(settings.scale), settings, report)


def speed(workload: Workload, settings: Settings, report: Report) -> None:
    chosen = {name: options for name, options in (OURS | PEERS).items() if settings.wants_contender(name)}

    def private(remote: Remote[Reader]) -> float:
        return memory.private_of_family(remote.family())

    def turn(remote: Remote[Reader]) -> float:
        return remote.call(Reader.rows_per_second, settings.seconds)

    with started(
        (name, Contender("in_trainer", options).start(workload, opened=False))
        for name, options in chosen.items()
    ) as remotes:
        imports = each(remotes, private)
        each(remotes, lambda remote: remote.call(Reader.open_and_check))
        _warm(workload, large=WRAP_LARGE in chosen)
        each(remotes, lambda remote: remote.call(Reader.settle))
        samples = by_name(each(remotes, turn) for _ in settings.round_numbers())
        megabytes = {name: used - imports[name] for name, used in each(remotes, private).items()}

    rates = medians(samples)
    fastest_peer = max(rates.get(name, 0) for name in PEERS)
    best_stock = max((name for name in OURS if name.startswith(STOCK)), key=lambda name: rates.get(name, 0))
    targets = {best_stock: TIMES_FASTEST_PEER[STOCK], WRAP: TIMES_FASTEST_PEER[WRAP]}
    limits = {WRAP_LARGE: memory.unchanged_limit(megabytes.get(WRAP))}
    rows: list[list[Cell]] = []
    for name, rate in rates.items():
        times, used = ratio(rate, fastest_peer), megabytes[name]
        rows.append(
            [name, rate, times, at_least(times, targets.get(name)), used, at_most(used, limits.get(name))]
        )
    columns = [
        "Dataset",
        "Rows/s",
        "Over the fastest peer",
        "Target",
        "Private MB above imports",
        "Unchanged",
    ]
    report.table("Through get_train_dataloader()", columns, rows, samples)


def resume(workload: Workload, settings: Settings, report: Report) -> None:
    with tempfile.TemporaryDirectory() as folder, Remote("core", TrainerResumer, workload, folder) as resumer:
        resumer.call(TrainerResumer.seconds, 1)  # Does the imports that only resuming needs.
        samples = by_name(
            {f"{step:,}": resumer.call(TrainerResumer.seconds, step) for step in (1, LATE_STEP)}
            for _ in settings.round_numbers()
        )
    (first, early), (last, late) = medians(samples).items()
    rows: list[list[Cell]] = [
        [first, early * 1000, 1, None],
        [last, late * 1000, late / early, at_most(late / early, SAME_COST)],
    ]
    columns = ["Step", "ms", "Over step 1", "Target"]
    report.table("wrap: from train(resume_from_checkpoint) to the end of one step", columns, rows, samples)


def _warm(workload: Workload, large: bool) -> None:
    if large:
        page_cache.warm(ours.store(workload, copies=10))
    for path in ours.store(workload), hugging_face.store(workload), lazy.store(workload):
        page_cache.warm(path)
    page_cache.warm(title_file(workload.size, "txt"))
