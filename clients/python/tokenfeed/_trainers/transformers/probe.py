"""Finds out by experiment whether a model keeps the examples of a packed row apart.

Neither a model's name nor its arguments tell: that depends on its attention, and on the release.
"""

import contextlib
import itertools
import random
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch

from tokenfeed._errors import OptionError

_LENGTH = 4  # of each example
_WATCHED = slice(_LENGTH, 2 * _LENGTH)  # the second of the three examples in the last row
_VARIANTS = 4  # of its neighbours, and of the row before
# Shares of a true effect that rounding can explain. With equal shapes most models repeat every bit,
# but experts round as the other tokens are routed.
_FULL_PRECISION = 1e-5
_ROUNDING_BY_ROUTING = 1 / 16
_ROUNDING_BY_SHAPE = 1 / 4
_SPREAD_OF_ROUNDING = 4  # how many times more it may be in one trial than in another
_LARGEST_STATISTIC = 1 << 16  # a larger buffer is a table or a quantised weight, and is not copied
_HINT = (
    'use layout="pad" or plain windows, or a model that keeps packed examples apart; '
    "if your own code does that, say wrap(..., check_packing=False)"
)


def check_apart(
    model: torch.nn.Module, batch: Mapping[str, Any], vocabulary: int, may_go_backward: bool
) -> None:
    """Tries rows with the keys of `batch`, and refuses a model that mixes their examples as it is now."""
    count = min(len(batch["input_ids"]), 2)
    tokens = torch.arange((_VARIANTS + 1) * 3 * _LENGTH, device=batch["input_ids"].device) * 7919 % vocabulary
    rows = tokens.view(_VARIANTS + 1, -1)
    ids = rows[-count:]
    variants = [(ids + number * max(vocabulary // _VARIANTS, 1)) % vocabulary for number in range(_VARIANTS)]
    keys = set(batch)
    if getattr(batch.get("attention_mask"), "ndim", 0) != 2:  # any other is the user's own making
        keys.discard("attention_mask")

    def watch(around: torch.Tensor, within: torch.Tensor, places: slice = _WATCHED) -> torch.Tensor:
        mixed = around.clone()
        mixed[-1, places] = within[-1, places]
        return _outputs(model, {key: value for key, value in _pack(mixed).items() if key in keys})[_WATCHED]

    def is_rounding() -> bool:
        """Whether the neighbours' effect is slight, like that of other rows, and has no gradient."""
        by_context = _distance(packed[1:], watch(ids, variants[1], slice(_LENGTH, _LENGTH + 1))[1:])
        if by_neighbours > by_context * _ROUNDING_BY_ROUTING:
            return False
        by_other_rows = max(_distances([watch(rows[[number, -1]], ids) for number in range(_VARIANTS)]))
        if by_neighbours > by_other_rows * _SPREAD_OF_ROUNDING:
            return False
        return not (may_go_backward and _neighbours_have_gradient(model, ids, lambda: watch(ids, ids)))

    with _undisturbed(model):
        beside = [watch(variant, ids) for variant in variants[:vocabulary]]
        packed = beside[0]
        # A leak shows with any neighbours, and rounding only with some.
        by_neighbours = min(_distances(beside))
        by_tokens = _distance(packed, watch(ids, variants[1]))
        by_place = _distance(packed, _outputs(model, {"input_ids": ids[-1:, _WATCHED]}))
        if by_neighbours > by_tokens * _FULL_PRECISION and not is_rounding():
            raise _refusal("lets the examples of a packed row see each other")
    if by_place > by_tokens * _ROUNDING_BY_SHAPE:
        raise _refusal("gives an example other positions in a packed row than alone")


def _neighbours_have_gradient(
    model: torch.nn.Module, ids: torch.Tensor, watch: Callable[[], torch.Tensor]
) -> bool:
    """Rounding has no gradient: without a leak, that of other examples' embeddings is exactly zero."""
    nudges = []

    def nudge(_table: Any, _ids: Any, embedded: torch.Tensor) -> torch.Tensor:
        if embedded.shape[:-1] != ids.shape:
            return embedded
        nudges.append(torch.zeros_like(embedded, requires_grad=True))
        return embedded + nudges[-1]

    with contextlib.ExitStack() as stack, torch.enable_grad():
        for module in model.modules():
            if isinstance(module, torch.nn.Embedding):
                stack.enter_context(module.register_forward_hook(nudge, prepend=True))
        size = watch().norm()
        if not (nudges and size.requires_grad):
            return False
        gradients = torch.autograd.grad(size, nudges, materialize_grads=True)
    outside = torch.ones_like(ids, dtype=torch.bool)
    outside[-1, _WATCHED] = False
    return any(gradient[outside].nan_to_num().any() for gradient in gradients)


def _pack(ids: torch.Tensor) -> dict[str, Any]:
    places = torch.arange(ids.numel() + 1, device=ids.device)
    edges = places[::_LENGTH].int()
    return {
        "input_ids": ids,
        "attention_mask": torch.ones_like(ids),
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
    except torch.cuda.OutOfMemoryError:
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


def _distances(outputs: list[torch.Tensor]) -> list[float]:
    return [_distance(first, second) for first, second in itertools.combinations(outputs, 2)]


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
    # Before 2.6, torch has no such switch, and compiles for the trial's shapes too.
    stance = getattr(torch.compiler, "set_stance", contextlib.nullcontext)
    try:
        with torch.no_grad(), stance("force_eager"):
            yield
    finally:
        for module, mode in modes.items():
            module.training = mode
        for buffer, saved in statistics:
            if not torch.equal(buffer, saved):
                buffer.data = saved


def _refusal(what: str) -> OptionError:
    return OptionError(f"the model {what}\nhint: {_HINT}")
