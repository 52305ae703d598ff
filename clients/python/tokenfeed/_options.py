"""Passes options on. Their defaults and checks live in the server."""

import json
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from tokenfeed._errors import OptionError
from tokenfeed.v1 import tokenfeed_pb2 as pb


def encode(options: Mapping[str, Any]) -> str:
    try:
        return json.dumps(dict(options), default=_plain, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise OptionError(f"cannot use {options!r:.300}: {error}") from None


def run_request(schedule: str, epoch: int, step: int) -> pb.RunRequest:
    try:
        cursor = pb.Cursor(epoch=operator.index(epoch))
        return pb.RunRequest(schedule_json=schedule, cursor=cursor, steps=operator.index(step))
    except (TypeError, ValueError):
        raise OptionError(f"step and epoch must be whole numbers, not {step!r} and {epoch!r}") from None


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"{value!r} is not a number, a string or a list")
