"""Times an endless stream of batches, inside its contender's process."""

import time
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from bench.harness.remote import Remote
from bench.harness.report import Samples
from bench.harness.rounds import by_name, each
from bench.harness.settings import Settings

# Long enough to use up whatever was read ahead while the contender waited for its turn.
_LEAD_IN_SECONDS = 0.2
_SETTLING_SECONDS, _MOST_SETTLING_SPELLS = 0.4, 10


class Stopwatch:
    """A subclass sets `_batches`."""

    def __init__(self, batch_size: int) -> None:
        self._batch_size = batch_size
        self._batches: Iterator[Any] = iter([])

    def settle(self) -> None:
        """Reads until the rate stops rising: first touches of pages, and their checksums, are then behind."""
        before = 0.0
        for _ in range(_MOST_SETTLING_SPELLS):
            rate = self._read(_SETTLING_SECONDS)
            if rate < before * 1.05:
                return
            before = rate

    def rows_per_second(self, seconds: float) -> float:
        self._read(_LEAD_IN_SECONDS)
        return self._read(seconds)

    def _read(self, seconds: float, most_rows: float = float("inf")) -> float:
        batches, batch_size = self._batches, self._batch_size
        rows, elapsed = 0, 0.0
        start = time.perf_counter()
        while elapsed < seconds and rows < most_rows:
            next(batches)
            rows += batch_size
            elapsed = time.perf_counter() - start
        return rows / elapsed


S = TypeVar("S", bound=Stopwatch)


def race(remotes: Mapping[str, Remote[S]], settings: Settings) -> Samples:
    """Each contender's rows a second, in each round."""
    each(remotes, lambda remote: remote.call(Stopwatch.settle))
    return by_name(
        each(remotes, lambda remote: remote.call(Stopwatch.rows_per_second, settings.seconds))
        for _ in settings.round_numbers()
    )
