"""The tokenfeed command under test."""

import contextlib
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class Server(NamedTuple):
    address: str
    pid: int


def command(*arguments: str | Path) -> list[str]:
    binary = os.environ["TOKENFEED_BINARY"]
    if not Path(binary).exists():
        raise SystemExit(f"bench: {binary} does not exist\nhint: run make build")
    return [binary, *map(str, arguments)]


@contextlib.contextmanager
def serving(dataset: Path) -> Iterator[Server]:
    arguments = command("serve", "--log-level", "warn", dataset, "--listen", "127.0.0.1:0")
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            line = process.stdout.readline()
            if not line.startswith("listening on "):
                raise RuntimeError(f"tokenfeed serve printed {line!r} in place of its address")
            yield Server(line.split()[-1], process.pid)
        finally:
            process.kill()
