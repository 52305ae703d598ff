"""Whole steps: the time that balance saves, what it costs the loader, and the rate of separated windows."""

import math
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from bench.harness import page_cache
from bench.harness.remote import Remote
from bench.harness.report import Cell, Report, at_least, at_most, medians
from bench.harness.rounds import by_name, started
from bench.harness.settings import Settings
from bench.harness.stopwatch import race
from bench.loaders import ours
from bench.packers.ours import store
from bench.steps import costs
from bench.steps.costs import Shape
from bench.steps.streams import Stream
from bench.steps.training import Rank
from bench.workloads.batches import window
from bench.workloads.log_normal import Documents

LAYOUTS: dict[str, dict[str, Any]] = {
    "pack": {"layout": "pack"},
    "separated windows": {"layout": "window", "separate_documents": True},
}
MEDIAN_DOCUMENTS = {8192: 600, 32_768: 1000, 131_072: 4000}
"""By the length of a row."""
# With less spread in the log-normal lengths, the dearest rows are rarer, and balance leaves more idle time.
SIGMA, NARROW_SIGMA, TOKENS = 1.5, 1.0, 300_000_000
MODELLED_CORPORA = [*((length, SIGMA) for length in MEDIAN_DOCUMENTS), (32_768, NARROW_SIGMA)]
MODELLED = Shape(ranks=32, accumulation=4, steps=50, model_width=4096)
REAL, REAL_LENGTH = Shape(ranks=2, accumulation=8, steps=4, model_width=64), 4096
MANY_RANKS, MANY_RANKS_LENGTH = {"batch_size": 1, "rank": 5, "world_size": 4096, "accumulation": 4}, 8192
SHARE_OF_IDLE, SHARE_OF_GAIN, MOST_MS, SHARE_OF_PLAIN = 1 / 3, 0.5, 5, 0.7


def prepare(settings: Settings) -> None:
    for length, sigma in MODELLED_CORPORA:
        _corpus(length, settings, sigma)
    ours.store(window(settings.scale))


def run(settings: Settings, report: Report) -> None:
    for case in modelled, real, many_ranks, separated:
        if settings.wants_case(case.__name__):
            case(settings, report)


def modelled(settings: Settings, report: Report) -> None:
    rows: list[list[Cell]] = []
    for length, sigma in MODELLED_CORPORA:
        for name, layout in LAYOUTS.items():
            folder, options = _corpus(length, settings, sigma), layout | {"max_length": length}
            runs = [costs.of_run(folder, options, MODELLED, balance) for balance in (False, True)]
            before, after = (100 * costs.idle_share(each) for each in runs)
            at_end = [100 * costs.idle_share(each.sum(2, keepdims=True)) for each in runs]
            target = at_most(after, SHARE_OF_IDLE * before) if length > 8192 and sigma == SIGMA else None
            gain = costs.duration(runs[0]) / costs.duration(runs[1])
            rows.append([name, length, MEDIAN_DOCUMENTS[length], sigma, before, after, gain, target, *at_end])
    columns = ["Layout", "Row", "Median document", "Sigma", "Idle, %", "Balanced, %", "Speed-up", "Target"]
    columns += ["Idle if ranks wait only at a step's end, %", "Balanced, at a step's end, %"]
    report.table(
        f"Modelled idle time of {MODELLED.ranks} ranks x {MODELLED.accumulation} batches", columns, rows
    )


def real(settings: Settings, report: Report) -> None:
    rows: list[list[Cell]] = []
    samples = {}
    for name, layout in LAYOUTS.items():
        folder, options = _corpus(min(MEDIAN_DOCUMENTS), settings), layout | {"max_length": REAL_LENGTH}
        before, after = (
            costs.duration(costs.of_run(folder, options, REAL, balance)) for balance in (False, True)
        )
        samples[name] = _train(folder, options, settings)
        plain, balanced = medians(samples[name]).values()
        predicted, measured = before / after, plain / balanced
        target = at_least(measured, round(1 + SHARE_OF_GAIN * (predicted - 1), 3))
        rows.append([name, plain, balanced, predicted, measured, target])
    title = f"{REAL.steps} steps of {REAL.accumulation} rows of {REAL_LENGTH:,} on each of two CPU ranks"
    columns = ["Layout", "Seconds", "Balanced, seconds", "Predicted speed-up", "Measured", "Target"]
    report.table(title, columns, rows, samples)


