"""Makes a Hugging Face Trainer stream its batches."""

import importlib
import sys
from typing import Literal, TypeVar, cast

from tokenfeed import _versions
from tokenfeed._batches.transforms import Transform
from tokenfeed._errors import OptionError
from tokenfeed._steering import Examples, reusable

_Trainer = TypeVar("_Trainer")
_TRL_METHODS = ("SFT", "DPO")


def wrap(
    trainer: type[_Trainer],
    *,
    balance: bool = False,
    follow_rows: bool = False,
    max_tokens: int | None = None,
    shuffle: Literal["block"] | None = None,
    block_tokens: int | None = None,
    blocks_per_group: int | None = None,
    check_packing: bool = True,
    repeat: bool = False,
    transform: Transform | None = None,
    exclude: Examples | None = None,
) -> type[_Trainer]:
    """A subclass of `Trainer`, or of any subclass, that streams a `Dataset` and resumes with a seek.

    Args:
        balance: Deals each step's rows so that the ranks have like work. The step keeps its rows.
        follow_rows: Allows resuming with another global batch. The learning rate and the end of the
            run then follow the rows seen, and not the steps taken.
        max_tokens: In place of the training batch size, batches of like lengths with at most this many
            places for each rank, padding included.
        shuffle: "block" trains in the block order, for remote data far larger than the cache.
        block_tokens, blocks_per_group: Its sizes, as for `Dataset.loader`.
        check_packing: False takes it on trust that the model keeps packed examples apart.
        repeat: Lets a run go past the end of a mixture with phases, and so start its first phase again.
        transform: Changes each training batch, as for `Dataset.loader`.
        exclude: A view, or records, to leave out from where the run starts or resumes.
    """
    stock = getattr(sys.modules.get("transformers.trainer"), "Trainer", None)
    if stock is None or not isinstance(trainer, type) or not issubclass(trainer, stock):
        raise OptionError(
            f"wrap takes the class transformers.Trainer or a subclass, not {trainer!r:.100}\n"
            "hint: write tokenfeed.wrap(Trainer)(model, args, ...); other trainers take dataset.loader()"
        )
    _versions.require("transformers", "5.3", "wrap", ", or give the Dataset to Trainer without wrap")
    _check_accelerate()
    from tokenfeed._trainers.transformers import hooks, older
    from tokenfeed._trainers.transformers.streaming import Streaming

    # TRL's come last, so that a subclass's __init__ leads to them.
    bases: list[type] = [Streaming, trainer, *_for_trl(trainer)]
    if _versions.is_before("transformers", older.NEEDLESS_SINCE):
        bases.insert(1, older.Older)
    needed = [base for base in dict.fromkeys(bases) if not any(base in other.__mro__[1:] for other in bases)]
    order = {"shuffle": shuffle, "block_tokens": block_tokens, "blocks_per_group": blocks_per_group}
    settings = {
        "_balances": balance,
        "_block_order": {name: value for name, value in order.items() if value is not None},
        "_follows_rows": follow_rows,
        "_max_tokens": max_tokens,
        "_checks_packing": check_packing,
        "_repeats": repeat,
        "_excluded": () if exclude is None else (reusable(exclude),),
        "_transform": staticmethod(transform) if transform is not None else None,
    }
    wrapped = type(trainer.__name__, tuple(needed), settings)
    hooks.check(wrapped)
    return cast(type[_Trainer], wrapped)


def _check_accelerate() -> None:
    if "accelerate" not in sys.modules:  # Trainer imports it if it is there, and new enough for itself
        raise OptionError('Trainer needs Accelerate\nhint: pip install --upgrade "transformers[torch]"')
    _versions.require("accelerate", "1.3", "wrap")


def _for_trl(trainer: type) -> list[type]:
    """The class that lets a trainer from TRL take a Dataset, if it is one."""
    names = [kind.__name__ for kind in trainer.__mro__ if kind.__module__.startswith("trl.")]
    if not names:
        return []
    method = names[0].removesuffix("Trainer")
    if method not in _TRL_METHODS:
        raise OptionError(
            f"wrap cannot feed TRL's {names[0]}, which prepares its data from text in its own way\n"
            "hint: give it a datasets.Dataset, without wrap; "
            "of TRL's trainers, wrap takes SFTTrainer and DPOTrainer"
        )
    _versions.require("trl", "1.0", "wrap")
    ours = importlib.import_module(f"tokenfeed._trainers.trl.{method.lower()}")
    return [getattr(ours, f"Streaming{method}")]
