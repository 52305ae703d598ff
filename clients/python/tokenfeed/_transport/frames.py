"""Carries calls in plain frames on a Unix socket, for the two cases where grpcio will not do.

It hangs in a forked process, which therefore calls through a freshly started relay. And its cost would
be most of a small fetch's, so a private server answers those on a socket of its own.
server/frames.go describes the protocol.
"""

import atexit
import contextlib
import os
import select
import socket
import struct
import subprocess
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from grpc import StatusCode

from tokenfeed._binary import binary
from tokenfeed._transport import private
from tokenfeed._transport.channel import CallError, Endpoint, Replies

_HEADER = struct.Struct("<BI")
_METHODS = {
    name: number
    for number, name in enumerate(
        ["Describe", "Fetch", "Show", "Stream", "Read", "SendList", "Change", "Trace"]
    )
}
_MESSAGE = 255
_CODES = {code.value[0]: code for code in StatusCode}
_SILENT_SECONDS = 5
_POLL_SECONDS = 0.0001


class _Connection(NamedTuple):
    """Carries one call at a time."""

    socket: socket.socket
    relay: subprocess.Popen[bytes] | None = None

    def send(self, method: str, request: bytes) -> None:
        self.socket.sendall(_HEADER.pack(_METHODS[method], len(request)) + request)

    def poll(self) -> None:
        """Stays awake for a moment, since being woken takes longer than a small fetch does."""
        watch, end = select.poll(), time.perf_counter() + _POLL_SECONDS
        watch.register(self.socket, select.POLLIN)
        while not watch.poll(0) and time.perf_counter() < end:
            pass

    def receive(self) -> tuple[int, bytes]:
        kind, size = _HEADER.unpack(self._read(_HEADER.size))
        return kind, self._read(size) if size else b""

    def _read(self, size: int) -> bytes:
        data = self.socket.recv(size, socket.MSG_WAITALL)
        while len(data) < size:  # a signal cut the wait short
            if not (more := self.socket.recv(size - len(data), socket.MSG_WAITALL)):
                raise ConnectionError("the other end has closed")
            data += more
        return data

    def interrupt(self) -> None:
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        if self.relay:
            self.relay.kill()
            self.relay.wait()
        self.socket.close()


class FramedChannel:
    def __init__(self, connect: Callable[[], _Connection]) -> None:
        self._connect = connect
        # A connection is here only between calls, so no two threads share one, and none has a reply waiting.
        self._idle: list[_Connection] = []
        _channels.append(self)

    def call(self, method: str, request: bytes) -> bytes:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._connect()
        try:
            connection.send(method, request)
            connection.poll()
            kind, reply = connection.receive()
        except BaseException as error:
            connection.close()
            raise _as_call_error(error) from None
        # A relay is kept after a failure too: it remembers that its server is down, and fails at once.
        self._idle.append(connection)
        if kind != _MESSAGE:
            raise CallError(_CODES[kind], reply.decode(errors="replace"))
        return reply

    def stream(self, method: str, request: bytes) -> Replies:
        connection = self._connect()

        def messages() -> Iterator[bytes]:
            with contextlib.closing(connection):
                try:
                    connection.send(method, request)
                    while (frame := connection.receive())[0] == _MESSAGE:
                        yield frame[1]
                except OSError as error:
                    raise _as_call_error(error) from None
            if _CODES[frame[0]] != StatusCode.OK:
                raise CallError(_CODES[frame[0]], frame[1].decode(errors="replace"))

        return Replies(messages(), connection.interrupt)


def _as_call_error(error: BaseException) -> BaseException:
    # Any other error, such as a signal handler's, is the caller's.
    is_lost = isinstance(error, OSError) and (error.errno or isinstance(error, ConnectionError))
    return CallError(StatusCode.UNAVAILABLE, str(error)) if is_lost else error


def through_relay(endpoint: Endpoint) -> FramedChannel:
    endpoint.read_authorities()  # the relay could not say what is wrong with them
    tls = [f"--tls-name={endpoint.tls_name}", f"--tls-ca={endpoint.authorities}"]

    def start() -> _Connection:
        ours, theirs = socket.socketpair()
        ours.settimeout(None)
        with theirs:
            relay = subprocess.Popen(
                [binary(), "relay", *tls, "--", endpoint.address],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env={**os.environ, "TOKENFEED_TOKEN": endpoint.token},
                start_new_session=True,
            )
        return _Connection(ours, relay)

    return FramedChannel(start)


def to_private_server(address: str) -> FramedChannel:
    """It answers only fetches, and a long silence ends one. gRPC can then tell what is wrong."""

    def connect() -> _Connection:
        ours = socket.socket(socket.AF_UNIX)
        ours.settimeout(None)
        # Python's own timeout would add a system call to every read and write.
        for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
            ours.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", _SILENT_SECONDS, 0))
        if not private.is_running(address) or ours.connect_ex(os.path.join(private.folder(address), "fetch")):
            ours.close()
            raise CallError(StatusCode.UNAVAILABLE, "the private server has ended")
        return _Connection(ours)

    return FramedChannel(connect)


_channels: list[FramedChannel] = []
_abandoned: list[_Connection] = []  # Popen warns if it is dropped while its process runs


@atexit.register
def _close_sockets() -> None:
    """A relay ends when its socket closes, so a forked child must not hold its parent's open."""
    for channel in _channels:
        while channel._idle:
            _abandoned.append(channel._idle.pop())
            _abandoned[-1].socket.close()


os.register_at_fork(after_in_child=_close_sockets)