def _train(folder: Path, options: dict[str, Any], settings: Settings) -> dict[str, list[float]]:
    with (
        tempfile.TemporaryDirectory() as meeting,
        Remote("core", Rank, folder, options, REAL, 0, Path(meeting, "store")) as first,
        Remote("core", Rank, folder, options, REAL, 1, Path(meeting, "store")) as second,
        ThreadPoolExecutor(1) as pool,
    ):

        def both(balance: bool) -> tuple[float, float]:
            other = pool.submit(second.call, Rank.train, balance)
            own = first.call(Rank.train, balance)
            other.result()
            return own

        results = by_name({"plain": both(False), "balanced": both(True)} for _ in settings.round_numbers())
    losses = [loss for runs in results.values() for _, loss in runs]
    assert max(losses) - min(losses) < 1e-4 * statistics.mean(losses), f"the runs' losses differ: {losses}"
    return {name: [seconds for seconds, _ in runs] for name, runs in results.items()}


def many_ranks(settings: Settings, report: Report) -> None:
    folder = _corpus(MANY_RANKS_LENGTH, settings)
    page_cache.warm(folder)
    schedule = MANY_RANKS | {"world_size": max(8, round(MANY_RANKS["world_size"] * min(settings.scale, 1)))}
    ways = {
        "plain": (False, False),
        "balanced": (True, False),
        "counted": (False, True),
        "both": (True, True),
    }
    rows: list[list[Cell]] = []
    samples = {}
    for name, layout in LAYOUTS.items():
        for mixed in False, True:
            options, case = layout | {"max_length": MANY_RANKS_LENGTH}, name + ", mixed" * mixed
            with started(
                (way, Remote("core", Stream, folder, options, schedule | {"balance": balance}, mixed, counts))
                for way, (balance, counts) in ways.items()
            ) as remotes:
                samples[case] = race(remotes, settings)
            times = {
                way: 1000 * schedule["accumulation"] / rate for way, rate in medians(samples[case]).items()
            }
            rows.append(
                [case, *times.values(), at_most(times["balanced"], MOST_MS) if name == "pack" else None]
            )
    title = f"Milliseconds a step for one rank of {schedule['world_size']:,}"
    report.table(
        title, ["Layout", "Plain", "With balance", "With step_labels", "With both", "Target"], rows, samples
    )


def separated(settings: Settings, report: Report) -> None:
    workload = window(settings.scale)
    page_cache.warm(folder := ours.store(workload))
    plain: dict[str, Any] = {"layout": "window", "max_length": workload.max_length}
    cases = {
        "The usual": (None, None),
        "input_ids and shift_labels": (workload.keys, workload.keys),
        "Those, and position_ids if separated": (workload.keys, [*workload.keys, "position_ids"]),
    }
    rows: list[list[Cell]] = []
    samples = {}
    for case, (keys, separated_keys) in cases.items():
        kinds: dict[str, dict[str, Any]] = {
            "plain": {"keys": keys},
            "separated": {"keys": separated_keys, "separate_documents": True},
        }
        with started(
            (kind, Remote("core", Stream, folder, plain | options, {"batch_size": workload.batch_size}))
            for kind, options in kinds.items()
        ) as remotes:
            samples[case] = race(remotes, settings)
        before, after = (rate * workload.max_length / 1e6 for rate in medians(samples[case]).values())
        rows.append(
            [case, before, after, after / before, None if keys else at_least(after / before, SHARE_OF_PLAIN)]
        )
    title = f"Windows of {workload.batch_size} x {workload.max_length:,}, in millions of tokens a second"
    report.table(title, ["Keys", "Plain", "Separated", "Share of plain", "Target"], rows, samples)


def _corpus(length: int, settings: Settings, sigma: float = SIGMA) -> Path:
    median = MEDIAN_DOCUMENTS[length]
    return store(Documents(round(TOKENS * settings.scale / median / math.exp(sigma**2 / 2)), median, sigma))
