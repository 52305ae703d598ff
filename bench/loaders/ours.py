"""tokenfeed, through a server over TCP or, with no address, through its private local server."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tokenfeed
from bench.workloads.batches import Batch, Window, Workload


def store(workload: Workload, copies: int = 1) -> Path:
    name = "ours" if copies == 1 else f"ours-x{copies}"
    return workload.stored(name, lambda folder: build(workload, folder, copies=copies))


def build(
    workload: Workload, folder: Path, part: slice = slice(None), copies: int = 1, **options: Any
) -> None:
    import datasets
    import pyarrow as pa

    tokens, offsets, labels = workload.examples()
    table = pa.table({"input_ids": pa.ListArray.from_arrays(offsets, tokens), "label": labels})[part]
    rows = datasets.Dataset(pa.Table.from_batches(table.to_batches(100_000) * copies), fingerprint="rows")
    if not isinstance(workload, Window):
        options["label"] = "label"
    tokenfeed.build(rows, out=folder, tokens="input_ids", quiet=True, **options)


def load(workload: Workload, server: str | None = None, copies: int = 1) -> tokenfeed.Dataset:
    folder = store(workload, copies)
    if server:
        return tokenfeed.Dataset(folder.name, server=server, transport="socket", **row_options(workload))
    return tokenfeed.Dataset(folder, **row_options(workload))


def row_options(workload: Workload) -> dict[str, Any]:
    layout = {"layout": "window"} if isinstance(workload, Window) else {"padding": "max_length"}
    return {"max_length": workload.max_length, "keys": workload.keys, **layout}


def endless(dataset: tokenfeed.Dataset, batch_size: int, **options: Any) -> tokenfeed.Loader:
    return dataset.loader(batch_size=batch_size, shuffle=True, seed=0, epochs=None, **options)


def loader(workload: Workload, server: str | None = None, copies: int = 1) -> Any:
    return endless(load(workload, server, copies), workload.batch_size)


def batches(workload: Workload, server: str | None = None, copies: int = 1) -> Iterator[Batch]:
    return _from_first_request(loader(workload, server, copies))


def _from_first_request(shuffled: Any) -> Iterator[Batch]:
    """Keeps read-ahead from starting before the clock does."""
    yield from shuffled
