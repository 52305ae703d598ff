"""Lets SentenceTransformerTrainer take a Dataset, a Mixture or a dict of datasets."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import sentence_transformers

from tokenfeed._dataset import Dataset
from tokenfeed._errors import OptionError
from tokenfeed._mixture import Mixture
from tokenfeed._trainers.sentence_transformers import labels, preprocessing, sampling
from tokenfeed._trainers.transformers import feeding, models
from tokenfeed._trainers.transformers.evaluating import Trainer, replaced

SentenceTransformerTrainer: Any = sentence_transformers.SentenceTransformerTrainer


@dataclasses.dataclass
class _Fed:
    """What the stock collator would add to the batches of one loader."""

    additions: list[dict[str, Any]]
    """For each source."""
    hides_sources: bool


class StreamingSentenceTransformer(SentenceTransformerTrainer):  # type: ignore[misc]
    _train_names: Mapping[Dataset, str] = {}
    _eval_names: Mapping[Dataset, str] = {}
    """The key under which each dataset came in a dict. One may have another in training."""
    _fed: Mapping[bool, _Fed] = {}
    """By whether the loader is for training."""

    def preprocess_dataset(self, dataset: Any = None, dataset_name: str | None = None) -> Any:
        parts = dataset if isinstance(dataset, dict) else {"": dataset}
        ours = {part: name for name, part in parts.items() if isinstance(part, Dataset)} if parts else {}
        if not ours:
            return super().preprocess_dataset(dataset, dataset_name)
        if isinstance(dataset, Dataset):
            return dataset
        if len(ours) < len(parts):
            raise OptionError(
                "a dict of datasets must hold only tokenfeed.Datasets, and each of them once\n"
                "hint: load the others with tokenfeed.load, which also takes a datasets.Dataset"
            )
        if dataset_name == "train":
            if "train" in parts and (held_out := parts.keys() & {"test", "validation"}):
                raise OptionError(
                    f"the training data is a dict of splits, and {min(held_out)!r} would be trained on too\n"
                    'hint: give its ["train"] alone, or other keys if all are for training'
                )
            self._train_names = ours
            return sampling.mix(self, list(ours))
        self._eval_names = {**self._eval_names, **ours}
        return dict(dataset)

    def add_model_card_callback(self, *args: Any, **options: Any) -> None:
        # The card describes only a datasets.Dataset.
        train, evaluation = (
            None if _is_ours(data) else data for data in (self.train_dataset, self.eval_dataset)
        )
        with replaced(self, train_dataset=train, eval_dataset=evaluation):
            super().add_model_card_callback(*args, **options)

    # The stock methods make their DataLoaders in a way of their own. Trainer's lead to `_get_dataloader`.

    def get_train_dataloader(self) -> Any:
        if not self._expect_ours(self.train_dataset, is_training=True):
            return super().get_train_dataloader()
        if self.args.eval_strategy != "no" and _is_ours(self.eval_dataset):
            # What would be refused at the first evaluation is refused now.
            for name in self.eval_dataset if isinstance(self.eval_dataset, dict) else [None]:
                try:
                    self.get_eval_dataloader(name)
                except OptionError as error:
                    raise OptionError(f"for the evaluation data, {error}") from None
        return Trainer.get_train_dataloader(self)

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        data = self.eval_dataset if eval_dataset is None else eval_dataset
        if self._expect_ours(self.eval_dataset[data] if isinstance(data, str) else data, is_training=False):
            return Trainer.get_eval_dataloader(self, eval_dataset)
        return super().get_eval_dataloader(eval_dataset)

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        if self._expect_ours(test_dataset, is_training=False):
            return Trainer.get_test_dataloader(self, test_dataset)
        return super().get_test_dataloader(test_dataset)

    def _expect_ours(self, data: Any, is_training: bool) -> bool:
        self._fed = {mode: fed for mode, fed in self._fed.items() if mode != is_training}
        if isinstance(data, Dataset):
            self.accelerator.even_batches = True  # the stock trainer turns it off for its own training data
        elif _is_ours(data):
            raise OptionError("this call takes one Dataset, and not a dict\nhint: call it for each")
        return isinstance(data, Dataset)

    def _name_sources(self, dataset: Dataset, is_training: bool) -> list[str | None]:
        """A name for each source, where one came with it."""
        known = self._train_names if is_training else {**self._train_names, **self._eval_names}
        if dataset in known or not isinstance(dataset, Mixture):
            return [known.get(dataset)]
        sources = [use["dataset"] for use in dataset.report()]
        names = [known.get(source) for source in sources]
        if isinstance(self.loss, dict) and (None in names or len(sources) < len(dataset._datasets)):
            raise OptionError(
                "a dict of losses needs a name for each source, and no two sources with the same data\n"
                "hint: give the trainer a dict of datasets that differ"
            )
        return names

    def _prepare_inputs(self, inputs: dict[str, Any]) -> Any:
        fed = self._fed.get(self.model.training)
        if fed is None:
            return super()._prepare_inputs(inputs)
        source = int(inputs["source_ids"][0]) if len(fed.additions) > 1 else 0
        hidden = ["source_ids"] * fed.hides_sources
        kept = {key: value for key, value in inputs.items() if key not in hidden}
        return super()._prepare_inputs(kept | fed.additions[source])


class FeedingSentenceTransformer(feeding.Feeding):
    def row_options(self, trainer: Any, dataset: Dataset, is_training: bool) -> dict[str, Any]:
        models.check_task(trainer, dataset, "embed", "--texts")
        names = trainer._name_sources(dataset, is_training)
        labels.check(trainer, dataset, names)
        options, additions = preprocessing.follow_collator(trainer, dataset, names, is_training)
        needs_sources = any(addition != additions[0] for addition in additions)
        if needs_sources and not trainer._step_rules.get("one_source", True):
            raise OptionError(
                "each dataset has a loss or a prompt of its own\nhint: leave one_source=False out"
            )
        hides_sources = needs_sources and "source_ids" not in dataset.column_names
        if hides_sources:
            options["keys"] = [*dataset.column_names, "source_ids"]
        fed = _Fed(additions if needs_sources else additions[:1], hides_sources)
        trainer._fed = {**trainer._fed, is_training: fed}
        return options

    def needed_keys(self, trainer: Any, dataset: Dataset) -> list[str]:
        ids = [
            f"{text}_{key}" for text in dataset._description.texts for key in ("input_ids", "attention_mask")
        ]
        needs_sources = any(len(fed.additions) > 1 for fed in trainer._fed.values())
        others = ["label", *["source_ids"] * needs_sources]
        return [*ids, *(key for key in others if key in dataset.column_names)]

    def order_options(self, trainer: Any, dataset: Dataset, is_training: bool) -> dict[str, Any]:
        return sampling.order_options(trainer, dataset, is_training)


def _is_ours(data: Any) -> bool:
    return any(isinstance(part, Dataset) for part in (data.values() if isinstance(data, dict) else [data]))
