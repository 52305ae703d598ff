"""Training objectives: packing's fill and time, batches beside each collator, and mixtures."""

import tempfile
from pathlib import Path

from bench.harness import memory, page_cache
from bench.harness.remote import Remote
from bench.harness.report import Cell, Report, Samples, at_least, at_most, medians, ratio
from bench.harness.rounds import by_name, each, started
from bench.harness.settings import CORES, DATA, Settings
from bench.harness.stopwatch import race
from bench.loaders import mixture
from bench.loaders import ours as one_source
from bench.loaders.reader import Contender
from bench.objectives import hugging_face, ours
from bench.objectives.streamer import Streamer
from bench.packers import hugging_face as trl_packing
from bench.packers import ours as our_packing
from bench.workloads import log_normal
from bench.workloads.batches import Workload, classify, window
from bench.workloads.log_normal import Documents
from bench.workloads.objectives import BATCH_SIZE, Objective, objectives

OURS, TRL = "tokenfeed", "TRL"
FILL_LENGTHS, BEST_FIT_PERCENT = [2048, 8192], 99.9
READY_LENGTH, SHARE_OF_TRL, MOST_SERVER_MB = 2048, 1 / 20, 128
TRL_PREFIX, TRL_BATCH_SIZES = 200_000, [1000, 20_000]
WORKERS = {"datasets": 0, "datasets, 2 workers": 2}
TIMES_DATASETS = 10
SHARE_OF_ONE_SOURCE = 0.8


def prepare(settings: Settings) -> None:
    if settings.wants_case("fill"):
        our_packing.store(log_normal.web(settings.scale))
        trl_packing.store(log_normal.web(settings.scale))
    if settings.wants_case("ready"):
        our_packing.store(log_normal.short(settings.scale))
        trl_packing.store(log_normal.short(settings.scale).prefix(TRL_PREFIX))
    for objective in _objectives(settings):
        ours.store(objective)
        hugging_face.store(objective)
    for workload in _mixed_workloads(settings):
        workload.searchable_file()
        one_source.store(workload)
        mixture.store(workload)


def run(settings: Settings, report: Report) -> None:
    if settings.wants_case("fill"):
        fill(log_normal.web(settings.scale), settings, report)
    if settings.wants_case("ready"):
        ready(log_normal.short(settings.scale), settings, report)
    if chosen := _objectives(settings):
        speed(chosen, settings, report)
    for workload in _mixed_workloads(settings):
        mixed(workload, settings, report)


def fill(documents: Documents, settings: Settings, report: Report) -> None:
    rows: list[list[Cell]] = []

    def add(name: str, length: int, count: int, tokens: int, target: float | None = None) -> None:
        percent = 100 * tokens / (count * length)
        rows.append([name, length, count, tokens, f"{percent:.3f}", at_least(percent, target)])

    if settings.wants_contender(OURS):
        with Remote("core", our_packing.Packer, documents) as packer:
            for length in FILL_LENGTHS:
                for packing, target in ("best_fit", BEST_FIT_PERCENT), ("spread", None):
                    counts = packer.call(our_packing.Packer.rows_and_tokens, length, packing)
                    add(f"{OURS}, {packing}", length, *counts, target)
    if settings.wants_contender(TRL):
        with Remote("core", trl_packing.Packer, documents) as peer:
            for length in FILL_LENGTHS:
                for name, batch_size in ("its default batches of 1,000", 1000), ("all at once", None):
                    counts = peer.call(trl_packing.Packer.rows_and_tokens, length, batch_size)
                    add(f"{TRL}, {name}", length, *counts)
    columns = ["Packer", "max_length", "Rows", "Tokens", "Fill, %", "Target"]
    report.table(f"fill: {documents.count:,} documents", columns, rows)


def ready(documents: Documents, settings: Settings, report: Report) -> None:
    page_cache.warm(our_packing.store(documents))
    rounds = settings.round_numbers() if settings.wants_contender(OURS) else []
    starts = by_name(_our_starts(documents) for _ in rounds)
    samples = {name: [seconds for seconds, _ in results] for name, results in starts.items()}
    peer = _trl_seconds(documents, settings) if settings.wants_contender(TRL) else {}
    fastest = min(medians(peer).values(), default=None)
    rows: list[list[Cell]] = []
    for name, seconds in medians(samples).items():
        share, peak = ratio(seconds, fastest), max(megabytes for _, megabytes in starts[name])
        rows.append([name, seconds, share, at_most(share, SHARE_OF_TRL), peak, at_most(peak, MOST_SERVER_MB)])
    rows += [[name, seconds, None, None, None, None] for name, seconds in medians(peer).items()]
    columns = ["Packer", "Seconds", "Share of TRL's best", "Target", "Server's private MB", "Memory target"]
    title = f"ready: {documents.count:,} examples, TRL scaled from {documents.prefix(TRL_PREFIX).count:,}"
    report.table(title, columns, rows, samples | peer)


