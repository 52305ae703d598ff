"""Finds out by experiment whether a model keeps the examples of a packed row apart.

Neither a model's name nor its arguments tell: that depends on its attention, and on the release.
"""

import contextlib
import random
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch

from tokenfeed._errors import OptionError

_LENGTH = 4  # of each example
_WATCHED = slice(_LENGTH, 2 * _LENGTH)  # the second of the three examples in the last row
# Shares of a true effect that rounding can explain. With equal shapes most models repeat every bit,
# but experts round as the other tokens are routed.
_FULL_PRECISION = 1e-5
_ROUNDING_BY_ROUTING = 1 / 16
_ROUNDING_BY_SHAPE = 1 / 4
_LARGEST_STATISTIC = 1 << 16  # a larger buffer is a table or a quantised weight, and is not copied
_HINT = (
    'use layout="pad" or layout="window", or a model that keeps packed examples apart; '
    "if your own code does that, say wrap(..., check_packing=False)"
)


def proves_apart(model: torch.nn.Module, batch: Mapping[str, Any], vocabulary: int) -> bool:
    """Tries rows with the keys of `batch`, and refuses a model that mixes their examples.

    False says that nothing can be told as yet: no token affects another, or rounding hides a leak.
    """
    count = min(len(batch["input_ids"]), 2)
    tokens = torch.arange(5 * 3 * _LENGTH, device=batch["input_ids"].device) * 7919 % vocabulary
    rows = tokens.view(5, -1)
    ids = rows[-count:]
    others = (ids + 1 + vocabulary // 3) % vocabulary

    def watch(around: torch.Tensor, within: torch.Tensor, places: slice = _WATCHED) -> torch.Tensor:
        mixed = around.clone()
        mixed[-1, places] = within[-1, places]
        return _outputs(model, {key: value for key, value in _pack(mixed).items() if key in batch})[_WATCHED]

    def rounds_by_other_rows() -> bool:
        first, *rest = (watch(rows[[number, -1]], ids) for number in range(4))
        return any(_distance(first, other) > by_tokens * _FULL_PRECISION for other in rest)

    with _undisturbed(model):
        packed = watch(ids, ids)
        by_neighbours = _distance(packed, watch(others, ids))
        by_context = _distance(packed[1:], watch(ids, others, slice(_LENGTH, _LENGTH + 1))[1:])
        by_tokens = _distance(packed, watch(ids, others))
        by_place = _distance(packed, _outputs(model, {"input_ids": ids[-1:, _WATCHED]}))
        is_affected = by_neighbours > by_tokens * _FULL_PRECISION
        if is_affected and (by_neighbours > by_context * _ROUNDING_BY_ROUTING or not rounds_by_other_rows()):
            raise _refusal("lets the examples of a packed row see each other")
    if by_place > by_tokens * _ROUNDING_BY_SHAPE:
        raise _refusal("gives an example other positions in a packed row than alone")
    return not is_affected and by_context > by_tokens * _FULL_PRECISION


def _pack(ids: torch.Tensor) -> dict[str, Any]:
    places = torch.arange(ids.numel() + 1, device=ids.device)
    edges = places[::_LENGTH].int()
    return {
        "input_ids": ids,
        "position_ids": places[:-1].view_as(ids) % _LENGTH,
        "cu_seq_lens_q": edges,
        "cu_seq_lens_k": edges,
        "max_length_q": _LENGTH,
        "max_length_k": _LENGTH,
        "use_cache": False,
    }


def _outputs(model: torch.nn.Module, inputs: dict[str, Any]) -> torch.Tensor:
    """A vector for each token of the last row."""
    ids = inputs["input_ids"]
    try:
        with _same_chances(ids.device):
            outputs = model(**inputs)
    except torch.OutOfMemoryError:
        raise
    except Exception as error:
        raise _refusal(f"fails on a trial of packed rows ({type(error).__name__}: {error})") from error
    if isinstance(outputs, Mapping):
        outputs = list(outputs.values())
    for output in outputs if isinstance(outputs, list | tuple) else [outputs]:
        if isinstance(output, torch.Tensor) and output.shape[:-1] == ids.shape:
            whole = output.full_tensor() if hasattr(output, "full_tensor") else output
            return whole[-1].float().nan_to_num(neginf=0)  # some models rule tokens out
    raise _refusal("returns no logits for each token, so packed rows cannot be checked")


def _distance(first: torch.Tensor, second: torch.Tensor) -> float:
    return float((first.double() - second).norm(dim=-1).max())


@contextlib.contextmanager
def _same_chances(device: torch.device) -> Iterator[None]:
    python, numpy = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


@contextlib.contextmanager
def _undisturbed(model: torch.nn.Module) -> Iterator[None]:
    modes = {module: module.training for module in model.modules()}
    small = (buffer for buffer in model.buffers() if buffer.numel() <= _LARGEST_STATISTIC)
    statistics = [(buffer, buffer.clone()) for buffer in small if not buffer.is_meta]
    for module in modes:
        module.training = False  # eval() would make some adapters merge their weights
    try:
        with torch.no_grad(), torch.compiler.set_stance("force_eager"):
            yield
    finally:
        for module, mode in modes.items():
            module.training = mode
        for buffer, saved in statistics:
            if not torch.equal(buffer, saved):
                buffer.data = saved


def _refusal(what: str) -> OptionError:
    return OptionError(f"the model {what}\nhint: {_HINT}")
