"""Runs the parts of a build as Ray tasks."""

import contextlib
import datetime
import importlib
import os
import posixpath
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tokenfeed._errors import Error

_RETRIES = 3


@contextlib.contextmanager
def built_parts(
    arguments: list[str], out: str, count: int | None, threads: int, tokenizer: str | None, skips: bool
) -> Iterator[list[str]]:
    """Build every part beside `out`, and yield their places.

    `tokenizer` is a folder that only this machine has. Parts stay after a failure, so the next
    attempt builds only the missing ones.
    """
    ray = _connect()
    if count is None:
        count = max(int(ray.cluster_resources().get("CPU", 0)) // threads, 1)
    path, mark, signature = out.partition("?") if "://" in out else (os.path.abspath(out), "", "")
    parent, name = posixpath.split(path.rstrip("/"))
    # A hidden folder is never taken for input.
    folder = posixpath.join(parent, f".{name}.parts")
    places = [f"{folder}/{index}{mark}{signature}" for index in range(count)]
    files = ray.put({file.name: file.read_bytes() for file in _files(tokenizer)})
    task = ray.remote(num_cpus=threads, max_retries=_RETRIES, retry_exceptions=[ChildProcessError])(_task())
    flags = ["--quiet", "--overwrite", f"--threads={threads}", f"--today={datetime.date.today()}"]
    waiting = {
        task.remote(
            [*flags, f"--part={i}/{count}", f"--out={place}", *arguments], os.getcwd(), files, skips
        ): i
        for i, place in enumerate(places)
    }
    try:
        _await(ray, waiting, quiet="--quiet=True" in arguments)
    finally:
        for reference in waiting:
            ray.cancel(reference)
    yield places
    with contextlib.suppress(OSError):
        os.rmdir(folder)


def _connect() -> Any:
    try:
        ray = importlib.import_module("ray")
    except ImportError:
        raise Error('engine="ray" needs Ray\nhint: pip install ray') from None
    if not ray.is_initialized():
        ray.init()
    return ray


def _files(folder: str | None) -> list[Path]:
    return [file for file in Path(folder).iterdir() if file.is_file()] if folder else []


def _await(ray: Any, waiting: dict[Any, int], quiet: bool) -> None:
    count = len(waiting)
    while waiting:
        [done], _ = ray.wait(list(waiting))
        part = f"{waiting.pop(done)}/{count}"
        try:
            problem = ray.get(done)
        except ray.exceptions.RayError as error:
            raise Error(
                f"Ray could not build part {part}: {error}\n"
                "hint: every node needs tokenfeed installed, and the inputs and the output within its reach"
            ) from error
        if problem:
            raise Error(f"part {part}: {problem}")
        if not quiet:
            print(f"built {count - len(waiting)} of {count} parts", file=sys.stderr, flush=True)


def _task() -> Any:
    """Nested functions travel by value, so workers import neither this package nor PyTorch."""

    def run(command: list[str], folder: str | None) -> tuple[int, str]:
        """Return the status and the error. Notices of a wait are printed at once, for Ray to pass on."""
        error = []
        with subprocess.Popen(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        ) as process:
            assert process.stderr is not None
            try:
                for line in process.stderr:
                    if line.startswith("waiting for "):
                        print(line, end="", file=sys.stderr, flush=True)
                    else:
                        error.append(line)
            except BaseException:  # Ray has cancelled the task
                process.kill()
                raise
        return process.returncode, "".join(error)

    def build_part(arguments: list[str], folder: str, tokenizer: dict[str, bytes], skips: bool) -> str:
        """Return the build's error, or ""."""
        command = [importlib.import_module("_tokenfeed_command").binary_path(), "build"]
        with tempfile.TemporaryDirectory() as scratch:
            if tokenizer:
                saved = Path(scratch, "tokenizer")
                saved.mkdir()
                for name, data in tokenizer.items():
                    (saved / name).write_bytes(data)
                command.append(f"--tokenizer={saved}")
            if skips:  # the part carries the list to the merge
                command.append(f"--rejects={scratch}/rejects")
            status, error = run(command + arguments, folder if os.path.isdir(folder) else None)
        if status < 0:
            raise ChildProcessError(f"the build was killed by signal {-status}")
        if status == 0:
            return ""
        return error.removeprefix("tokenfeed: ").strip() or f"it ended with status {status}"

    return build_part
