"""Fetches rows from a private server without gRPC, whose cost would be most of a small batch's."""

import atexit
import os
import socket
import struct

from tokenfeed import _frames, _private

_SILENT_SECONDS = 5

# A connection is here only between calls, so no two threads share one, and none has a reply waiting.
_idle: dict[str, list[socket.socket]] = {}


def fetch(address: str, request: bytes) -> bytes | None:
    """Returns None after any failure or a long silence. gRPC can then tell what is wrong."""
    try:
        connection = _idle[address].pop()
    except LookupError:
        if not (opened := _connect(address)):
            return None
        connection = opened
    try:
        connection.sendall(_frames.frame(request))
        kind, reply = _frames.receive(connection)
    except BaseException as error:
        connection.close()
        # Any other error, such as a signal handler's, is the caller's.
        if isinstance(error, ConnectionError | BlockingIOError):
            return None
        raise
    _idle.setdefault(address, []).append(connection)
    return reply if kind == _frames.MESSAGE else None


def _connect(address: str) -> socket.socket | None:
    if not _private.is_running(address):
        return None
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(None)
    # Python's own timeout would add a system call to every read and write.
    for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
        connection.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", _SILENT_SECONDS, 0))
    if connection.connect_ex(os.path.join(_private.folder(address), "fetch")):
        connection.close()
        return None
    return connection


@atexit.register
def _close_idle() -> None:
    while _idle:
        for connection in _idle.popitem()[1]:
            connection.close()


os.register_at_fork(after_in_child=_close_idle)
