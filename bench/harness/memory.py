"""A process's memory, in MB, as Linux reports it."""

import contextlib
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from threading import Event, Thread
from typing import NamedTuple

import psutil

# "Unchanged" allows for the garbage collector's phase and the allocator's slack.
_SLACK_SHARE, _SLACK_MB = 0.1, 4


class Memory(NamedTuple):
    private: float = 0
    shared: float = 0
    page_tables: float = 0
    resident: float = 0


def of_process(pid: int) -> Memory:
    fields = _fields(pid, "status")
    return Memory(*(fields.get(name, 0) for name in ("RssAnon", "RssShmem", "VmPTE", "VmRSS")))


def private_of_family(family: Iterable[psutil.Process]) -> float:
    """Pss_Anon is RssAnon with the pages that forked workers share counted once."""
    return sum(_fields(process.pid, "smaps_rollup").get("Pss_Anon", 0) for process in family)


def peaks(pids: list[int], during: Callable[[], object]) -> list[Memory]:
    return _highest(lambda: [of_process(pid) for pid in pids], during)


def peak_of_private_server(client: int, during: Callable[[], object]) -> Memory:
    """The server may start only in `during`."""
    servers: list[psutil.Process] = []

    def sample() -> list[Memory]:
        if not servers:
            # Until it runs its own command, a child shows its parent's memory.
            servers.extend(child for child in psutil.Process(client).children() if "serve" in child.cmdline())
        return [of_process(servers[0].pid) if servers else Memory()]

    (peak,) = _highest(sample, during)
    assert servers, "the client started no server"
    return peak


def unchanged_limit(megabytes: float | None) -> float | None:
    return None if megabytes is None else megabytes * (1 + _SLACK_SHARE) + _SLACK_MB


def _highest(sample: Callable[[], list[Memory]], during: Callable[[], object]) -> list[Memory]:
    highest = [Memory() for _ in sample()]
    done = Event()

    def watch() -> None:
        while not done.wait(0.02):
            highest[:] = [Memory(*map(max, peak, now)) for peak, now in zip(highest, sample(), strict=True)]

    watcher = Thread(target=watch)
    watcher.start()
    try:
        during()
    finally:
        done.set()
        watcher.join()
    return highest


def _fields(pid: int, file: str) -> dict[str, float]:
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        text = Path(f"/proc/{pid}/{file}").read_text()
        return {name: int(size) * 1024 / 1e6 for name, size in re.findall(r"(\w+):\s+(\d+) kB", text)}
    return {}
