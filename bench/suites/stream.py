"""Shuffled batches from shards: speed, time to the first batch and size on disk."""

from pathlib import Path

from bench.harness import page_cache
from bench.harness.binary import serving
from bench.harness.remote import Remote
from bench.harness.report import Cell, Report, at_least, at_most, medians, ratio
from bench.harness.rounds import by_name, each, started
from bench.harness.settings import Settings
from bench.harness.stopwatch import race
from bench.loaders import ours
from bench.loaders.reader import Contender, Reader
from bench.loaders.resuming import LATE_STEP, Resumer
from bench.workloads.batches import Window, Workload, classify, wide, window

TCP, PRIVATE, DATASETS, GATHER = "tokenfeed, TCP", "tokenfeed, private server", "datasets", "NumPy gather"
LIBRARIES = {
    DATASETS: Contender("hugging_face", {}),
    "datasets, 2 workers": Contender("hugging_face", {"workers": 2}),
    "datasets, shuffle buffer": Contender("hugging_face", {"way": "buffered"}),
    "datasets, plain DataLoader": Contender("hugging_face", {"way": "plain"}),
    "LitData": Contender("lit_data", {}),
    "LitData, 2 workers": Contender("lit_data", {"workers": 2}),
    "MosaicML Streaming": Contender("mosaic", {}, "mosaic"),
    "MosaicML Streaming, 2 workers": Contender("mosaic", {"workers": 2}, "mosaic"),
    "Grain": Contender("grain_pipeline", {}),
    "Grain, 2 workers": Contender("grain_pipeline", {"workers": 2}),
    "Zephon": Contender("zephon_pipeline", {}),
    "Zephon, threads": Contender("zephon_pipeline", {"runner": "threads"}),
}
SCRIPTS = {
    "nanoGPT-style loop": Contender("nanogpt", {}),
    GATHER: Contender("numpy_gather", {}),
    "NumPy gather, ready-made rows": Contender("numpy_rows", {}),
}
# On one host, and over TCP.
TIMES_FASTEST_LIBRARY = {"window": (10, 4), "wide": (2, 1.2), "classify": (9, 75)}
TIMES_GATHER = {"window": (0.85, None), "wide": (None, None), "classify": (4, 1.5)}
SHARE_OF_DATASETS_FIRST_BATCH = 0.1
# For each token, and for each example.
BYTES = {"window": (2.01, 10), "wide": (2.15, 0), "classify": (2.01, 10)}


def workloads(settings: Settings) -> list[Workload]:
    return [window(settings.scale), wide(settings.scale), classify(settings.scale)]


def prepare(settings: Settings) -> None:
    for workload in workloads(settings):
        workload.rows_file()
        ours.store(workload)
        for name, library in LIBRARIES.items():
            # Starting a process only to learn that its files exist would take seconds.
            if settings.wants_contender(name) and not workload.path(library.module).exists():
                with library.start(workload, opened=False) as remote:
                    remote.call(Reader.store)


def run(settings: Settings, report: Report) -> None:
    for workload in workloads(settings):
        for case in speed, start, disk:
            if settings.wants_case(f"{workload.name}/{case.__name__}"):
                case(workload, settings, report)


def speed(workload: Workload, settings: Settings, report: Report) -> None:
    with serving(ours.store(workload)) as server:
        contenders = settings.chosen(_ours(server.address) | LIBRARIES | SCRIPTS)
        with started((name, it.start(workload, opened=False)) for name, it in contenders.items()) as remotes:
            # One at a time: MosaicML Streaming's processes race for names in shared memory.
            each(remotes, lambda remote: remote.call(Reader.open_and_check))
            # Only now, since the contenders' own memory may have pushed files out.
            _warm(workload, contenders)
            samples = race(remotes, settings)
    rates = medians(samples)
    fastest = max(LIBRARIES, key=lambda name: rates.get(name, 0))
    targets = {fastest: TIMES_FASTEST_LIBRARY[workload.name], GATHER: TIMES_GATHER[workload.name]}
    unit, per_row = ("M tokens/s", workload.max_length) if isinstance(workload, Window) else ("M rows/s", 1)
    rows: list[list[Cell]] = []
    for name, rate in rates.items():
        tcp, private = ratio(rates.get(TCP), rate), ratio(rates.get(PRIVATE), rate)
        for_private, for_tcp = targets.get(name, (None, None))
        rows.append(
            [name, rate * per_row / 1e6, private, at_least(private, for_private), tcp, at_least(tcp, for_tcp)]
        )
    columns = ["Loader", unit, "Private server over it", "Target", "TCP over it", "Target for TCP"]
    report.table(f"{workload.name}: speed", columns, rows, samples)


def start(workload: Workload, settings: Settings, report: Report) -> None:
    with serving(ours.store(workload)) as server:
        contenders = settings.chosen(_ours(server.address) | {DATASETS: LIBRARIES[DATASETS]})
        _warm(workload, contenders)
        samples = by_name(_first_batches(workload, contenders) for _ in settings.round_numbers())
        with Remote("core", Resumer, workload, server.address) as resumer:
            resumes = by_name(resumer.call(Resumer.seconds) for _ in settings.round_numbers())
    samples |= {f"{TCP}, step {LATE_STEP:,} by {way}": times for way, times in resumes.items()}
    seconds = medians(samples)
    rows: list[list[Cell]] = []
    for name, time in seconds.items():
        share = None if name == DATASETS else ratio(time, seconds.get(DATASETS))
        rows.append([name, time * 1000, share, at_most(share, SHARE_OF_DATASETS_FIRST_BATCH)])
    columns = ["Loader", "ms", "Share of datasets' time", "Target"]
    report.table(f"{workload.name}: from open to the first shuffled batch", columns, rows, samples)


def disk(workload: Workload, _: Settings, report: Report) -> None:
    offsets = workload.examples().offsets
    tokens, examples = int(offsets[-1]), len(offsets) - 1
    size = sum(file.stat().st_size for file in page_cache.files(ours.store(workload)))
    per_token, per_example = BYTES[workload.name]
    allowed = per_token * tokens + per_example * examples
    columns = ["Tokens", "Examples", "Bytes", "Share of the target", "Target"]
    report.table(
        f"{workload.name}: disk", columns, [[tokens, examples, size, size / allowed, at_most(size, allowed)]]
    )


def _ours(address: str) -> dict[str, Contender]:
    return {TCP: Contender("ours", {"server": address}), PRIVATE: Contender("ours", {})}


def _warm(workload: Workload, contenders: dict[str, Contender]) -> None:
    paths: set[Path] = {workload.path(contender.module) for contender in contenders.values()}
    for path in paths | {workload.rows_file(), workload.examples_folder()}:
        page_cache.warm(path)


def _first_batches(workload: Workload, contenders: dict[str, Contender]) -> dict[str, float]:
    """Every round has fresh processes, since a process starts its private server and connects only once."""
    with started((name, it.start(workload, opened=False)) for name, it in contenders.items()) as remotes:
        return each(remotes, lambda remote: remote.call(Reader.seconds_to_first_batch))
