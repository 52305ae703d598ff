"""Turns Trainer's arguments into a loader's options, or refuses them."""

from typing import Any

from tokenfeed._dataset import Dataset
from tokenfeed._errors import OptionError
from tokenfeed._ranks import shares
from tokenfeed._trainers import accelerate

_ORDERS: dict[str, dict[str, bool]] = {
    "random": {"shuffle": True},
    "sequential": {"shuffle": False},
    "group_by_length": {"shuffle": True, "group_by_length": True},
    "batch_rebalance": {"shuffle": True, "balance": True},
}
_KNOWN_LOSSES = (
    *("transformers.trainer", "tokenfeed._trainers.trl.sft", "sentence_transformers.base.trainer"),
    *(f"trl.trainer.{method}_trainer" for method in ("dpo", "kto", "reward")),
)


def refusal(what: str, hint: str) -> OptionError:
    return OptionError(f"{what} cannot be honoured with batches that the server makes\nhint: {hint}")


def peers(trainer: Any) -> int:
    """How many neighbouring processes read the same rows."""
    return int(trainer.get_tp_size() * trainer.get_cp_size())


def has_own_loss(trainer: Any) -> bool:
    return trainer.compute_loss.__module__ not in _KNOWN_LOSSES


def check_generation(trainer: Any, dataset: Dataset) -> None:
    generates = (
        getattr(trainer.args, "predict_with_generate", False) and not trainer.args.prediction_loss_only
    )
    if generates and dataset._description.task == "lm" and "labels" in dataset.column_names:
        raise OptionError(
            "predict_with_generate would prompt the model with rows that hold their own answers\n"
            "hint: leave it out, or build the data with --target for an encoder-decoder"
        )


def share_options(trainer: Any, batch_size: int | None) -> dict[str, Any]:
    """This process's rank among those that read different rows, their number, and its batch size."""
    if trainer.get_sp_size() > 1:
        raise refusal("sp_size", "use cp_size, or the trainer without wrap")
    share = shares.share(trainer.args.process_index, trainer.args.world_size, peers(trainer))
    size = accelerate.rank_batch_size(batch_size, share["world_size"], trainer.accelerator)
    return {**share, "batch_size": size}


def loader_options(trainer: Any, dataset: Dataset, batch_size: int, is_training: bool) -> dict[str, Any]:
    args, has_budget = trainer.args, is_training and trainer._max_tokens is not None
    options = share_options(trainer, None if has_budget else batch_size)
    own: dict[str, Any] = trainer._feeding.order_options(trainer, dataset, is_training)
    if args.dataloader_prefetch_factor is not None:
        options["prefetch"] = args.dataloader_prefetch_factor
    if args.dataloader_pin_memory and args.device.type == "cuda":
        options["device"] = args.device
    if not is_training:
        return options | own
    if args.train_sampling_strategy not in _ORDERS:
        raise refusal(f"train_sampling_strategy={args.train_sampling_strategy!r}", 'choose "random"')
    if getattr(args, "sortish_sampler", False):
        raise refusal("sortish_sampler", "leave it out")
    options |= _ORDERS[args.train_sampling_strategy] | own | trainer._step_rules
    options["shuffle"] |= getattr(args, "shuffle_dataset", False)
    if trainer._block_order and not options["shuffle"]:
        raise refusal('train_sampling_strategy="sequential" with a shuffle', "leave one of them out")
    options |= trainer._block_order
    if trainer._balances:
        options["balance"] = trainer._balances
    if has_budget:
        if args.auto_find_batch_size:
            raise refusal("auto_find_batch_size with max_tokens", "leave one of them out")
        options.update(max_tokens=trainer._max_tokens, group_by_length=False)  # a budget groups anyway
    options["seed"] = args.seed if args.data_seed is None else args.data_seed
    return {
        **options,
        "drop_last": args.dataloader_drop_last,
        "accumulation": args.gradient_accumulation_steps,
    }
