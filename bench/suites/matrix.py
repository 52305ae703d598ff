"""Every feature and shape of batch, and every command, beside the fastest library: the worst cells first."""

import itertools
import statistics
from collections.abc import Iterator
from typing import NamedTuple

from bench.commands import pairs
from bench.harness import page_cache
from bench.harness.remote import Remote
from bench.harness.report import Cell, Report, at_least
from bench.harness.rounds import by_name, started
from bench.harness.settings import Settings
from bench.loaders import mixture, ours
from bench.matrix import cases, hugging_face
from bench.matrix.cases import Case, Feature
from bench.matrix.runner import Runner, Turn
from bench.objectives import hugging_face as collated
from bench.objectives import ours as objectives

# There are hundreds of cells, so a turn is this share of --seconds.
TURN_SHARE = 0.12
WORST_CELLS = 40


class Result(NamedTuple):
    times: float
    cell: str


def prepare(settings: Settings) -> None:
    for case, _ in _chosen(settings):
        if isinstance(case, Feature):
            objectives.store(case.objective)
            collated.store(case.objective)
        else:
            (mixture if case.feature == "mixture" else ours).store(case.workload)
    for name, size in _commands(settings).values():
        pairs.pair(name, size, settings.scale)


def run(settings: Settings, report: Report) -> None:
    results = sorted([*_batches(settings, report), *_command_line(settings, report)])
    slower = sum(result.times < 1 for result in results)
    rows: list[list[Cell]] = [
        [cell, times, at_least(times, 1)]
        for place, (times, cell) in enumerate(results)
        if place < WORST_CELLS or times < 1
    ]
    title = f"The worst cells: {slower} of {len(results)} miss the target"
    report.table(title, ["Cell", "tokenfeed over the peer", "Target"], rows)


def _chosen(settings: Settings) -> Iterator[tuple[Case, list[str]]]:
    for case in cases.cases(settings.scale):
        if ways := [way for way in case.ways if settings.wants_case(cases.name(case, way))]:
            yield case, ways


def _commands(settings: Settings) -> dict[str, tuple[str, str]]:
    cells = {f"command/{size}/{name}": (name, size) for name in pairs.NAMES for size in ("tiny", "huge")}
    return {cell: command for cell, command in cells.items() if settings.wants_case(cell)}


def _batches(settings: Settings, report: Report) -> Iterator[Result]:
    chosen = list(_chosen(settings))
    if not chosen:
        return
    columns = ["Cell", "Rows/s", "The peer's", "Its form", "Ratio", "Own CPU µs a batch", "The peer's CPU µs"]
    with started((module, Remote("core", Runner, module)) for module in ("ours", "hugging_face")) as remotes:
        for title, group in itertools.groupby(chosen, lambda it: _title(it[0])):
            rows: list[list[Cell]] = []
            samples = {}
            for case, ways in group:
                turns = samples[cases.name(case, "")] = _race(case, ways, remotes, settings)
                typical = {name: statistics.median_low(taken) for name, taken in turns.items()}
                for way in ways:
                    form = max(hugging_face.forms(case, way), key=typical.__getitem__)
                    cell, both = cases.name(case, way), (typical[way], typical[form])
                    rate, peer_rate = (turn.rows_per_second for turn in both)
                    cpu = [turn.cpu_seconds_a_row * case.batch_size * 1e6 for turn in both]
                    rows.append([cell, rate, peer_rate, form, rate / peer_rate, *cpu])
                    yield Result(rate / peer_rate, cell)
            report.table(title, columns, rows, samples)


def _title(case: Case) -> str:
    in_grid = not isinstance(case, Feature) and case.feature == case.layout
    return f"{case.feature}, {case.size}" if in_grid else "Other features"


def _race(
    case: Case, ways: list[str], remotes: dict[str, Remote[Runner]], settings: Settings
) -> dict[str, list[Turn]]:
    """Each way of ours and each form of the peer's. Stock Trainer and `wrap` share the peer's turns."""
    if isinstance(case, Feature):
        page_cache.warm(objectives.store(case.objective))
        page_cache.warm(collated.store(case.objective))
    modules = dict.fromkeys(ways, "ours")
    modules |= {form: "hugging_face" for way in ways for form in hugging_face.forms(case, way)}

    def turn(form: str, remote: Remote[Runner]) -> Turn:
        with remote.awake():
            try:
                return remote.call(Runner.turn, case, form, settings.seconds * TURN_SHARE)
            except RuntimeError as error:
                error.add_note(f"in {cases.name(case, form)}")
                raise

    return by_name(
        {form: turn(form, remotes[module]) for form, module in modules.items()}
        for _ in settings.round_numbers(default=1)
    )


def _command_line(settings: Settings, report: Report) -> Iterator[Result]:
    rows: list[list[Cell]] = []
    samples = {}
    for cell, command in _commands(settings).items():
        samples[cell] = [pairs.seconds(*command, settings.scale) for _ in settings.round_numbers(default=1)]
        seconds, peer_seconds = map(statistics.median, zip(*samples[cell], strict=True))
        rows.append([cell, seconds * 1000, peer_seconds * 1000, peer_seconds / seconds])
        yield Result(peer_seconds / seconds, cell)
    report.table("The command line", ["Cell", "ms", "Python's ms", "Ratio"], rows, samples)
