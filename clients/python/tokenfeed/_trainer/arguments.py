"""Turns Trainer's arguments into a dataset's and a loader's options, or refuses them."""

from typing import Any

import transformers

from tokenfeed import _accelerate, _ranks
from tokenfeed._dataset import Dataset
from tokenfeed._errors import OptionError

_ORDERS: dict[str, dict[str, bool]] = {
    "random": {"shuffle": True},
    "sequential": {"shuffle": False},
    "group_by_length": {"shuffle": True, "group_by_length": True},
}


def refusal(what: str, hint: str) -> OptionError:
    return OptionError(f"{what} cannot be honoured with batches that the server makes\nhint: {hint}")


def peers(trainer: Any) -> int:
    """How many neighbouring processes read the same rows."""
    return int(trainer.get_tp_size() * trainer.get_cp_size())


def loader_options(trainer: Any, batch_size: int, is_training: bool) -> dict[str, Any]:
    args = trainer.args
    if trainer.get_sp_size() > 1:
        raise refusal("sp_size", "use cp_size, or the trainer without wrap")
    options: dict[str, Any] = _ranks.share(args.process_index, args.world_size, peers(trainer))
    options["batch_size"] = _accelerate.rank_batch_size(
        batch_size, options["world_size"], trainer.accelerator
    )
    if args.dataloader_prefetch_factor is not None:
        options["prefetch"] = args.dataloader_prefetch_factor
    if args.dataloader_pin_memory and args.device.type == "cuda":
        options["device"] = args.device
    if not is_training:
        return options
    if args.train_sampling_strategy not in _ORDERS:
        raise refusal(f"train_sampling_strategy={args.train_sampling_strategy!r}", 'choose "random"')
    if getattr(args, "sortish_sampler", False):
        raise refusal("sortish_sampler", "leave it out")
    options |= _ORDERS[args.train_sampling_strategy]
    options["shuffle"] |= getattr(args, "shuffle_dataset", False)
    options["seed"] = args.seed if args.data_seed is None else args.data_seed
    return {**options, "drop_last": args.dataloader_drop_last}


def row_options(trainer: Any, dataset: Dataset, _is_training: bool) -> dict[str, Any]:
    """What the trainer's collator would have done. Only those that stack or pad are known."""
    collator = trainer.data_collator
    kind = type(collator)
    if collator is transformers.default_data_collator or kind is transformers.DefaultDataCollator:
        return {}
    if not (
        kind is transformers.DataCollatorWithPadding
        or (kind is transformers.DataCollatorForSeq2Seq and collator.label_pad_token_id == -100)
        or (
            kind is transformers.DataCollatorForLanguageModeling
            and not collator.mlm
            and dataset._description.task == "lm"
        )
    ):
        raise refusal(
            f"the data_collator {getattr(collator, '__name__', kind.__name__)}",
            "leave it out, as batches come padded and labelled, or use the trainer without wrap",
        )
    options = multiple_options(dataset, collator.pad_to_multiple_of)
    if getattr(collator, "padding", None) == "max_length":
        length = dataset.options.get("max_length")
        if length is None or collator.max_length not in (None, length):
            raise refusal(
                f"a collator that pads to max_length={collator.max_length}",
                'give the Dataset that max_length, and padding="max_length"',
            )
        if dataset.options["layout"] == "pad":
            options["padding"] = "max_length"
    return options


def multiple_options(dataset: Dataset, multiple: int | None) -> dict[str, Any]:
    """Options that make the length of rows a multiple of this number."""
    options = dataset.options
    length = options.get("pad_to_multiple_of", 1) if options["layout"] == "pad" else options["max_length"]
    return {"pad_to_multiple_of": multiple} if multiple and length % multiple else {}
