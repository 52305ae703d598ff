"""Carries calls to a server, as bytes."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import grpc

SERVICE = "/tokenfeed.v1.LoaderService/"


class CallError(Exception):
    """A call ended with a status other than OK."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


class Replies(NamedTuple):
    messages: Iterator[bytes]
    cancel: Callable[[], object]
    """May be called from any thread."""


class Channel(Protocol):
    def call(self, method: str, request: bytes) -> bytes: ...

    def stream(self, method: str, request: bytes) -> Replies: ...


_OPTIONS = {
    "grpc.enable_http_proxy": 0,
    "grpc.enable_retries": 0,
    "grpc.max_receive_message_length": -1,
    # Left to itself, grpcio buffers over 100 MB for a loop that has paused.
    "grpc.http2.bdp_probe": 0,
    "grpc.http2.lookahead_bytes": 4 << 20,
    # Pings notice a server that has frozen.
    "grpc.keepalive_time_ms": 10_000,
    "grpc.keepalive_timeout_ms": 10_000,
    "grpc.http2.ping_timeout_ms": 10_000,
    "grpc.http2.max_pings_without_data": 0,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1_000,
    "grpc.min_reconnect_backoff_ms": 5_000,  # despite its name, the time allowed for connecting
    # The prefetch thread reads its stream itself, with no second thread between.
    "SingleThreadedUnaryStream": 1,
}


class GrpcChannel:
    def __init__(self, address: str, token: str) -> None:
        # Once it has freed a block this large, glibc keeps that much instead of faulting it in anew
        # for every message.
        bytes(8 << 20)
        self._channel = grpc.insecure_channel(address, list(_OPTIONS.items()))
        self._methods: dict[str, grpc.UnaryUnaryMultiCallable[bytes, bytes]] = {}
        self._metadata = (("authorization", f"Bearer {token}"),) if token else None

    def call(self, method: str, request: bytes) -> bytes:
        if method not in self._methods:
            self._methods[method] = self._channel.unary_unary(SERVICE + method)
        try:
            return self._methods[method](request, metadata=self._metadata)
        except grpc.RpcError as error:
            raise _failure(error) from None

    def stream(self, method: str, request: bytes) -> Replies:
        invoke: grpc.UnaryStreamMultiCallable[bytes, bytes] = self._channel.unary_stream(SERVICE + method)
        call = invoke(request, metadata=self._metadata)

        def messages() -> Iterator[bytes]:
            try:
                yield from call
            except grpc.RpcError as error:
                raise _failure(error) from None

        return Replies(messages(), call.cancel)


def _failure(error: grpc.RpcError) -> CallError:
    return CallError(error.code(), error.details() or error.code().name)
