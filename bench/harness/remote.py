"""An object that lives in a process of its own, under one of the benchmark's environments."""

import contextlib
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection, Pipe
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, cast

import psutil

from bench.harness.settings import BENCH

T = TypeVar("T")
R = TypeVar("R")
P = ParamSpec("P")


class Remote(Generic[T]):
    """Creating one returns at once, so that several start together. The first call waits for the start."""

    def __init__(self, environment: str, create: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> None:
        self._pipe, far_end = Pipe()
        python = BENCH / f".venv-{environment}/bin/python"
        with far_end:
            self._process = subprocess.Popen(
                [python, "-m", __name__, str(far_end.fileno())],
                pass_fds=[far_end.fileno()],
                cwd=BENCH.parent,
                stdout=sys.stderr,
            )
        self._pipe.send((create, args, kwargs))
        self._started = False

    @property
    def pid(self) -> int:
        return self._process.pid

    def wait(self) -> None:
        if not self._started:
            self._started = True
            self._receive()

    def call(self, method: Callable[Concatenate[T, P], R], *args: P.args, **kwargs: P.kwargs) -> R:
        self.wait()
        self._pipe.send((method.__name__, args, kwargs))
        return cast(R, self._receive())

    def family(self) -> list[psutil.Process]:
        """The process itself, then its workers and servers."""
        process = psutil.Process(self.pid)
        return [process, *process.children(recursive=True)]

    def suspend(self) -> None:
        self._signal_family(psutil.Process.suspend)

    @contextlib.contextmanager
    def awake(self) -> Iterator[None]:
        self._signal_family(psutil.Process.resume)
        yield
        self.suspend()

    def __enter__(self) -> "Remote[T]":
        return self

    def __exit__(self, *_: object) -> None:
        family = self.family()
        self._signal_family(psutil.Process.resume)
        self._pipe.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(10)
        for process in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self._process.wait()

    def _signal_family(self, send: Callable[[psutil.Process], None]) -> None:
        for process in self.family():
            with contextlib.suppress(psutil.NoSuchProcess):
                send(process)

    def _receive(self) -> Any:
        result, failure = self._pipe.recv()
        if failure:
            raise RuntimeError(f"a contender failed:\n{failure}")
        return result


def _requests(pipe: Connection) -> Iterator[Any]:
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            yield pipe.recv()


def _serve(pipe: Connection) -> None:
    try:
        requests = _requests(pipe)
        create, args, kwargs = next(requests)
        target = create(*args, **kwargs)
        pipe.send((None, None))
        for method, args, kwargs in requests:
            pipe.send((getattr(target, method)(*args, **kwargs), None))
    except Exception:
        with contextlib.suppress(ConnectionError):
            pipe.send((None, traceback.format_exc()))


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
