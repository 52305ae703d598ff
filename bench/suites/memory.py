"""Memory of the server and the client, streaming and paused, at two sizes of the classify workload."""

import contextlib
import time

from bench.harness import memory, page_cache
from bench.harness.binary import serving
from bench.harness.memory import Memory, unchanged_limit
from bench.harness.report import Cell, Report, at_most
from bench.harness.settings import Settings
from bench.loaders import ours
from bench.loaders.reader import Contender, Reader
from bench.workloads.batches import Workload, classify

COPIES = [1, 10]
MOST_MB = {"server": 64, "client": 48}
STREAMING_TURNS, PAUSED_TURNS = 16, 6


def prepare(settings: Settings) -> None:
    for copies in _sizes(settings):
        ours.store(classify(settings.scale), copies)


def run(settings: Settings, report: Report) -> None:
    workload = classify(settings.scale)
    for transport in filter(settings.wants_contender, ["TCP", "private server"]):
        sizes = {
            copies: _measure(workload, copies, transport == "TCP", settings) for copies in _sizes(settings)
        }
        rows: list[list[Cell]] = []
        for copies, measured in sizes.items():
            for (process, state), used in measured.items():
                small = sizes[1][process, state].private if copies > 1 and 1 in sizes else None
                verdicts = (
                    at_most(used.private, MOST_MB[process]),
                    at_most(used.private, unchanged_limit(small)),
                )
                rows.append([workload.size * copies, process, state, *used[:3], *verdicts])
        columns = ["Examples", "Process", "State", "Private", "Shared", "Page tables", "Target", "Unchanged"]
        report.table(f"{transport}: peak MB, for the client above its imports", columns, rows)


def _sizes(settings: Settings) -> list[int]:
    return [copies for copies in COPIES if settings.wants_case(f"{20 * copies}M")]


def _measure(workload: Workload, copies: int, tcp: bool, settings: Settings) -> dict[tuple[str, str], Memory]:
    folder = ours.store(workload, copies)
    page_cache.warm(folder)
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(serving(folder)) if tcp else None
        contender = Contender("ours", {"server": server and server.address, "copies": copies})
        client = stack.enter_context(contender.start(workload, opened=False))
        client.wait()
        imports = memory.of_process(client.pid)
        client.call(Reader.seconds_to_first_batch)
        pids = [server.pid if server else client.family()[1].pid, client.pid]
        states = {
            "streaming": lambda: client.call(Reader.rows_per_second, settings.seconds * STREAMING_TURNS),
            "paused": lambda: time.sleep(settings.seconds * PAUSED_TURNS),
        }
        measured = {}
        for state, during in states.items():
            measured["server", state], peak = memory.peaks(pids, during)
            measured["client", state] = Memory(
                *(after - before for after, before in zip(peak, imports, strict=True))
            )
        return measured
