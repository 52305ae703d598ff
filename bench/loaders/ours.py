"""tokenfeed, through a server over TCP or, with no address, through its private local server."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tokenfeed
from bench.workloads.batches import Batch, Window, Workload


def store(workload: Workload, copies: int = 1) -> Path:
    def write(folder: Path) -> None:
        import datasets
        import pyarrow as pa

        tokens, offsets, labels = workload.examples()
        table = pa.table({"input_ids": pa.ListArray.from_arrays(offsets, tokens), "label": labels})
        rows = datasets.Dataset(pa.Table.from_batches(table.to_batches(100_000) * copies), fingerprint="rows")
        label: dict[str, Any] = {} if isinstance(workload, Window) else {"label": "label"}
        tokenfeed.build(rows, out=folder, tokens="input_ids", quiet=True, **label)

    return workload.stored("ours" if copies == 1 else f"ours-x{copies}", write)


def load(workload: Workload, server: str | None = None, copies: int = 1) -> tokenfeed.Dataset:
    folder = store(workload, copies)
    options: dict[str, Any] = (
        {"layout": "window"} if isinstance(workload, Window) else {"padding": "max_length"}
    )
    if server:
        options |= {"server": server, "transport": "socket"}
    source = folder.name if server else str(folder)
    return tokenfeed.Dataset(source, max_length=workload.max_length, keys=workload.keys, **options)


def loader(workload: Workload, server: str | None = None, copies: int = 1) -> Any:
    dataset = load(workload, server, copies)
    return dataset.loader(batch_size=workload.batch_size, shuffle=True, seed=0, epochs=None)


def batches(workload: Workload, server: str | None = None, copies: int = 1) -> Iterator[Batch]:
    return _from_first_request(loader(workload, server, copies))


def _from_first_request(endless: Any) -> Iterator[Batch]:
    """Keeps read-ahead from starting before the clock does."""
    yield from endless
