"""How well each shuffle mixes a file sorted by class, and what its order makes a small cache fetch."""

import collections
import importlib
from typing import Any, NamedTuple

import numpy as np

from bench.harness.remote import Remote
from bench.harness.report import Cell, Report
from bench.harness.settings import Settings
from bench.workloads.class_sorted import (
    BATCH_SIZE,
    CLASSES,
    ROW_BYTES,
    ROW_TOKENS,
    ClassSorted,
    Epoch,
    Numbers,
    class_sorted,
)

STRETCH_BATCHES = 16
CACHE_SHARE = 1 / 8
# Our blocks' edges and MosaicML's varying block sizes both take up to a quarter more than is asked for.
CACHE_MARGIN = 1.25
# In the equal cache, the peers' files are as small as our blocks. Larger ones mix worse.
BLOCK_ROWS = 256


class Order(NamedTuple):
    module: str
    options: dict[str, Any]
    environment: str = "core"
    file_bytes: int | None = None


class Reading:
    """Lives in a contender's process."""

    def __init__(self, module: str, data: ClassSorted) -> None:
        self._module, self._data = importlib.import_module(f"bench.orders.{module}"), data

    def store(self, order: Order) -> None:
        self._module.store(self._data, order.file_bytes)

    def epoch(self, order: Order) -> Epoch:
        folder = self._module.store(self._data, order.file_bytes)
        return Epoch(*self._module.epoch(folder, **order.options))


def _orders(data: ClassSorted, settings: Settings) -> dict[tuple[str, str], Order]:
    blocks, small = max(int(data.rows * CACHE_SHARE / CACHE_MARGIN / BLOCK_ROWS), 1), BLOCK_ROWS * ROW_BYTES
    ours = {"shuffle": "block", "block_tokens": BLOCK_ROWS * ROW_TOKENS, "blocks_per_group": blocks}
    mosaic = {"shuffle_block_size": blocks * BLOCK_ROWS}
    orders = {
        ("defaults", "tokenfeed, full"): Order("ours", {"shuffle": True}),
        ("defaults", "tokenfeed, block"): Order("ours", {"shuffle": "block"}),
        ("defaults", "MosaicML Streaming"): Order("mosaic", {}, "mosaic"),
        ("defaults", "LitData"): Order("lit_data", {}),
        ("equal cache", "tokenfeed, block"): Order("ours", ours),
        **{
            ("equal cache", f"MosaicML Streaming, {name}"): Order(
                "mosaic", mosaic | {"shuffle_algo": name}, "mosaic", small
            )
            for name in ("py1e", "py1br")
        },
        ("equal cache", "LitData"): Order("lit_data", {"item_shuffle_window": "full"}, file_bytes=small),
    }
    return {
        (case, name): order
        for (case, name), order in orders.items()
        if settings.wants_case(case) and settings.wants_contender(name)
    }


def prepare(settings: Settings) -> None:
    _for_each_order(settings, Reading.store)


def run(settings: Settings, report: Report) -> None:
    data, epochs = class_sorted(settings.scale), _for_each_order(settings, Reading.epoch)
    tables: dict[str, list[list[Cell]]] = collections.defaultdict(list)
    for case, name in _orders(data, settings):
        epoch, block = epochs[case, name], epochs.get((case, "tokenfeed, block"))
        assert np.array_equal(np.sort(epoch.rows), np.arange(data.rows)), (
            f"{name} does not give each row once"
        )
        classes = np.count_nonzero(_class_counts(epoch, data, BATCH_SIZE), axis=1)
        distances = _distances(epoch, data)
        figures = [_downloads(epoch), classes.mean(), classes.min(), distances.mean(), distances.max()]
        over_block = block and float(distances.mean() / _distances(block, data).mean())
        tables[case].append([name, *map(float, figures), over_block])
    columns = [
        "Order",
        "Downloads",
        "Classes in a batch",
        "Fewest",
        "Distance",
        "Worst",
        "Distance over block's",
    ]
    megabytes = data.rows * ROW_BYTES / 1e6
    for case, rows in tables.items():
        sizes = f"{megabytes:,.0f} MB of {CLASSES} classes, and a cache of {megabytes * CACHE_SHARE:,.0f} MB"
        report.table(f"{case}: {sizes}", columns, rows)


def _for_each_order(settings: Settings, method: Any) -> dict[tuple[str, str], Any]:
    """One process serves all the orders of a library."""
    data = class_sorted(settings.scale)
    results: dict[tuple[str, str], Any] = {}
    orders = _orders(data, settings)
    for module, environment in dict.fromkeys((order.module, order.environment) for order in orders.values()):
        with Remote(environment, Reading, module, data) as reading:
            results |= {
                key: reading.call(method, order) for key, order in orders.items() if order.module == module
            }
    return results


def _downloads(epoch: Epoch) -> float:
    """How often each byte is fetched by a cache that drops the least recently used piece, and keeps one."""
    sizes, room = epoch.piece_rows.tolist(), len(epoch.rows) * CACHE_SHARE
    held: collections.OrderedDict[int, int] = collections.OrderedDict()
    fetched = 0
    for piece in np.repeat(np.arange(len(sizes)), sizes)[epoch.rows].tolist():
        if piece in held:
            held.move_to_end(piece)
            continue
        held[piece] = sizes[piece]
        fetched, room = fetched + sizes[piece], room - sizes[piece]
        while room < 0 and len(held) > 1:
            room += held.popitem(last=False)[1]
    return fetched / len(epoch.rows)


def _class_counts(epoch: Epoch, data: ClassSorted, rows: int) -> Numbers:
    """For each whole run of this many rows, how many each class has."""
    classes = data.classes(epoch.rows[: data.rows // rows * rows]).reshape(-1, rows)
    return np.array([np.bincount(run, minlength=CLASSES) for run in classes])


def _distances(epoch: Epoch, data: ClassSorted) -> np.typing.NDArray[np.float64]:
    """Total variation between each stretch's class shares and the whole's: 0 is alike, and 1 disjoint."""
    rows = min(STRETCH_BATCHES * BATCH_SIZE, data.rows // 2)
    return np.asarray(np.abs(_class_counts(epoch, data, rows) / rows - 1 / CLASSES).sum(axis=1) / 2)
