"""Finds the Go program that does the work."""

import os

from _tokenfeed_command import binary_path
from tokenfeed._errors import Error


def binary() -> str:
    path = binary_path()
    if not os.access(path, os.X_OK):
        raise Error(
            f"the tokenfeed program is not at {path}\n"
            "hint: install the package again, run `make build` in a checkout, or set TOKENFEED_BINARY"
        )
    return path
