"""Passes options on. Their defaults and checks live in the server."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from tokenfeed._errors import OptionError


def encode(options: Mapping[str, Any]) -> str:
    try:
        return json.dumps(dict(options), default=_plain, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise OptionError(f"cannot use {options!r:.300}: {error}") from None


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"{value!r} is not a number, a string or a list")
