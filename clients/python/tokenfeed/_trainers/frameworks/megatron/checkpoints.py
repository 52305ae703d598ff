"""Keeps a loader's state among the arguments that Megatron saves, in every format of checkpoint.

Megatron's own hook for a loader's state writes it after the checkpoint is complete, so a crash can lose
it, and fails with virtual pipeline stages.
"""

import collections
import functools
from collections.abc import Callable, Mapping
from typing import Any

from megatron.training import checkpointing, get_args, get_run_config

_loaded: Mapping[str, Any] | None = None
_check_arguments = checkpointing.check_checkpoint_args


class _Current:
    """Is copied and pickled as the state of that moment, in a type that needs no tokenfeed to load."""

    def __init__(self, state: Callable[[], Mapping[str, Any]]) -> None:
        self._state = state

    def __reduce__(self) -> Any:
        return collections.OrderedDict(self._state()).__reduce__()


def save_with_each(state: Callable[[], Mapping[str, Any]]) -> None:
    get_args().tokenfeed = _Current(state)


def loaded() -> Mapping[str, Any] | None:
    """What the run's checkpoint has of tokenfeed's, which may be empty. None if no checkpoint was seen."""
    return _loaded


@functools.wraps(_check_arguments)
def _note_and_check(checkpoint_args: Any, *args: Any, **options: Any) -> Any:
    """Megatron shows a checkpoint's arguments to this one function, and then drops them."""
    global _loaded
    if options.get("check_training_state", True):
        _loaded = getattr(checkpoint_args, "tokenfeed", {})
        if _loaded and get_run_config().checkpoint.ckpt_convert_format:  # it saves without asking for data
            get_args().tokenfeed = _loaded
    return _check_arguments(checkpoint_args, *args, **options)


checkpointing.check_checkpoint_args = _note_and_check
