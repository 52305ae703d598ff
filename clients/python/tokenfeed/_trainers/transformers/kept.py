"""Finds a missing kept number before the run, which it would otherwise stop at the batch that has it."""

from collections.abc import Sequence
from typing import Any

from tokenfeed._dataset import Dataset
from tokenfeed._errors import OptionError
from tokenfeed._mixture import Mixture


def keys_of(dataset: Dataset) -> list[str]:
    return list(dataset._description.kept_keys)


def evaluated_in_training(trainer: Any) -> list[Dataset]:
    """Leaves out one within a Subset, which may avoid the examples that lack a value."""
    data = None if getattr(trainer.args, "eval_strategy", None) == "no" else trainer.eval_dataset
    parts = data.values() if isinstance(data, dict) else [data]
    return [part for part in parts if isinstance(part, Dataset)]


def check_values(dataset: Dataset, keys: Sequence[str]) -> None:
    """`keys` are those that will be read."""
    wanted = [key for key in keys_of(dataset) if key in keys]
    if not wanted:
        return
    # A subclass may have its own __getitem__ and __len__, so neither is used.
    for part in dataset._datasets if isinstance(dataset, Mixture) else [dataset]:
        examples = part._changed({"balanced": None}) if "balanced" in part.options else part
        columns = next(examples._narrowed({"slice": "[:1]"}).records(), {})
        for key in wanted:
            is_renamed = f"kept_{key}" in columns and f"kept_{key}" not in part.column_names
            name = f"kept_{key}" if is_renamed else key
            if count := examples.where(f"`{name}` is None")._description.rows:
                others = [other for other in dataset.column_names if other != key]
                raise OptionError(
                    f'{count:,} example(s) of {part._path} have no value in the kept column "{key}"\n'
                    f"hint: leave the column out with dataset.with_options(keys={others}), "
                    f'or those examples with dataset.where("`{name}` is not None")'
                )
