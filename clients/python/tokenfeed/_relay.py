"""Carries calls through a freshly started program, because grpcio hangs in a forked process."""

import contextlib
import os
import socket
import subprocess
from collections.abc import Iterator

import grpc

from tokenfeed import _frames
from tokenfeed._binary import binary
from tokenfeed._channel import SERVICE, CallError, Endpoint, Replies

_CODES = {code.value[0]: code for code in grpc.StatusCode}


class _RelayError(CallError):
    """The relay itself has ended."""


class _Relay:
    """Makes one call at a time, and ends when its socket closes."""

    def __init__(self, endpoint: Endpoint) -> None:
        tls = [f"--tls-name={endpoint.tls_name}", f"--tls-ca={endpoint.authorities}"]
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(None)
        with theirs:
            self._process = subprocess.Popen(
                [binary(), "relay", *tls, "--", endpoint.address],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env={**os.environ, "TOKENFEED_TOKEN": endpoint.token},
                start_new_session=True,
            )

    def send(self, *frames: bytes) -> None:
        self._socket.sendall(b"".join(map(_frames.frame, frames)))

    def receive(self) -> tuple[int, bytes]:
        return _frames.receive(self._socket)

    def interrupt(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._socket.close()


class RelayChannel:
    def __init__(self, endpoint: Endpoint) -> None:
        endpoint.read_authorities()  # the relay could not say what is wrong with them
        self._endpoint = endpoint
        self._idle: list[_Relay] = []

    def call(self, method: str, request: bytes) -> bytes:
        try:
            relay = self._idle.pop()
        except IndexError:
            relay = _Relay(self._endpoint)
        try:
            (reply,) = _exchange(relay, method, request)
        except BaseException as error:
            # One that lives remembers that its server is down, and so fails at once next time.
            if isinstance(error, CallError) and not isinstance(error, _RelayError):
                self._idle.append(relay)
            else:
                relay.close()
            raise
        self._idle.append(relay)
        return reply

    def stream(self, method: str, request: bytes) -> Replies:
        relay = _Relay(self._endpoint)

        def messages() -> Iterator[bytes]:
            with contextlib.closing(relay):
                yield from _exchange(relay, method, request)

        return Replies(messages(), relay.interrupt)


def _exchange(relay: _Relay, method: str, request: bytes) -> Iterator[bytes]:
    try:
        relay.send((SERVICE + method).encode(), request)
        while True:
            kind, data = relay.receive()
            if kind != _frames.MESSAGE:
                break
            yield data
    except OSError as error:
        raise _RelayError(grpc.StatusCode.UNAVAILABLE, str(error)) from None
    if _CODES[kind] != grpc.StatusCode.OK:
        raise CallError(_CODES[kind], data.decode(errors="replace"))
