"""Alternating rounds, so that a drift in the machine's speed falls on every contender alike."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

from bench.harness.remote import Remote

T = TypeVar("T")
R = TypeVar("R")


@contextlib.contextmanager
def started(remotes: Iterable[tuple[str, Remote[T]]]) -> Iterator[dict[str, Remote[T]]]:
    """Starts the contenders together and suspends them: some poll while idle, and would slow the others."""
    with contextlib.ExitStack() as stack:
        by_name = {name: stack.enter_context(remote) for name, remote in remotes}
        for remote in by_name.values():
            remote.wait()
            remote.suspend()
        yield by_name


def each(remotes: Mapping[str, Remote[T]], measure: Callable[[Remote[T]], R]) -> dict[str, R]:
    """Gives each contender one turn with the machine to itself."""
    results = {}
    for name, remote in remotes.items():
        with remote.awake():
            results[name] = measure(remote)
    return results


def by_name(rounds: Iterable[Mapping[str, R]]) -> dict[str, list[R]]:
    samples: dict[str, list[R]] = {}
    for results in rounds:
        for name, result in results.items():
            samples.setdefault(name, []).append(result)
    return samples
