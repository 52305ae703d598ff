"""Passes options on. Their defaults and checks live in the server."""

import json
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from tokenfeed._errors import OptionError
from tokenfeed.v1 import tokenfeed_pb2 as pb

_FUNCTION_HINT = (
    "options are numbers, strings and lists; to change batches with a function, "
    "pass it to dataset.loader(transform=...) or wrap(Trainer, transform=...)"
)


def encode(options: Mapping[str, Any]) -> str:
    try:
        return _dumps(dict(options))
    except (TypeError, ValueError):
        raise _unusable(options) from None


def run_request(schedule: str, epoch: int, step: int) -> pb.RunRequest:
    try:
        cursor, steps = pb.Cursor(epoch=operator.index(epoch)), operator.index(step)
        return pb.RunRequest(schedule_json=schedule, cursor=cursor, steps=steps, starts_iteration=True)
    except (TypeError, ValueError):
        raise OptionError(f"step and epoch must be whole numbers, not {step!r} and {epoch!r}") from None


def _dumps(value: object) -> str:
    return json.dumps(value, default=_plain, allow_nan=False)


def _unusable(options: Mapping[str, Any]) -> OptionError:
    """Names the option that JSON cannot hold."""
    for name, value in options.items():
        if callable(value):
            return OptionError(f"{name} is a function, which the server cannot run\nhint: {_FUNCTION_HINT}")
        try:
            _dumps({name: value})
        except (TypeError, ValueError) as error:
            return OptionError(f"cannot use {name}={value!r:.200}: {error}")
    return OptionError(f"cannot use {options!r:.300}")


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"{value!r} is not a number, a string or a list")
