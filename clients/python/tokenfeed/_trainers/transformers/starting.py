"""Checks a run once Trainer has made its loader and knows its length."""

from typing import Any

import transformers

from tokenfeed._errors import OptionError

Callback: Any = transformers.TrainerCallback


class Starting(Callback):  # type: ignore[misc]
    def __init__(self, trainer: Any) -> None:
        self._trainer = trainer

    def on_train_begin(self, args: Any, state: Any, _control: Any, **given: Any) -> None:
        trainer = self._trainer
        if not trainer._has_made_loader:
            refuse_unused_options(trainer, "a get_train_dataloader that does not call super()", "call it")
        if len(getattr(trainer.train_dataset, "_phases", ())) > 1 and not trainer._repeats:
            _refuse_second_pass(args, state, given["train_dataloader"])


def refuse_unused_options(trainer: Any, cause: str, remedy: str) -> None:
    is_given = {
        "balance": bool(trainer._balances),
        "max_tokens": trainer._max_tokens is not None,
        "shuffle": bool(trainer._block_order),
        **trainer._step_rules,
        "exclude": bool(trainer._excluded),
        "transform": trainer._transform is not None,
    }
    for name in filter(is_given.get, is_given):
        raise OptionError(
            f"wrap's {name} cannot be honoured with {cause}\nhint: {remedy}, or leave {name} out"
        )


def _refuse_second_pass(args: Any, state: Any, loader: Any) -> None:
    steps_left = state.max_steps - state.global_step
    if state.num_train_epochs <= 1 or steps_left <= 0:
        return
    steps = -(-len(loader) // args.gradient_accumulation_steps)
    # Such a run starts an epoch afresh, and its count of epochs includes those of the earlier data.
    if args.ignore_data_skip and state.num_train_epochs - state.global_step // steps <= 1:
        return
    asked = (
        f"max_steps={args.max_steps}" if args.max_steps > 0 else f"num_train_epochs={args.num_train_epochs}"
    )
    raise OptionError(
        f"{asked} goes past the mixture's last phase, which ends after {steps} steps, "
        "so its first phase would start again\n"
        "hint: set num_train_epochs=1 and no max_steps, give the phases more rows, "
        "or say wrap(..., repeat=True)"
    )
