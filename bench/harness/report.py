"""Figures, judged against their targets, as Markdown on standard output and JSON on disk."""

import dataclasses
import json
import platform
import re
import statistics
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bench.harness.settings import CORES, Settings

Cell = str | float | None
Samples = dict[str, list[float]]


class Report:
    def __init__(self, path: Path, settings: Settings) -> None:
        self._path = path
        self._started = time.monotonic()
        self._saved: dict[str, Any] = {
            "machine": _machine(),
            "settings": dataclasses.asdict(settings),
            "tables": [],
        }
        print(f"\n## {path.stem}\n\n{self._saved['machine']}; scale {settings.scale:g}", flush=True)

    def table(
        self, title: str, columns: Sequence[str], rows: Sequence[Sequence[Cell]], samples: object = None
    ) -> None:
        """Prints and saves at once, so that a later failure loses nothing."""
        if not rows:
            return
        print(f"\n### {title}\n")
        for row in [columns, ["---"] * len(columns), *rows]:
            print("|", " | ".join(map(_text, row)), "|", flush=True)
        named_rows = [dict(zip(columns, row, strict=True)) for row in rows]
        self._saved["tables"].append({"title": title, "rows": named_rows, "samples": samples})
        self._saved["seconds"] = round(time.monotonic() - self._started)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.write_text(json.dumps(self._saved, indent=1, default=str))


def medians(samples: Mapping[str, Sequence[float]]) -> dict[str, float]:
    return {name: statistics.median(values) for name, values in samples.items()}


def ratio(numerator: float | None, denominator: float | None) -> float | None:
    return numerator / denominator if numerator is not None and denominator else None


def at_least(value: float | None, target: float | None) -> str | None:
    if value is None or target is None:
        return None
    return f"at least {target:g}: {'met' if value >= target else 'MISSED'}"


def at_most(value: float | None, target: float | None) -> str | None:
    if value is None or target is None:
        return None
    return f"at most {_text(target)}: {'met' if value <= target else 'MISSED'}"


def _text(cell: Cell) -> str:
    if cell is None or isinstance(cell, str):
        return cell or ""
    return f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:.3g}"


def _machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{CORES} cores of {model[1] if model else platform.machine()}, Python {platform.python_version()}"
