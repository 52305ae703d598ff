"""Times a loader whose bytes are not in memory yet, inside its contender's process."""

import time
from typing import NamedTuple

import psutil

from bench.loaders.reader import Reader, check

# A longer wait for a batch is taken to be for the disk.
_WAIT_SECONDS = 0.001
# Enough to take the batches of one message, which arrive together.
_DRAIN_SECONDS = 0.005


class DiskTurn(NamedTuple):
    cold_rate: float
    first_second_rate: float


class BucketTurn(NamedTuple):
    rate: float
    first_batch_seconds: float
    share_of_epoch: float


class ColdReader(Reader):
    def from_disk(self, cold_bytes: float) -> DiskTurn:
        """The cold rate ends when `cold_bytes` have been read and the batches made of them have arrived."""
        self.open()
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]

        def bytes_read() -> int:
            return sum(process.io_counters().read_bytes for process in processes)

        most_rows, limit = len(self._workload.rows()) / 10, bytes_read() + cold_bytes
        rows, elapsed, cold_rate = 0, 0.0, None
        filled_at = float("inf")
        start = time.perf_counter()
        while elapsed < 1 and rows < most_rows:
            batch = next(self._batches)
            before, elapsed = elapsed, time.perf_counter() - start
            waited = elapsed - before > _WAIT_SECONDS
            if cold_rate is None and before >= filled_at and (waited or elapsed > filled_at + _DRAIN_SECONDS):
                cold_rate = rows / before
            elif cold_rate is None and waited and bytes_read() >= limit:
                filled_at = elapsed
            rows += self._batch_size
        check(self._workload, batch)
        return DiskTurn(cold_rate or rows / elapsed, rows / elapsed)

    def from_bucket(self, seconds: float) -> BucketTurn:
        """From opening the dataset to the end of its first epoch, or of the time."""
        epoch = len(self._workload.rows()) // self._batch_size * self._batch_size
        start = time.perf_counter()
        first_batch_seconds = elapsed = self.seconds_to_first_batch()
        rows = self._batch_size
        # Peers drop a few rows for each worker, and would pause to begin another epoch.
        while elapsed < seconds and rows < 0.99 * epoch - 2 * self._batch_size:
            next(self._batches)
            rows, elapsed = rows + self._batch_size, time.perf_counter() - start
        check(self._workload, next(self._batches))
        return BucketTurn(rows / elapsed, first_batch_seconds, rows / epoch)