def speed(chosen: list[Objective], settings: Settings, report: Report) -> None:
    contenders: dict[str, tuple[str, dict[str, int]]] = {OURS: ("ours", {})}
    contenders |= {name: ("hugging_face", {"workers": workers}) for name, workers in WORKERS.items()}
    with started(
        (name, Remote("core", Streamer, module, **options))
        for name, (module, options) in contenders.items()
        if settings.wants_contender(name)
    ) as remotes:
        for objective in chosen:
            _race_objective(objective, remotes, settings, report)


def mixed(workload: Workload, settings: Settings, report: Report) -> None:
    one, many = "1 source", f"{mixture.SOURCES} sources"
    contenders = {one: Contender("ours", {}), many: Contender("mixture", {})}
    with started((name, contender.start(workload)) for name, contender in contenders.items()) as remotes:
        page_cache.warm(one_source.store(workload))
        page_cache.warm(mixture.store(workload))
        samples = race(remotes, settings)
    rates = medians(samples)
    share = rates[many] / rates[one]
    rows: list[list[Cell]] = [
        [one, rates[one], None, None],
        [many, rates[many], share, at_least(share, SHARE_OF_ONE_SOURCE)],
    ]
    report.table(f"mixture: {workload.name}", ["Dataset", "Rows/s", "Share", "Target"], rows, samples)


def _objectives(settings: Settings) -> list[Objective]:
    return [it for it in objectives(settings.scale) if settings.wants_case(f"speed/{it.name}")]


def _mixed_workloads(settings: Settings) -> list[Workload]:
    workloads = window(settings.scale), classify(settings.scale)
    return [it for it in workloads if settings.wants_case(f"mixture/{it.name}")]


def _our_starts(documents: Documents) -> dict[str, tuple[float, float]]:
    """Seconds and the server's peak MB, in two fresh processes of which the first fills the cache."""

    def measure(packer: Remote[our_packing.Packer]) -> tuple[float, float]:
        seconds = []

        def open_and_stream() -> None:
            seconds.append(packer.call(our_packing.Packer.seconds_to_first_batch, READY_LENGTH))
            packer.call(our_packing.Packer.rows_per_second, 0.1)

        peak = memory.peak_of_private_server(packer.pid, open_and_stream)
        return seconds[0], peak.private

    names = f"{OURS}, empty cache", f"{OURS}, filled cache"
    with (
        tempfile.TemporaryDirectory(dir=DATA) as cache,
        started(
            (name, Remote("core", our_packing.Packer, documents, Path(cache))) for name in names
        ) as remotes,
    ):
        return each(remotes, measure)


def _trl_seconds(documents: Documents, settings: Settings) -> Samples:
    ways = {
        f"{TRL}, batch_size={batch_size}, num_proc={processes}": (batch_size, processes)
        for batch_size in TRL_BATCH_SIZES
        for processes in (None, CORES)
    }
    with Remote("core", trl_packing.Packer, documents.prefix(TRL_PREFIX)) as peer:
        return by_name(
            {
                name: documents.count * peer.call(trl_packing.Packer.seconds_an_example, READY_LENGTH, *way)
                for name, way in ways.items()
            }
            for _ in settings.round_numbers()
        )


def _race_objective(
    objective: Objective, remotes: dict[str, Remote[Streamer]], settings: Settings, report: Report
) -> None:
    page_cache.warm(ours.store(objective))
    page_cache.warm(hugging_face.store(objective))
    formats = each(remotes, lambda remote: remote.call(Streamer.open_and_check, objective))
    samples = race(remotes, settings)
    rates = medians(samples)
    fastest = max(WORKERS, key=lambda name: rates.get(name, 0))
    rows: list[list[Cell]] = []
    for name, rate in rates.items():
        times = None if name == OURS else ratio(rates.get(OURS), rate)
        verdict = at_least(times, TIMES_DATASETS if name == fastest else None)
        rows.append([name, formats[name], rate / BATCH_SIZE, times, verdict])
    columns = ["Loader", "Format, return_tensors", "Batches/s", "tokenfeed over it", "Target"]
    report.table(f"speed: {objective.name}", columns, rows, samples)
