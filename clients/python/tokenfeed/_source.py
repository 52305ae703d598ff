"""Reaches a dataset wherever it is served, and reaches it again when the server is lost."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from grpc import StatusCode

from tokenfeed import _private
from tokenfeed._channel import CallError, Channel, GrpcChannel
from tokenfeed._errors import DataError, Error, OptionError, ServerError, StateError
from tokenfeed._messages import Message, read_stream, split
from tokenfeed._relay import RelayChannel
from tokenfeed.v1 import tokenfeed_pb2 as pb

_Request = TypeVar("_Request", pb.DescribeRequest, pb.FetchRequest, pb.ShowRequest, pb.StreamRequest)

# Any other status may pass, so the call is tried again.
_FINAL: dict[StatusCode, type[Error]] = {
    StatusCode.INVALID_ARGUMENT: OptionError,
    StatusCode.NOT_FOUND: DataError,
    StatusCode.DATA_LOSS: DataError,
    StatusCode.FAILED_PRECONDITION: StateError,
    StatusCode.UNAUTHENTICATED: ServerError,
    StatusCode.UNIMPLEMENTED: ServerError,
}

_channels: dict[tuple[int, str, str], Channel] = {}
_forked = False


def _note_fork() -> None:
    # The parent's channels stay in the table, since even freeing one would call into grpcio.
    global _forked
    _forked = True


os.register_at_fork(after_in_child=_note_fork)


@dataclass
class Source:
    """Some rows on a server. It holds no connection, so it pickles and survives a fork."""

    address: str | None
    selection: pb.Selection
    openings: tuple[str, ...]
    """For local paths, what a private server needs to offer each dataset of the selection."""
    token: str | None
    retry_seconds: float
    shares_memory: bool

    def describe(self, request: pb.DescribeRequest) -> pb.DescribeResponse:
        return pb.DescribeResponse.FromString(self._call("Describe", request))

    def fetch(self, rows: list[int]) -> tuple[memoryview, pb.Batch]:
        payload, reply = split(self._call("Fetch", pb.FetchRequest(rows=rows)))
        return payload, reply.batches[0]

    def show(self, request: pb.ShowRequest) -> pb.ShowResponse:
        return pb.ShowResponse.FromString(self._call("Show", request))

    def stream(
        self,
        request: pb.StreamRequest,
        stopped: threading.Event,
        on_call: Callable[[Callable[[], object]], None],
    ) -> Iterator[Message]:
        """Yields messages to the run's end, or until stopped. `on_call` is given each call's cancel."""
        retry, request.shared_memory = _Retry(self), self.shares_memory
        while not stopped.is_set():
            try:
                replies = self._channel(request).stream("Stream", request.SerializeToString())
                on_call(replies.cancel)
                for message in read_stream(replies.messages):
                    retry.succeeded()
                    yield message
                    if message.last:
                        return
                    final = message.batches[-1]
                    request.cursor.epoch, request.cursor.position = final.next_epoch, final.next_position
                raise CallError(StatusCode.UNAVAILABLE, "the stream ended early")
            except CallError as error:
                if not stopped.is_set():
                    stopped.wait(retry.failed(error))

    def _call(self, method: str, request: _Request) -> bytes:
        retry = _Retry(self)
        while True:
            try:
                return self._channel(request).call(method, request.SerializeToString())
            except CallError as error:
                time.sleep(retry.failed(error))

    def _channel(self, request: _Request) -> Channel:
        """Finds the server, and addresses the request to the dataset there."""
        address, token = self.address, ""
        if not self.openings:
            token = (self.token or os.environ.get("TOKENFEED_TOKEN", "")).strip()
            if not (token.isascii() and token.isprintable()):
                raise OptionError("a token must be printable ASCII\nhint: check TOKENFEED_TOKEN")
        elif address is None or not _private.is_running(address):
            address, names = _private.serve(self.openings)
            for part, name in zip(self.selection.sources or [self.selection], names, strict=True):
                part.dataset = name
            self.address = address
        assert address is not None
        request.selection.CopyFrom(self.selection)
        key = (os.getpid(), address, token)
        if key not in _channels:
            _channels[key] = (RelayChannel if _forked else GrpcChannel)(address, token)
        return _channels[key]


class _Retry:
    """Spaces out attempts, and gives up once they have failed for `retry_seconds`."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.succeeded()

    def succeeded(self) -> None:
        self._deadline: float | None = None
        self._delay = 0.025

    def failed(self, error: CallError) -> float:
        """Raises, or returns the seconds to wait."""
        source, address, now = self._source, self._source.address, time.monotonic()
        if error.code in _FINAL:
            raise _FINAL[error.code](str(error)) from None
        if error.code == StatusCode.RESOURCE_EXHAUSTED and "larger than max" in str(error):
            raise OptionError(f"the request is too large: {error}\nhint: ask for fewer rows") from None
        if self._deadline is None:
            self._deadline = now + source.retry_seconds
        if source.openings and address is not None and error.code != StatusCode.RESOURCE_EXHAUSTED:
            _private.stop(address)
            source.address = None
        if now >= self._deadline:
            where = f"at {address} " if address else ""
            raise ServerError(
                f"the server {where}has not served this call for {source.retry_seconds:g} seconds: {error}\n"
                "hint: check that `tokenfeed serve` runs there; retry_seconds sets how long to try"
            ) from None
        self._delay = min(2 * self._delay, 2.0)
        return min(self._delay, self._deadline - now)
