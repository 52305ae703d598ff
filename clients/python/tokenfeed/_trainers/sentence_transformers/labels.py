"""Checks that a label's number means to a loss what it meant in the file."""

from typing import Any

from sentence_transformers.sentence_transformer.losses import SoftmaxLoss

from tokenfeed._dataset import Dataset
from tokenfeed._errors import OptionError
from tokenfeed._pretrained import saving

_FALSE_THEN_TRUE = (["false", "true"], ["no", "yes"])


def check(trainer: Any, dataset: Dataset, names: list[str | None]) -> None:
    if "label" not in dataset.column_names:
        # The stock collator would have taken such a column for the label.
        for column in set(dataset._description.kept_keys) & set(trainer.data_collator.valid_label_columns):
            raise OptionError(
                f"{column!r} is a kept column, which no loss gets\nhint: build the data with --label {column}"
            )
        return
    classes = [name.lower() for name in dataset._label_names]
    is_ordered = saving.build_of(saving.parts_of(dataset)[0]).orders_classes or classes in _FALSE_THEN_TRUE
    losses = map(trainer.loss.get, names) if isinstance(trainer.loss, dict) else [trainer.loss]
    # Only a classifier is indifferent to how classes are numbered. Other losses read the number as a score.
    needs_order = any(not isinstance(loss, SoftmaxLoss) for loss in losses)
    if dataset._description.label_type == "name" and needs_order and not is_ordered:
        raise OptionError(
            f"the labels are names, which the loss would read as the numbers {dataset.label2id!r:.200}\n"
            "hint: build the data with --label-names from the least similar to the most, "
            "with --label-type float if they are numbers, or with no --label if the loss needs none"
        )
