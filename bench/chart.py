"""Draws the `stream` suite's saved speeds: bench/.venv-core/bin/python -m bench.chart"""

import argparse
import json
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from bench.harness.settings import BENCH, DATA

_TITLES = {"wide": "wide: 32 × 2,048 tokens of 128,256 ids", "classify": "classify: 256 × 32 tokens"}
_OURS = {"tokenfeed, private server": "tokenfeed, one host", "tokenfeed, TCP": "tokenfeed, TCP"}
# One grey and one blue that both light and dark pages can show.
_INK, _BLUE, _GREY = "#767f89", "#2f81f7", "#9aa3ad"
_STYLE: Any = {
    "font.size": 10,
    "text.color": _INK,
    "axes.labelcolor": _INK,
    "ytick.color": _INK,
    "svg.hashsalt": "tokenfeed",  # the same figures give the same file
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.chart", description=__doc__)
    parser.add_argument("--results", type=Path, default=DATA / "results", help="folder with stream.json")
    parser.add_argument(
        "--out", type=Path, default=BENCH.parent / "docs/reference/benchmarks.svg", help="SVG or PNG"
    )
    options = parser.parse_args()
    file = options.results / "stream.json"
    saved = json.loads(file.read_text()) if file.exists() else {"tables": []}
    tables = {table["title"]: table["rows"] for table in saved["tables"]}
    if any(f"{name}: speed" not in tables for name in _TITLES):
        raise SystemExit(f"bench: {file} lacks a table of speeds\nhint: run bench/run stream --cases speed")
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(9, 3.4), layout="constrained")
        panels = figure.subplots(1, len(_TITLES), gridspec_kw={"wspace": 0.06})
        for axes, (name, title) in zip(panels, _TITLES.items(), strict=True):
            _draw(axes, title, tables[f"{name}: speed"])
        note = f"Shuffled int64 batches, each peer in its fastest form. {saved['machine']}"
        if saved["settings"]["scale"] != 1:
            note += f"; scale {saved['settings']['scale']:g}"
        figure.supxlabel(note, fontsize=8.5)
        figure.savefig(options.out, transparent=True, metadata={"Date": None})


def _draw(axes: Any, title: str, rows: list[dict[str, Any]]) -> None:
    unit = list(rows[0])[1]
    rates: dict[str, float] = {}
    for row in sorted(rows, key=lambda row: row[unit], reverse=True):
        rates.setdefault(_OURS.get(row["Loader"]) or row["Loader"].split(",")[0], row[unit])
    colours = [_BLUE if name in _OURS.values() else _GREY for name in rates]
    bars = axes.barh(list(rates), list(rates.values()), color=colours, height=0.66)
    axes.bar_label(bars, [f"{it:,.0f}" if it >= 100 else f"{it:.3g}" for it in rates.values()], padding=3)
    axes.set_title(f"{title}\nmillions of {unit[2:-2]} a second", loc="left", fontsize=10)
    axes.set(xticks=[], xlim=(0, max(rates.values()) * 1.2), frame_on=False)
    axes.tick_params(length=0)
    axes.invert_yaxis()
    for label, colour in zip(axes.get_yticklabels(), colours, strict=True):
        if colour == _BLUE:
            label.set(color=_BLUE, fontweight="bold")


if __name__ == "__main__":
    main()
