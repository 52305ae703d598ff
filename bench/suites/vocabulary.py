"""Training byte-level BPE, beside `tokenizers`."""

import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.harness import page_cache
from bench.harness.report import Cell, Report, at_least, at_most, ratio
from bench.harness.rounds import by_name
from bench.harness.settings import DATA, Settings
from bench.vocabularies import corpora, trainers
from bench.vocabularies.trainers import Training

LANGUAGES = ["english", "japanese", "chinese"]
OURS, PEER = "tokenfeed", "tokenizers 0.23"
CONTENDERS = {OURS: trainers.ours, PEER: trainers.hugging_face}
TIMES_PEER, SHARE_OF_MEMORY, MOST_TOKENS = 3, 0.5, 1.01
# Linear, but for tables that no longer fit the processor's caches.
COPIES, MOST_GROWTH = 10, 12


def prepare(settings: Settings) -> None:
    for language in _languages(settings, "tenfold"):
        _worn_files(language, settings)
    for language in _languages(settings, "speed"):
        corpora.split(language, settings.scale)


def run(settings: Settings, report: Report) -> None:
    size = max(1000, round(32_000 * min(settings.scale, 1)))
    with tempfile.TemporaryDirectory(dir=DATA) as folder:
        _race(settings, report, size, Path(folder))
        if settings.wants_contender(OURS):
            _grow(settings, report, size, Path(folder, OURS))


def _languages(settings: Settings, case: str) -> Iterator[str]:
    return (language for language in LANGUAGES if settings.wants_case(f"{case}/{language}"))


def _worn_files(language: str, settings: Settings) -> list[Path]:
    file, _ = corpora.split(language, settings.scale)
    return [corpora.worn_copies(file, copies) for copies in (1, COPIES)]


def _typical(trainings: list[Training]) -> Training:
    seconds, private_mb = zip(*trainings, strict=True)
    return Training(statistics.median(seconds), max(private_mb))


def _race(settings: Settings, report: Report, size: int, folder: Path) -> None:
    rows: list[list[Cell]] = []
    verdicts: list[list[Cell]] = []
    samples = {}
    names = list(filter(settings.wants_contender, CONTENDERS))
    for language in _languages(settings, "speed"):
        print(language, file=sys.stderr)
        file, held_out = corpora.split(language, settings.scale)
        page_cache.warm(file)
        samples[language] = by_name(
            {name: CONTENDERS[name](file, size, folder / name) for name in names}
            for _ in settings.round_numbers(default=2)
        )
        found = {name: _typical(trainings) for name, trainings in samples[language].items()}
        tokens = {name: trainers.count_tokens(folder / name, held_out, size) for name in names}
        rows += ([language, file.stat().st_size / 1e6, name, *found[name], tokens[name]] for name in names)
        if len(names) == len(CONTENDERS):
            speed = ratio(found[PEER].seconds, found[OURS].seconds)
            memory = ratio(found[OURS].private_mb, found[PEER].private_mb)
            length = tokens[OURS] / tokens[PEER]
            judged: list[Cell] = [
                speed,
                at_least(speed, TIMES_PEER),
                memory,
                at_most(memory, SHARE_OF_MEMORY),
            ]
            verdicts.append([language, *judged, f"{length:.4f}", at_most(length, MOST_TOKENS)])
    columns = ["Text", "MB", "Trainer", "Seconds", "Peak private MB", "Held-out tokens"]
    report.table(f"Byte-level BPE of {size:,} tokens", columns, rows, samples)
    columns = ["Text", "Speed", "Speed target", "Memory", "Memory target", "Tokens", "Tokens target"]
    report.table(f"{OURS} over {PEER}", columns, verdicts)


def _grow(settings: Settings, report: Report, size: int, out: Path) -> None:
    rows: list[list[Cell]] = []
    for language in _languages(settings, "tenfold"):
        files = _worn_files(language, settings)
        for file in files:
            page_cache.warm(file)
        rounds = [
            [trainers.ours(file, size, out) for file in files] for _ in settings.round_numbers(default=2)
        ]
        small, large = (_typical(list(trainings)) for trainings in zip(*rounds, strict=True))
        growth = large.seconds / small.seconds
        megabytes = files[1].stat().st_size / 1e6
        rows.append([language, megabytes, *small, *large, growth, at_most(growth, MOST_GROWTH)])
    columns = ["Text", "MB", "Seconds for a tenth", "Its peak MB", "Seconds", "Peak MB", "Growth", "Target"]
    report.table("Ten times the input", columns, rows)
