"""Chooses a replica for each attempt at a call, and decides when to give up."""

import logging
import math
import time
from collections.abc import Callable

from grpc import StatusCode

from tokenfeed._errors import DataError, Error, OptionError, ServerError, StateError
from tokenfeed._transport.channel import CallError, Endpoint

# No replica would answer otherwise, or none that did could be trusted.
_FINAL: dict[StatusCode, type[Error]] = {
    StatusCode.INVALID_ARGUMENT: OptionError,
    StatusCode.DATA_LOSS: DataError,
    StatusCode.FAILED_PRECONDITION: StateError,
}
# This replica will not serve the call, but another may. Any other status may pass.
_REFUSALS: dict[StatusCode, type[Error]] = {
    StatusCode.ABORTED: DataError,
    StatusCode.NOT_FOUND: DataError,
    StatusCode.UNAUTHENTICATED: ServerError,
    StatusCode.UNIMPLEMENTED: ServerError,
}
LACKS_LIST = StatusCode.OUT_OF_RANGE
# The server is well, but is full, cannot reach its store or its files, or has evicted a view's list.
DELAYS = (StatusCode.RESOURCE_EXHAUSTED, StatusCode.DEADLINE_EXCEEDED, LACKS_LIST)
_OUT_OF_REACH = "the data is out of reach"
_SHUN_SECONDS = 30
_NOTICE_SECONDS = 10
_FIRST_PAUSE, _LONGEST_PAUSE = 0.025, 2.0

_shunned_until: dict[Endpoint, float] = {}
_reported: set[Endpoint] = set()


def lasting(error: CallError) -> type[Error] | None:
    """What to raise for a failure that waiting would not mend."""
    return _FINAL.get(error.code) or _REFUSALS.get(error.code)


def shun(endpoint: Endpoint) -> None:
    """Has calls prefer other replicas for a while."""
    _shunned_until[endpoint] = time.monotonic() + _SHUN_SECONDS


def report(lost: Endpoint, error: CallError, instead: Endpoint) -> None:
    """Tells of a replica's loss, once until it has served again."""
    if lost not in _reported:
        _reported.add(lost)
        logging.getLogger("tokenfeed").warning(
            "tokenfeed goes on with %s, as %s failed: %s", instead, lost, error
        )


class Failover:
    """Tries each replica in turn, and then all again with pauses, for `seconds`."""

    def __init__(
        self, find: Callable[[bool], list[Endpoint]], share: Callable[[], int], seconds: float
    ) -> None:
        """`find` lists the replicas, afresh if asked. `share` numbers this reader among its job's."""
        self._find, self._share, self._seconds = find, share, seconds
        self._failures: dict[Endpoint, CallError] = {}
        self._deadline: float | None = None
        self._notice_at = math.inf
        self._pause = _FIRST_PAUSE

    def choose(self) -> Endpoint:
        self._endpoints = endpoints = self._find(self._deadline is not None and not self._failures)
        if len(endpoints) == 1:
            return endpoints[0]
        untried = [endpoint for endpoint in endpoints if endpoint not in self._failures] or endpoints
        now = time.monotonic()
        good = [endpoint for endpoint in untried if _shunned_until.get(endpoint, now) <= now] or untried
        # Readers stay with their own replica, and those of a lost one spread over the rest.
        turn, own = divmod(self._share(), len(endpoints))
        return endpoints[own] if endpoints[own] in good else good[turn % len(good)]

    def succeeded(self, endpoint: Endpoint) -> None:
        if _reported:
            _reported.discard(endpoint)
        if self._deadline is None:
            return
        for lost, error in self._failures.items():
            report(lost, error, endpoint)
        _shunned_until.pop(endpoint, None)
        self._failures, self._deadline, self._pause = {}, None, _FIRST_PAUSE

    def failed(self, endpoint: Endpoint, error: CallError) -> float:
        """Raises, or returns the seconds to wait."""
        if error.code in _FINAL:
            several = error.code == StatusCode.DATA_LOSS and len(self._endpoints) > 1
            raise _FINAL[error.code](f"{endpoint}: {error}" if several else str(error)) from None
        if error.code == StatusCode.RESOURCE_EXHAUSTED and "larger than max" in str(error):
            raise OptionError(f"the request is too large: {error}\nhint: ask for less at a time") from None
        now = time.monotonic()
        if self._deadline is None:
            self._deadline, self._notice_at = now + self._seconds, now + _NOTICE_SECONDS
        shun(endpoint)
        self._failures[endpoint] = error
        if any(other not in self._failures for other in self._endpoints):
            return 0
        if now >= self._deadline or all(map(lasting, self._failures.values())):
            raise self._error() from None
        if now >= self._notice_at:
            self._notice_at = math.inf
            logging.getLogger("tokenfeed").warning(
                "tokenfeed is waiting for a server, for up to %.0f more seconds. %s",
                self._deadline - now,
                "; ".join(f"{lost} failed: {error}" for lost, error in self._failures.items()),
            )
        self._failures, self._pause = {}, min(2 * self._pause, _LONGEST_PAUSE)
        return min(self._pause, self._deadline - now)

    def _error(self) -> Error:
        lines = [
            f"{lost}: {error}"
            if lasting(error)
            else f"{lost} has not served this call for {self._seconds:g} seconds: {error}"
            for lost, error in self._failures.items()
        ]
        for kind in filter(None, map(lasting, self._failures.values())):
            return kind("\n".join(lines))
        hint = "check that `tokenfeed serve` runs there, and that both sides agree on TLS"
        for lost, error in self._failures.items():
            if error.is_distrust:
                trusted = lost.authorities or "the system's list"
                hint = f"its TLS certificate must name {lost.tls_name}, and be signed by one in {trusted}"
        reached = all(error.code in DELAYS for error in self._failures.values())
        hint = f"hint: {'' if reached else hint + '; '}retry_seconds sets how long to try"
        lost_files = all(_OUT_OF_REACH in str(error) for error in self._failures.values())
        return (DataError if lost_files else ServerError)("\n".join([*lines, hint]))
