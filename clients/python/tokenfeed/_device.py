"""Sends a message's narrow payload to a device once, and widens each batch there."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from tokenfeed._errors import OptionError
from tokenfeed._tensors import Batch, fill_runs, to_tensors, widen
from tokenfeed.v1 import tokenfeed_pb2 as pb

Unpack = Callable[[pb.Batch], Batch]
Receive = Callable[[memoryview], Unpack]

_DTYPES = {
    pb.TYPE_UINT8: torch.uint8,
    pb.TYPE_UINT16: torch.int16,  # few kernels take uint16, so the sign is masked off after widening
    pb.TYPE_INT16: torch.int16,
    pb.TYPE_INT32: torch.int32,
    pb.TYPE_INT64: torch.int64,
    pb.TYPE_FLOAT32: torch.float32,
    pb.TYPE_BOOL: torch.bool,
}
_WIDEST = 8


def check(device: Any) -> torch.device:
    try:
        checked = torch.device(device)
    except (RuntimeError, TypeError) as error:
        raise OptionError(f'device is {device!r}: {error}\nhint: name one such as "cuda"') from None
    if checked.type == "cuda" and not torch.cuda.is_available():
        raise OptionError(f"device is {device!r}, but torch finds no GPU\nhint: leave device out")
    return checked


def receiver(device: torch.device | None) -> Receive:
    """Call it on the loop's thread, whose current GPU "cuda" means. Its result runs on any thread."""
    if device is None or device.type == "cpu":
        return lambda payload: functools.partial(to_tensors, payload)
    return Uploader(device)


class Uploader:
    def __init__(self, device: torch.device) -> None:
        self._stream: Any = torch.cuda.Stream(device) if device.type == "cuda" else None  # type: ignore[no-untyped-call]
        self._device = device if self._stream is None else self._stream.device

    def __call__(self, payload: memoryview) -> Unpack:
        if self._stream is None:
            return functools.partial(_to_tensors, payload, self._upload(payload))
        with torch.cuda.stream(self._stream):
            uploaded = self._upload(payload)
            arrival = self._stream.record_event()

        def unpack(batch: pb.Batch) -> Batch:
            # Waiting for the whole copy stream would also wait for later messages.
            stream = torch.cuda.current_stream(self._device)
            stream.wait_event(arrival)
            uploaded.record_stream(stream)
            return _to_tensors(payload, uploaded, batch)

        return unpack

    def _upload(self, payload: memoryview) -> torch.Tensor:
        pinned = self._stream is not None
        # Tensors are aligned when the payload's end is.
        start = -len(payload) % _WIDEST
        # torch reuses pinned memory, and only once the copy from it has ended.
        host = torch.empty(start + len(payload), dtype=torch.uint8, device="cpu", pin_memory=pinned)
        host.numpy()[start:] = np.frombuffer(payload, np.uint8)
        return host.to(self._device, non_blocking=pinned)[start:]


def _to_tensors(payload: memoryview, uploaded: torch.Tensor, batch: pb.Batch) -> Batch:
    # Plain numbers are read on the host, where they cost no wait for the device.
    return {
        tensor.key: _widen(uploaded, tensor) if tensor.dimensions else widen(payload, tensor).item()
        for tensor in batch.tensors
    }


def _widen(uploaded: torch.Tensor, tensor: pb.Tensor) -> torch.Tensor:
    stored, dimensions = uploaded[tensor.offset :].view(_DTYPES[tensor.stored]), tensor.dimensions
    size = stored.element_size()
    shape, strides = (tensor.rows, tensor.columns), (tensor.row_stride // size, 1)
    narrow = stored.as_strided(shape[:dimensions], strides[:dimensions])
    wide = narrow.to(_DTYPES[tensor.type], copy=True, memory_format=torch.contiguous_format)
    if tensor.stored == pb.TYPE_UINT16:
        wide &= 0xFFFF
    fill_runs(wide.view(-1), tensor)
    return wide
