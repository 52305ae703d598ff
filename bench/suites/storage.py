"""Data that is not ready in memory: cold files, compressed shards, and an S3 bucket."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from bench.harness import page_cache
from bench.harness.remote import Remote
from bench.harness.report import Cell, Report, at_least, at_most, medians, ratio
from bench.harness.rounds import by_name, each, started
from bench.harness.settings import DATA, Settings
from bench.harness.stopwatch import race
from bench.loaders import numpy_gather, ours
from bench.loaders.cold import BucketTurn, ColdReader, DiskTurn
from bench.loaders.reader import Contender, Reader
from bench.suites import stream
from bench.suites.stream import GATHER, LIBRARIES
from bench.workloads.batches import Workload, wide, window
from bench.workloads.english import English, first_pass
from tests import seaweedfs

OURS, BLOCK = "tokenfeed", 'tokenfeed, shuffle="block"'
ZSTD, ZSTD_UNCACHED = "tokenfeed, zstd", "tokenfeed, zstd, no frame cache"
FROM_BUCKETS = {name: it for name, it in LIBRARIES.items() if it.module in ("lit_data", "mosaic")}
FROM_BUCKETS["LitData, 16 chunks ahead"] = Contender("lit_data", {"ahead": 16})
# The other ways to use `datasets` are slower, as the stream suite shows.
FASTEST_LIBRARIES = {name: it for name, it in LIBRARIES.items() if "way" not in it.options}
COLD_SHARE, BUCKET_SECONDS = 0.5, 8
TIMES_COLD_GATHER, SHARE_OF_RAW_SIZE, SHARE_OF_FIRST_BATCH = 5, 0.8, 0.5
TIMES_FROM_BUCKET = {"window": 2, "wide": 3.5}


def prepare(settings: Settings) -> None:
    stream.prepare(settings)
    if settings.wants_case("zstd/speed"):
        _compressed(English(window(settings.scale).size))
    if settings.wants_case("zstd/size"):
        _compressed(first_pass(settings.scale))
        ours.store(first_pass(settings.scale))
    if any(settings.wants_case(f"s3/{name}") for name in TIMES_FROM_BUCKET):
        subprocess.run([seaweedfs.INSTALL], check=True)


def run(settings: Settings, report: Report) -> None:
    for workload in stream.workloads(settings):
        if settings.wants_case(f"cold/{workload.name}"):
            cold(workload, settings, report)
    for name, case in {"zstd/size": zstd_size, "zstd/speed": zstd_speed}.items():
        if settings.wants_case(name):
            case(settings, report)
    for workload in window(settings.scale), wide(settings.scale):
        if settings.wants_case(f"s3/{workload.name}"):
            bucket(workload, settings, report)


def cold(workload: Workload, settings: Settings, report: Report) -> None:
    contenders = {OURS: Contender("ours", {}), GATHER: stream.SCRIPTS[GATHER]}
    folders = {OURS: ours.store(workload), GATHER: numpy_gather.store(workload)}

    def turns() -> Iterator[dict[str, DiskTurn]]:
        for _ in settings.round_numbers():
            for name, contender in contenders.items():
                with _start(contender, workload) as remote:
                    remote.wait()
                    page_cache.evict(folders[name])
                    yield {name: remote.call(ColdReader.from_disk, COLD_SHARE * _size(folders[name]))}

    samples = by_name(turns())
    rates = medians({name: [turn.cold_rate for turn in taken] for name, taken in samples.items()})
    later = medians({name: [turn.first_second_rate for turn in taken] for name, taken in samples.items()})
    times = rates[OURS] / rates[GATHER]
    rows: list[list[Cell]] = [
        [OURS, rates[OURS], None, None, later[OURS]],
        [GATHER, rates[GATHER], times, at_least(times, TIMES_COLD_GATHER), later[GATHER]],
    ]
    columns = ["Loader", "Rows/s until half is cached", "tokenfeed over it", "Target", "In the first second"]
    report.table(f"{workload.name}: cold files", columns, rows, samples)


def zstd_size(settings: Settings, report: Report) -> None:
    text = first_pass(settings.scale)
    raw, compressed = _size(ours.store(text)), _size(_compressed(text))
    row: list[Cell] = [
        text.size,
        raw,
        compressed,
        compressed / raw,
        at_most(compressed / raw, SHARE_OF_RAW_SIZE),
    ]
    report.table("zstd: size", ["Tokens", "Raw bytes", "Compressed", "Share", "Target"], [row])


def zstd_speed(settings: Settings, report: Report) -> None:
    """What is not compressed is read as fast whatever it holds, so the others keep their random ids."""
    plain = window(settings.scale)
    text = English(plain.size)
    url = str(_compressed(text))
    compressed = {
        ZSTD: Contender("ours_stored", {"url": url}),
        ZSTD_UNCACHED: Contender(
            "ours_stored", {"url": url, "variables": {"TOKENFEED_FRAME_CACHE_BYTES": "0"}}
        ),
    }
    contenders = settings.chosen(compressed | {OURS: Contender("ours", {})} | FASTEST_LIBRARIES)
    with started(
        (name, it.start(text if name in compressed else plain, opened=False))
        for name, it in contenders.items()
    ) as remotes:
        each(remotes, lambda remote: remote.call(Reader.open_and_check))
        for path in {Path(url), *(plain.path(it.module) for it in contenders.values())}:
            page_cache.warm(path)
        samples = race(remotes, settings)
    rates = medians(samples)
    fastest = max(FASTEST_LIBRARIES, key=lambda name: rates.get(name, 0))
    rows: list[list[Cell]] = []
    for name, rate in rates.items():
        rows.append([name, rate * plain.max_length / 1e6])
        for times in ratio(rates.get(ZSTD), rate), ratio(rates.get(ZSTD_UNCACHED), rate):
            rows[-1] += [times, at_least(times, 1 if name == fastest else None)]
    columns = ["Loader", "M tokens/s", "zstd over it", "Target", "With no frame cache", "Target with none"]
    report.table("zstd: speed", columns, rows, samples)


def bucket(workload: Workload, settings: Settings, report: Report) -> None:
    if not seaweedfs.WEED.exists():
        reason = "SeaweedFS is not installed, for want of micromamba"
        report.table(f"{workload.name}: from S3", ["Skipped"], [[reason]])
        return
    both = {OURS: Contender("ours_stored", {}), BLOCK: Contender("ours_stored", {"shuffle": "block"})}
    contenders = settings.chosen(both | FROM_BUCKETS)
    folders = {name: workload.path(it.module.removesuffix("_stored")) for name, it in contenders.items()}
    # TLS, as buckets are really read, and as LitData's downloader requires.
    with seaweedfs.running(DATA, tls=True) as server:
        urls = {
            folder: server.upload(folder, f"s3://{seaweedfs.BUCKET}/{folder.name}")
            for folder in set(folders.values())
        }
        os.sync()

        def turn(name: str) -> tuple[BucketTurn, int]:
            before, contender = server.bytes_sent(), contenders[name]
            with (
                tempfile.TemporaryDirectory(dir=DATA) as cache,
                mock.patch.dict(os.environ, server.variables),
            ):
                os.environ.pop("AWS_PROFILE", None)
                options = contender.options | {"url": urls[folders[name]], "cache": cache}
                with _start(contender._replace(options=options), workload) as remote:
                    taken = remote.call(ColdReader.from_bucket, BUCKET_SECONDS)
            return taken, server.bytes_sent() - before

        samples = by_name({name: turn(name) for name in contenders} for _ in settings.round_numbers(1))
    _report_bucket(samples, workload, report)


def _report_bucket(
    samples: dict[str, list[tuple[BucketTurn, int]]], workload: Workload, report: Report
) -> None:
    rates = medians({name: [turn.rate for turn, _ in turns] for name, turns in samples.items()})
    firsts = medians(
        {name: [turn.first_batch_seconds for turn, _ in turns] for name, turns in samples.items()}
    )
    shares = medians({name: [turn.share_of_epoch for turn, _ in turns] for name, turns in samples.items()})
    sent = medians({name: [count for _, count in turns] for name, turns in samples.items()})
    rows: list[list[Cell]] = [
        [name, rate * workload.max_length / 1e6, firsts[name] * 1000, shares[name], sent[name] / 1e6]
        for name, rate in rates.items()
    ]
    columns = ["Loader", "M tokens/s", "First batch, ms", "Share of the epoch read", "MB downloaded"]
    report.table(f"{workload.name}: from S3 with an empty cache", columns, rows, samples)

    peers = rates.keys() & FROM_BUCKETS
    rows = []
    for name in (name for name in rates if peers and name not in peers):
        times = rates[name] / max(rates[peer] for peer in peers)
        share = firsts[name] / min(firsts[peer] for peer in peers)
        fast_enough = at_least(times, TIMES_FROM_BUCKET[workload.name])
        rows.append([name, times, fast_enough, share, at_most(share, SHARE_OF_FIRST_BATCH)])
    columns = ["Loader", "Rate over the best", "Target", "First batch over the best", "Target for it"]
    report.table(f"{workload.name}: from S3, against the libraries", columns, rows)


def _start(contender: Contender, workload: Workload) -> Remote[ColdReader]:
    return Remote(contender.environment, ColdReader, contender, workload, False)


def _compressed(workload: Workload) -> Path:
    return workload.stored("ours-zstd", lambda folder: ours.build(workload, folder, compress="zstd"))


def _size(folder: Path) -> int:
    return sum(file.stat().st_size for file in page_cache.files(folder))
