"""Makes a Hugging Face Trainer stream its batches."""

import sys
from typing import TypeVar, cast

from tokenfeed._errors import OptionError

_Trainer = TypeVar("_Trainer")


def wrap(trainer: type[_Trainer], *, follow_rows: bool = False) -> type[_Trainer]:
    """A subclass of `Trainer`, or of any subclass, that streams a `Dataset` and resumes with a seek.

    Args:
        follow_rows: Allows resuming with another global batch. The learning rate and the end of the
            run then follow the rows seen, and not the steps taken.
    """
    stock = getattr(sys.modules.get("transformers.trainer"), "Trainer", None)
    if stock is None or not isinstance(trainer, type) or not issubclass(trainer, stock):
        raise OptionError(
            f"wrap takes the class transformers.Trainer or a subclass, not {trainer!r:.100}\n"
            "hint: write tokenfeed.wrap(Trainer)(model, args, ...); other trainers take dataset.loader()"
        )
    if not hasattr(stock, "_init_training_state"):
        raise OptionError("this transformers is too old to resume exactly\nhint: upgrade transformers")
    from tokenfeed._trainer.streaming import Streaming

    bases: list[type] = [Streaming, trainer]
    if issubclass(trainer, getattr(sys.modules.get("trl.trainer.sft_trainer"), "SFTTrainer", ())):
        from tokenfeed._trainer.sft import StreamingSFT

        bases.append(StreamingSFT)  # last, so that a subclass's own __init__ leads to it
    needed = [base for base in dict.fromkeys(bases) if not any(base in other.__mro__[1:] for other in bases)]
    return cast(type[_Trainer], type(trainer.__name__, tuple(needed), {"_follows_rows": follow_rows}))
