"""tokenfeed's `Mixture` of a workload cut into equal datasets, through the private server."""

from collections.abc import Iterator
from pathlib import Path

import tokenfeed
from bench.loaders import ours
from bench.workloads import titles
from bench.workloads.batches import Batch, Window, Workload

SOURCES = 100


def store(workload: Workload) -> Path:
    def write(folder: Path) -> None:
        folder.mkdir()
        count = len(workload.examples().labels)
        # A part may lack the last classes, and the sources must agree on them.
        classes = None if isinstance(workload, Window) else titles.CLASSES
        for source in range(SOURCES):
            part = slice(count * source // SOURCES, count * (source + 1) // SOURCES)
            ours.build(workload, folder / f"{source:03}", part, label_count=classes)

    return workload.stored(f"ours-in-{SOURCES}", write)


def batches(workload: Workload) -> Iterator[Batch]:
    folders = sorted(store(workload).iterdir())
    sources = [tokenfeed.Dataset(folder, **ours.row_options(workload)) for folder in folders]
    mixture = tokenfeed.Mixture({source: len(source) for source in sources}, rows=sum(map(len, sources)))
    return iter(ours.endless(mixture, workload.batch_size))
