"""Receives messages on a thread while the training loop works."""

import atexit
import contextlib
import os
import queue
import threading
from collections.abc import Callable, Generator

from tokenfeed._batches.devices import Receive, Unpack
from tokenfeed._batches.tensors import Batch
from tokenfeed._errors import Error
from tokenfeed._transport.messages import Message
from tokenfeed._transport.source import Source
from tokenfeed.v1 import tokenfeed_pb2 as pb

_EXIT_SECONDS = 1


def prefetched(
    source: Source, request: pb.StreamRequest, depth: int, receive: Receive
) -> Generator[tuple[Batch, pb.Batch, bool], None, None]:
    """Yields each batch's tensors and description, and whether it is the last.

    Up to `depth` messages wait. Closing the generator ends the call.
    """
    waiting: queue.Queue[tuple[Message, Unpack] | BaseException] = queue.Queue(depth)
    stopped = threading.Event()
    cancel: Callable[[], object] = stopped.set

    def on_call(cancel_call: Callable[[], object]) -> None:
        nonlocal cancel
        cancel = cancel_call
        if stopped.is_set():
            cancel()

    def read() -> None:
        try:
            for message in source.stream(request, stopped, on_call):
                if not stopped.is_set():
                    waiting.put((message, receive(message.payload)))
        except BaseException as error:
            if not stopped.is_set():
                waiting.put(error)

    def stop() -> None:
        if not stopped.is_set() and getpid() == owner:
            stopped.set()
            cancel()
            with contextlib.suppress(queue.Empty):
                waiting.get_nowait()  # frees a thread that waits to put

    def finish() -> None:
        stop()
        # A thread that is still in torch's upload when Python ends it would abort the process.
        thread.join(_EXIT_SECONDS)

    # Modules may have been emptied by the time that a generator is closed.
    owner, getpid, unregister = os.getpid(), os.getpid, atexit.unregister
    # A thread that is not a daemon would block Ctrl-C and exit.
    thread = threading.Thread(target=read, name="tokenfeed-prefetch", daemon=True)
    thread.start()
    # Later in Python's exit grpcio is half gone, and prints a traceback for a call that is still open.
    atexit.register(finish)
    try:
        while not stopped.is_set():
            item = waiting.get()
            if isinstance(item, BaseException):
                raise item
            message, unpack = item
            final = len(message.batches)
            for count, batch in enumerate(message.batches, 1):
                tensors = unpack(batch)
                if count == final:
                    message.release()  # a batch that fills the ring is followed while the loop works
                yield tensors, batch, message.last and count == final
                if os.getpid() != owner:
                    raise Error(
                        "an iterator cannot cross a fork\nhint: call iter(loader) in the child process"
                    )
            if message.last:
                return
        raise Error("the iterator has stopped, as Python is exiting\nhint: call iter(loader) for another")
    finally:
        unregister(finish)
        stop()
