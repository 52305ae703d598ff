"""Makes a Hugging Face Trainer stream its batches."""

import importlib
import sys
from typing import Literal, TypeVar, cast

from tokenfeed import _versions
from tokenfeed._batches.transforms import Transform
from tokenfeed._errors import OptionError
from tokenfeed._steering import Examples, reusable

_Trainer = TypeVar("_Trainer")

# By each trainer's module: the oldest release of its library that works, and our module for it.
_FED = {
    "trl.trainer.sft_trainer": ("1.0", "trl.sft"),
    "trl.trainer.dpo_trainer": ("1.0", "trl.dpo"),
    "trl.trainer.reward_trainer": ("1.21", "trl.reward"),
    "trl.trainer.kto_trainer": ("1.21", "trl.kto"),
    "sentence_transformers.sentence_transformer.trainer": ("6.3", "sentence_transformers.trainer"),
}
# The libraries whose trainers prepare data in ways of their own, with their names and those that can be fed.
_LIBRARIES = {
    "trl": ("TRL's", "SFTTrainer, DPOTrainer, RewardTrainer and KTOTrainer"),
    "sentence_transformers": ("sentence-transformers'", "SentenceTransformerTrainer"),
}


def wrap(
    trainer: type[_Trainer],
    *,
    balance: bool = False,
    no_duplicates: bool | None = None,
    one_source: bool | None = None,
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
        no_duplicates, one_source: As for `Dataset.loader`, in training. The default is the trainer's.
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

    # The other libraries' come last, so that a subclass's __init__ leads to them.
    admitting, feeding = _for_library(trainer)
    bases: list[type] = [Streaming, trainer, *admitting]
    if _versions.is_before("transformers", older.NEEDLESS_SINCE):
        bases.insert(1, older.Older)
    needed = [base for base in dict.fromkeys(bases) if not any(base in other.__mro__[1:] for other in bases)]
    order = {"shuffle": shuffle, "block_tokens": block_tokens, "blocks_per_group": blocks_per_group}
    rules = {"no_duplicates": no_duplicates, "one_source": one_source}
    settings = {
        "_step_rules": {name: value for name, value in rules.items() if value is not None},
        "_feeding": feeding or Streaming._feeding,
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


def _for_library(trainer: type) -> tuple[list[type], object]:
    """For a trainer from another library, the class that lets it take a Dataset, and its `Feeding`."""
    stock = next((kind for kind in trainer.__mro__ if kind.__module__.partition(".")[0] in _LIBRARIES), None)
    if stock is None:
        return [], None
    library = stock.__module__.partition(".")[0]
    owner, taken = _LIBRARIES[library]
    if stock.__module__ not in _FED:
        raise OptionError(
            f"wrap cannot feed {owner} {stock.__name__} from {stock.__module__}, "
            "which prepares its data from text in its own way\n"
            f"hint: give it a datasets.Dataset, without wrap; of {owner} trainers, wrap takes {taken}, "
            "in the releases that its README lists"
        )
    oldest, module = _FED[stock.__module__]
    _versions.require(library, oldest, f"wrap({stock.__name__})")
    ours = importlib.import_module(f"tokenfeed._trainers.{module}")
    method = stock.__name__.removesuffix("Trainer")
    return [getattr(ours, f"Streaming{method}")], getattr(ours, f"Feeding{method}")()
