"""Notices a stock DataLoader whose collator would spoil packed rows."""

import inspect

from tokenfeed._errors import OptionError

_FETCHER_MODULE = "torch.utils.data._utils.fetch"


def refuse_masking_collator() -> None:
    """A tokenizer's `pad` adds an attention_mask of ones, and models then ignore where examples start.

    Trainer chooses such a collator by itself when it has a tokenizer. No key of a row can prevent the
    mask, and a dataset is told nothing of its reader, so the reader is looked for among the callers.
    """
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__") != _FETCHER_MODULE:
        frame = frame.f_back
    collator = getattr(frame and frame.f_locals.get("self"), "collate_fn", None)
    collator = getattr(collator, "data_collator", collator)  # within Trainer's, which removes columns
    if "attention_mask" in getattr(getattr(collator, "tokenizer", None), "model_input_names", ()):
        raise OptionError(
            f"{type(collator).__name__} would add an attention_mask that joins packed examples\n"
            "hint: use tokenfeed.wrap(Trainer), or give Trainer data_collator=default_data_collator"
        )
