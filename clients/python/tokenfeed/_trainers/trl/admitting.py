"""What TRL's trainers have in common: they want a `datasets.Dataset`, and say how to cut it."""

import inspect
from typing import Any

import datasets

from tokenfeed._dataset import Dataset
from tokenfeed._trainers.transformers import subclasses
from tokenfeed._trainers.transformers.arguments import refusal
from tokenfeed._trainers.transformers.evaluating import Trainer


class Admitting(Trainer):  # type: ignore[misc]
    """Gets a Dataset past the checks in a TRL trainer's __init__."""

    _stand_in: Any = None
    _formatting_func: Any = None

    def _bind(self, *args: Any, **options: Any) -> dict[str, Any]:
        given = inspect.signature(super().__init__).bind(*args, **options).arguments
        if isinstance(given.get("train_dataset"), Dataset):
            subclasses.check_preparation(self)
        return given

    def _admit(self, given: dict[str, Any], columns: dict[str, Any]) -> None:
        """Runs TRL's __init__, which looks only at the type of the data and at its `columns`."""
        train, config = given.get("train_dataset"), given.get("args")
        self._formatting_func = given.get("formatting_func")  # TRL keeps it only from 1.7 on
        if not isinstance(train, Dataset):
            super().__init__(**given)
            return
        if config is not None and getattr(config, "pad_to_multiple_of", None) == "auto":
            config.pad_to_multiple_of = None  # it would depend on the GPU, and so would a checkpoint
        if given.get("processing_class") is None:
            given["processing_class"], self._chose_tokenizer = train.tokenizer, True
        self._stand_in = datasets.Dataset.from_list([columns])
        super().__init__(**{**given, "train_dataset": self._stand_in})
        self.train_dataset = train

    def _prepare_dataset(self, dataset: Any, *args: Any, **options: Any) -> Any:
        if isinstance(dataset, Dataset) or dataset is self._stand_in:
            return dataset
        return super()._prepare_dataset(dataset, *args, **options)


class WithReference(Admitting):
    """For a trainer that compares its model with a reference model."""

    def __init__(self, *args: Any, **options: Any) -> None:
        self._admit(self._bind(*args, **options), {"prompt_ids": [0]})

    def _precompute_ref_logps(self, dataset: Any, *args: Any, **options: Any) -> Any:
        if isinstance(dataset, Dataset) or dataset is self._stand_in:
            raise refusal("precompute_ref_log_probs", "leave it out: the reference model then runs each step")
        return super()._precompute_ref_logps(dataset, *args, **options)


def refuse_other_tokens(config: Any, dataset: Dataset) -> None:
    if getattr(config, "chat_template_path", None):
        raise refusal("chat_template_path", "build the dataset with that --chat-template")
    eos_token = getattr(config, "eos_token", None)
    if eos_token is not None and eos_token != getattr(dataset.tokenizer, "eos_token", None):
        raise refusal(f"eos_token={eos_token!r}", "build the dataset with that --eos-token")


def cut_options(dataset: Dataset, asked: int | None, usual: int | None, mode: str) -> dict[str, Any]:
    layout, own = dataset.options["layout"], dataset.options.get("max_length")
    options: dict[str, Any] = {}
    # The usual length gives way to one that the user chose.
    if asked is not None and (own is None or usual != asked < own):
        if layout != "pad":
            raise refusal(f"max_length={asked}", f"the Dataset's max_length is {own}; make them agree")
        options.update(layout=layout, max_length=asked)
    if mode == "keep_end" and layout == "pad":
        options["truncation_side"] = "left"
    return options
