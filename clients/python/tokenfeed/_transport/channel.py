"""Carries calls to a server, as bytes."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

import grpc

from tokenfeed._errors import OptionError

# grpcio reads this at its first use. Its fork handlers can deadlock the child inside fork(), and are
# not needed, since a forked process calls through the relay.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

_SERVICE = "/tokenfeed.v1.LoaderService/"


@dataclass(frozen=True)
class Endpoint:
    """One server, and how to call it."""

    name: str
    address: str
    """Empty if the name has none."""
    token: str = field(default="", repr=False)
    tls_name: str = ""
    """What the server's certificate must say, or empty for no TLS."""
    authorities: str = ""
    """A PEM file of those to trust."""

    def __str__(self) -> str:
        is_plain = self.address in ("", self.name) or self.address.startswith("unix:")
        return self.name if is_plain else f"{self.name} ({self.address})"

    def read_authorities(self) -> bytes | None:
        if not self.authorities:
            return None
        hint = (
            "hint: tls= and TOKENFEED_CA name the PEM certificate of the authority that signed the server's"
        )
        try:
            certificates = Path(self.authorities).read_bytes()
        except OSError as error:
            raise OptionError(f"cannot read {self.authorities}: {error.strerror}\n{hint}") from None
        if b"-----BEGIN CERTIFICATE-----" not in certificates:
            raise OptionError(f"{self.authorities} holds no PEM certificate\n{hint}")
        return certificates


class CallError(Exception):
    """A call ended with a status other than OK."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code

    @property
    def is_distrust(self) -> bool:
        """Whether the server's certificate was refused, which grpcio and the relay say only in words."""
        words = "CERTIFICATE_VERIFY_FAILED|Hostname Verification|x509:"
        return self.code == grpc.StatusCode.UNAVAILABLE and re.search(words, str(self)) is not None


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
    def __init__(self, endpoint: Endpoint) -> None:
        # Once it has freed a block this large, glibc keeps that much instead of faulting it in anew
        # for every message.
        bytes(8 << 20)
        if endpoint.tls_name:
            # The name is checked, though one of its addresses is called.
            options = [*_OPTIONS.items(), ("grpc.ssl_target_name_override", endpoint.tls_name)]
            trust = grpc.ssl_channel_credentials(endpoint.read_authorities())
            self._channel = grpc.secure_channel(endpoint.address, trust, options)
        else:
            self._channel = grpc.insecure_channel(endpoint.address, list(_OPTIONS.items()))
        self._methods: dict[str, grpc.UnaryUnaryMultiCallable[bytes, bytes]] = {}
        self._metadata = (("authorization", f"Bearer {endpoint.token}"),) if endpoint.token else None

    def call(self, method: str, request: bytes) -> bytes:
        if method not in self._methods:
            self._methods[method] = self._channel.unary_unary(_SERVICE + method)
        try:
            return self._methods[method](request, metadata=self._metadata)
        except grpc.RpcError as error:
            raise _failure(error) from None

    def stream(self, method: str, request: bytes) -> Replies:
        invoke: grpc.UnaryStreamMultiCallable[bytes, bytes] = self._channel.unary_stream(_SERVICE + method)
        call = invoke(request, metadata=self._metadata)

        def messages() -> Iterator[bytes]:
            try:
                yield from call
            except grpc.RpcError as error:
                raise _failure(error) from None

        return Replies(messages(), call.cancel)


def _failure(error: grpc.RpcError) -> CallError:
    return CallError(error.code(), error.details() or error.code().name)
