"""The `tokenfeed` command. It lies outside the package so that it starts without importing PyTorch."""

import os
import sys


def binary_path() -> str:
    bundled = os.path.join(os.path.dirname(os.path.abspath(__file__)), "tokenfeed", "bin", "tokenfeed")
    return os.environ.get("TOKENFEED_BINARY") or bundled


def main() -> None:
    os.execv(binary_path(), ["tokenfeed", *sys.argv[1:]])
