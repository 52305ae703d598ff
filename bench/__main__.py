"""Runs benchmark suites. Each prints Markdown tables and saves its figures as JSON."""

import argparse
import importlib
import os
import secrets
from pathlib import Path

from bench.harness.report import Report
from bench.harness.settings import DATA, Settings

SUITES = [
    *("stream", "memory", "trainer", "objectives", "storage", "mixing", "streams", "views", "steering"),
    *("tokenize", "build", "load", "clean", "vocabulary", "matrix", "wait", "reading", "find"),
    *("growth", "steps", "frameworks", "embed"),
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)} (default: all)")
    add("--scale", type=float, default=1.0, help="share of the full data to use (default: 1)")
    add("--rounds", type=int, help="alternating rounds (default: 3; 1 for build, matrix, wait)")
    add("--seconds", type=float, default=0.5, help="length of one contender's turn (default: 0.5)")
    add("--contenders", type=_names, default=[], metavar="A,B", help="only those with A or B in their name")
    add("--cases", type=_names, default=[], metavar="A,B", help="only those with A or B in their name")
    add("--prepare", action="store_true", help="generate the data and time nothing")
    add("--results", type=Path, default=DATA / "results", help="folder for SUITE.json")
    add(
        "--extra-text",
        type=Path,
        help="folder whose en_*.txt, zh_*.txt, ja_*.txt and ko_*.txt are tokenized too",
    )
    options = vars(parser.parse_args())
    suites, results = options.pop("suites") or SUITES, options.pop("results")
    if unknown := set(suites) - set(SUITES):
        parser.error(f"no suite named {', '.join(sorted(unknown))}; choose from {', '.join(SUITES)}")
    if options["extra_text"] and not options["extra_text"].is_dir():
        parser.error(f"--extra-text names {options['extra_text']}, which is not a folder")
    settings = Settings(**options)

    os.environ["TOKENFEED_TOKEN"] = secrets.token_hex()
    for name in suites:
        suite = importlib.import_module(f"bench.suites.{name}")
        suite.prepare(settings)
        if not settings.prepare:
            suite.run(settings, Report(results / f"{name}.json", settings))


def _names(text: str) -> list[str]:
    return text.split(",")


main()
