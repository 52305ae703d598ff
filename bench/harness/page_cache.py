"""Makes files warm or cold."""

import os
from pathlib import Path


def files(path: Path) -> list[Path]:
    return [path] if path.is_file() else [file for file in sorted(path.rglob("*")) if file.is_file()]


def warm(path: Path) -> None:
    buffer = bytearray(1 << 22)
    for file in files(path):
        with file.open("rb", buffering=0) as stream:
            while stream.readinto(buffer):
                pass


def evict(path: Path) -> None:
    """The kernel keeps pages that any process has mapped, so close the files first."""
    for file in files(path):
        with file.open("rb") as stream:
            os.fsync(stream.fileno())
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
