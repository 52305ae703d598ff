"""Turns sentence-transformers' samplers into a mixture and a loader's options, or refuses them."""

from typing import Any

from tokenfeed._dataset import Dataset
from tokenfeed._mixture import Mixture
from tokenfeed._trainers.transformers import arguments, subclasses
from tokenfeed._trainers.transformers.arguments import refusal

_KEEPS_TEXTS_APART = {"batch_sampler": False, "no_duplicates": True, "no_duplicates_hashed": True}
_SAMPLING_METHODS = ("get_batch_sampler", "get_multi_dataset_batch_sampler", "_build_dataloader")


def order_options(trainer: Any, dataset: Dataset, is_training: bool) -> dict[str, Any]:
    for method in _SAMPLING_METHODS:
        if subclasses.overrides(trainer, method):
            raise refusal(f"{type(trainer).__name__}.{method}", "remove it, as the server orders the rows")
    sampler = _name_of(trainer.args.batch_sampler)
    if sampler not in _KEEPS_TEXTS_APART:
        raise refusal(f"the batch_sampler {sampler}", 'choose "batch_sampler" or "no_duplicates"')
    options = {"no_duplicates": _KEEPS_TEXTS_APART[sampler], "one_source": isinstance(dataset, Mixture)}
    # Evaluation is shuffled too, since a loss with in-batch negatives depends on which rows meet.
    return options if is_training else {**options, "shuffle": True}


def mix(trainer: Any, datasets: list[Dataset]) -> Mixture:
    """An epoch takes each dataset's steps, or in a round robin as many of each as the smallest has."""
    args, sampler = trainer.args, _name_of(trainer.args.multi_dataset_batch_sampler)
    if sampler not in ("proportional", "round_robin"):
        raise refusal(f"the multi_dataset_batch_sampler {sampler}", 'choose "proportional" or "round_robin"')
    if args.auto_find_batch_size:
        raise refusal("auto_find_batch_size with a dict of datasets", "give a tokenfeed.Mixture of them")
    sizes = arguments.share_options(trainer, args.train_batch_size)
    rows = sizes["batch_size"] * sizes["world_size"] * args.gradient_accumulation_steps
    steps = [-(-len(dataset) // rows) for dataset in datasets]
    if sampler == "round_robin":
        steps = [min(steps)] * len(steps)
    return Mixture(dict(zip(datasets, steps, strict=True)), rows=sum(steps) * rows)


def _name_of(sampler: Any) -> str:
    """That of a member of an enum, of a class or of a function."""
    name = getattr(sampler, "value", sampler)
    return name if isinstance(name, str) else f"`{getattr(sampler, '__name__', type(sampler).__name__)}`"
