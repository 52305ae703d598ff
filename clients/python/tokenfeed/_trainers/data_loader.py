"""Refuses a stock DataLoader or Trainer that would spoil the rows which it reads by number."""

import bisect
import sys
import weakref
from typing import Any

from torch.utils.data import DistributedSampler, RandomSampler, Sampler

from tokenfeed._dataset import Dataset, Guard
from tokenfeed._errors import OptionError
from tokenfeed._trainers import callers

# For each pass of a DataLoader, the datasets that it has been found fit for. With each goes its latest row,
# and whether it has gone round the end.
_passes: weakref.WeakKeyDictionary[Any, dict[int, tuple[int, bool]]] = weakref.WeakKeyDictionary()


class StockGuard(Guard):
    def check_len(self, dataset: Dataset) -> None:
        """A sampler asks for the length before the first batch, and in the main process."""
        caller = sys._getframe(2)
        sampler = caller.f_locals.get("self") if caller.f_code.co_varnames[:1] == ("self",) else None
        if not isinstance(sampler, Sampler):
            return
        shuffles = isinstance(sampler, DistributedSampler) and caller.f_locals.get("shuffle")
        if dataset._has_phases and (shuffles or isinstance(sampler, RandomSampler)):
            raise _scattered()
        _check_trainer(dataset)

    def check_fetch(self, dataset: Dataset, rows: list[int]) -> None:
        dataset._check_versions()
        fetcher = callers.find("torch.utils.data._utils.fetch")
        if fetcher is None:
            _check_prediction_order()
            return
        places = _passes.get(fetcher) or _passes.setdefault(fetcher, {})
        if id(dataset) not in places:
            _check_trainer(dataset)
            # Trainer's own collator removes columns, and then calls the user's.
            _check_collator(dataset, getattr(fetcher.collate_fn, "data_collator", fetcher.collate_fn))
            places[id(dataset)] = 0, False
        if dataset._has_phases:
            _check_order(dataset, rows, places)


def _check_trainer(dataset: Dataset) -> None:
    if trainer := callers.find("transformers.trainer"):
        from tokenfeed._trainers.transformers import by_index

        by_index.check(trainer, dataset)


def _check_prediction_order() -> None:
    """The sampler that groups by length reads every row as it is made, to measure it."""
    is_measuring = callers.find("transformers.trainer_pt_utils", method="__init__") is not None
    if is_measuring and callers.find("transformers.trainer", method="get_test_dataloader"):
        raise OptionError(
            "with group_by_length, Trainer.predict would give the rows' predictions in another order\n"
            'hint: set trainer.args.train_sampling_strategy = "random" before predict, '
            "or give tokenfeed.wrap(Trainer) the Dataset itself"
        )


def _check_collator(dataset: Dataset, collator: Any) -> None:
    name = type(collator).__name__
    # A tokenizer's `pad` adds an attention_mask of ones, and models then ignore where examples start.
    inputs = getattr(getattr(collator, "tokenizer", None), "model_input_names", ())
    if dataset._is_packed and "attention_mask" in inputs:
        raise OptionError(
            f"{name} would add an attention_mask that joins packed examples\n"
            "hint: use tokenfeed.wrap(Trainer), or give Trainer data_collator=default_data_collator"
        )
    collators = sys.modules.get("transformers.data.data_collator")
    if collators and isinstance(collator, collators.DataCollatorForLanguageModeling) and dataset._labels_some:
        raise OptionError(
            f"{name} would replace the dataset's labels, which leave some tokens out, with its own\n"
            "hint: leave it out, as rows come padded and labelled"
        )


def _check_order(dataset: Dataset, rows: list[int], places: dict[int, tuple[int, bool]]) -> None:
    """Finds a shuffle by the rows, whatever the sampler. Rows in order may go round the end once."""
    ends = dataset._phase_ends
    latest, wrapped = places[id(dataset)]
    for row in rows:
        if bisect.bisect(ends, row) < bisect.bisect(ends, latest):
            if wrapped:
                raise _scattered()
            wrapped = True
        latest = row
    places[id(dataset)] = latest, wrapped


def _scattered() -> OptionError:
    return OptionError(
        "a sampler that shuffles would scatter the mixture's phases over the whole run\n"
        "hint: use tokenfeed.wrap(Trainer) or mixture.loader(), which shuffle within each phase"
    )
