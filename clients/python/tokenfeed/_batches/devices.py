"""Puts batches on a device. A GPU gets a message's narrow payload once, and widens each batch there."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from tokenfeed import _versions
from tokenfeed._batches.tensors import Batch, fill_runs, read_number, to_tensors
from tokenfeed._errors import OptionError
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
    if checked.type == "cuda" and (checked.index or 0) >= torch.cuda.device_count():
        raise OptionError(
            f"device is {device!r}, but torch finds only {torch.cuda.device_count()} GPUs\n"
            "hint: they are numbered from 0 on each host, so use the local rank"
        )
    return checked


def receiver(device: torch.device | None) -> Receive:
    """Call it on the loop's thread, whose current GPU "cuda" means.

    Its result is for the prefetch thread, and what that returns is for the loop's thread again.
    """
    _versions.check_numpy()
    if device is None or device.type == "cpu":
        return lambda payload: functools.partial(to_tensors, payload)
    if device.type == "cuda":
        return _Uploader(device)
    # MPS can abort when two threads use it, and other devices promise no more.
    return lambda payload: functools.partial(_moved, device, payload)


def _moved(device: torch.device, payload: memoryview, batch: pb.Batch) -> Batch:
    return {
        key: value.to(device) if isinstance(value, torch.Tensor) else value
        for key, value in to_tensors(payload, batch).items()
    }


class _Uploader:
    def __init__(self, device: torch.device) -> None:
        self._stream: Any = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]
        self._device = self._stream.device

    def __call__(self, payload: memoryview) -> Unpack:
        # A new thread is on GPU 0. Pinning memory there, or going back to its stream, would open a context.
        torch.cuda.set_device(self._device)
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
        # Tensors are aligned when the payload's end is.
        start = -len(payload) % _WIDEST
        # torch reuses pinned memory, and only once the copy from it has ended.
        host = torch.empty(start + len(payload), dtype=torch.uint8, device="cpu", pin_memory=True)
        host.numpy()[start:] = np.frombuffer(payload, np.uint8)
        return host.to(self._device, non_blocking=True)[start:]


def _to_tensors(payload: memoryview, uploaded: torch.Tensor, batch: pb.Batch) -> Batch:
    # Plain numbers are read on the host, where they cost no wait for the device.
    return {
        tensor.key: _widen(uploaded, tensor) if tensor.dimensions else read_number(payload, tensor)
        for tensor in batch.tensors
    }


def _count_up(lengths: torch.Tensor, rows: int, columns: int) -> torch.Tensor:
    # Given its result's size, repeat_interleave does not wait for the device.
    starts = (lengths.cumsum(0) - lengths).repeat_interleave(lengths, output_size=rows * columns)
    return (torch.arange(rows * columns, device=lengths.device) - starts).view(rows, columns)


def _widen(uploaded: torch.Tensor, tensor: pb.Tensor) -> torch.Tensor:
    stored, dimensions = uploaded[tensor.offset :].view(_DTYPES[tensor.stored]), tensor.dimensions
    if tensor.segments:
        return _count_up(stored[: tensor.segments], tensor.rows, tensor.columns)
    size = stored.element_size()
    shape, strides = (tensor.rows, tensor.columns), (tensor.row_stride // size, 1)
    narrow = stored.as_strided(shape[:dimensions], strides[:dimensions])
    wide = narrow.to(_DTYPES[tensor.type], copy=True, memory_format=torch.contiguous_format)
    if tensor.stored == pb.TYPE_UINT16:
        wide &= 0xFFFF
    if tensor.cells:
        cells = uploaded[tensor.offset + tensor.cells_after :].view(torch.int64)[: tensor.cells]
        wide.view(-1).index_fill_(0, cells, tensor.fill)
    fill_runs(wide.view(-1), tensor)
    return wide
