"""Generated files: made once, and complete or absent."""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from bench.harness.settings import DATA


def cached(name: str | Path, write: Callable[[Path], object]) -> Path:
    """The file or folder `name` under the data folder, written first if it is missing."""
    path = DATA / name
    if not path.exists():
        print(f"making {path.relative_to(DATA)}", file=sys.stderr, flush=True)
        staging = path.with_name(f"{path.name}.partial")
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir(parents=True)
        write(staging / path.name)
        (staging / path.name).rename(path)
        shutil.rmtree(staging)
    return path
