"""Finds what a user's subclass overrides, since streaming passes some of Trainer's methods by."""

from typing import Any

from tokenfeed._trainers.transformers import hooks
from tokenfeed._trainers.transformers.arguments import refusal

_IN_TRANSFORM = "remove it, and change the training batches with wrap(..., transform=)"
_IN_ORDER = "remove it, as the server orders the rows, or use the trainer without wrap"


def _is_a_librarys(definition: Any) -> bool:
    return hooks.library_of(definition) in (*hooks.LIBRARIES, "tokenfeed")


def overrides(trainer: Any, method: str) -> bool:
    """Whether the method is the user's, in any of the trainer's classes or on the trainer itself."""
    own = (kind for kind in type(trainer).__mro__ if not _is_a_librarys(kind))
    return any(method in vars(owner) for owner in (trainer, *own))


def check(trainer: Any, sampler: Any) -> None:
    if sampler is not None and not _is_a_librarys(sampler):
        raise refusal(getattr(sampler, "__qualname__", "a sampler"), _IN_ORDER)
    if overrides(trainer, "_get_collator_with_removed_columns"):
        raise refusal(f"{type(trainer).__name__}._get_collator_with_removed_columns", _IN_TRANSFORM)
    # A class that derives from the wrapped one has had its turn. One that was wrapped never gets it.
    classes = type(trainer).__mro__
    ours = next(kind for kind in classes if kind.__module__ == "tokenfeed._trainers.transformers.streaming")
    for kind in classes[classes.index(ours) :]:
        if "_get_dataloader" in vars(kind) and not _is_a_librarys(kind):
            raise refusal(f"{kind.__name__}._get_dataloader", _IN_TRANSFORM)


def check_preparation(trainer: Any) -> None:
    if overrides(trainer, "_prepare_dataset"):
        raise refusal(f"{type(trainer).__name__}._prepare_dataset", _IN_TRANSFORM)
