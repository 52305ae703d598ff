"""Frames on a Unix socket: a byte for the kind, a length, and that many bytes."""

import socket
import struct

MESSAGE = 255
"""The kind of a reply that holds a message. Other kinds are status codes."""

_HEADER = struct.Struct("<BI")


def frame(data: bytes) -> bytes:
    return _HEADER.pack(0, len(data)) + data


def receive(connection: socket.socket) -> tuple[int, bytes]:
    kind, size = _HEADER.unpack(_read(connection, _HEADER.size))
    return kind, _read(connection, size) if size else b""


def _read(connection: socket.socket, size: int) -> bytes:
    data = connection.recv(size, socket.MSG_WAITALL)
    while len(data) < size:  # a signal cut the wait short
        if not (more := connection.recv(size - len(data), socket.MSG_WAITALL)):
            raise ConnectionError("the other end has closed")
        data += more
    return data
