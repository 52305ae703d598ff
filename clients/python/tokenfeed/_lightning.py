"""Finds what Lightning knows. It tells a loader nothing unless that is a DataLoader, which it shards."""

import inspect
from typing import Any

_TRAINER_MODULES = ("lightning.pytorch.trainer.trainer", "pytorch_lightning.trainer.trainer")


def calling_trainer() -> Any:
    """The Trainer whose `fit`, `validate` or the like led to this call, or None."""
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_globals.get("__name__") in _TRAINER_MODULES and "self" in frame.f_locals:
            return frame.f_locals["self"]
        frame = frame.f_back
    return None


def mesh() -> Any:
    """The mesh of a ModelParallelStrategy, or None."""
    return getattr(getattr(calling_trainer(), "strategy", None), "_device_mesh", None)
