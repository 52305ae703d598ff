"""An endless stream through the private server, with any options."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tokenfeed
from bench.harness.stopwatch import Stopwatch


class Stream(Stopwatch):
    def __init__(
        self,
        folder: Path,
        options: dict[str, Any],
        schedule: dict[str, Any],
        mixed: bool = False,
        counts: bool = False,
    ) -> None:
        super().__init__(schedule["batch_size"])
        if mixed:
            halves = (tokenfeed.Dataset(folder, half, **options) for half in ("train[:50%]", "train[50%:]"))
            dataset: tokenfeed.Dataset = tokenfeed.Mixture(
                dict(zip(halves, (7, 3), strict=True)), rows=10**10
            )
        else:
            dataset = tokenfeed.Dataset(folder, **options)
        # A batch that crossed an epoch's end would not be balanced, and so would cost less.
        loader = dataset.loader(shuffle=True, epochs=10**9, drop_last=True, **schedule)
        self._batches = _with_counts(loader) if counts else iter(loader)
        assert next(self._batches)["input_ids"].shape == (schedule["batch_size"], options["max_length"])


def _with_counts(loader: tokenfeed.Loader) -> Iterator[dict[str, Any]]:
    for batch in loader:
        assert loader.step_labels
        yield batch
