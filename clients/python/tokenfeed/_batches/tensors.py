"""Widens the server's narrow views into arrays that the caller owns. It knows nothing of layouts."""

import functools
import struct
from typing import Any

import numpy as np
import numpy.typing as npt
import torch

from tokenfeed import _versions
from tokenfeed.v1 import tokenfeed_pb2 as pb

Batch = dict[str, Any]

DTYPES: dict[int, np.dtype[Any]] = {
    pb.TYPE_UINT8: np.dtype("u1"),
    pb.TYPE_UINT16: np.dtype("<u2"),
    pb.TYPE_INT16: np.dtype("<i2"),
    pb.TYPE_INT32: np.dtype("<i4"),
    pb.TYPE_INT64: np.dtype("<i8"),
    pb.TYPE_FLOAT32: np.dtype("<f4"),
    pb.TYPE_BOOL: np.dtype("?"),
}
_INT64 = DTYPES[pb.TYPE_INT64]
_NUMBERS = {pb.TYPE_INT64: struct.Struct("<q"), pb.TYPE_BOOL: struct.Struct("?")}


def read_number(payload: memoryview, tensor: pb.Tensor) -> Any:
    """The value of a tensor with no dimensions."""
    return _NUMBERS[tensor.stored].unpack_from(payload, tensor.offset)[0]


def widen(payload: memoryview, tensor: pb.Tensor) -> npt.NDArray[Any]:
    stored = DTYPES[tensor.stored]
    if tensor.dimensions == 1:  # a vector has nothing to fill
        return np.frombuffer(payload, stored, tensor.rows, tensor.offset).astype(DTYPES[tensor.type])
    shape, strides = (tensor.rows, tensor.columns), (tensor.row_stride, stored.itemsize)
    if segments := tensor.segments:
        counts = _counting((shape[1] - 1).bit_length())
        lengths = np.frombuffer(payload, stored, segments, tensor.offset).tolist()
        return np.ndarray(shape, _INT64, bytearray().join([counts[:length] for length in lengths]))
    array = np.ndarray(shape, stored, payload, tensor.offset, strides).astype(DTYPES[tensor.type], "C")
    if cells := tensor.cells:
        array.put(np.frombuffer(payload, _INT64, cells, tensor.offset + tensor.cells_after), tensor.fill)
    if tensor.runs:
        fill_runs(array.reshape(-1), tensor)
    return array


@functools.lru_cache(4)
def _counting(bits: int) -> memoryview:
    """0, 1, 2 and so on. Joining a slice of it for each segment is as fast as widening positions would be."""
    return np.arange(1 << bits, dtype=_INT64).data


def fill_runs(flat: npt.NDArray[Any] | torch.Tensor, tensor: pb.Tensor) -> None:
    runs, fill = iter(tensor.runs[:]), tensor.fill
    for start, stop, step in zip(runs, runs, runs, strict=True):
        flat[start:stop:step] = fill


def to_tensors(payload: memoryview, batch: pb.Batch) -> Batch:
    return {
        tensor.key: torch.from_numpy(widen(payload, tensor))
        if tensor.dimensions
        else read_number(payload, tensor)
        for tensor in batch.tensors
    }


def to_rows(payload: memoryview, batch: pb.Batch) -> list[Batch]:
    _versions.check_numpy()  # a collator turns these arrays into tensors
    rows: list[Batch] = [{} for _ in range(batch.tensors[0].rows)]
    for tensor in batch.tensors:
        key = tensor.key
        values = widen(payload, tensor)
        if values.ndim == 1 and tensor.type == pb.TYPE_BOOL:  # older torch makes no tensor of NumPy's bools
            values = values.tolist()
        for row, value in zip(rows, values, strict=True):
            row[key] = value
    return rows
