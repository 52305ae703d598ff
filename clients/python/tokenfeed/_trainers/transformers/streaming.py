"""Gives Trainer a Loader wherever it would make a DataLoader of a Dataset."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tokenfeed._batches.transforms import Transform
from tokenfeed._dataset import Dataset
from tokenfeed._errors import OptionError
from tokenfeed._pretrained import saving
from tokenfeed._ranks.agreement import Agreement
from tokenfeed._trainers import Loader
from tokenfeed._trainers.transformers import (
    agreement,
    arguments,
    checkpoints,
    collators,
    feeding,
    kept,
    models,
    starting,
    subclasses,
    transforms,
)
from tokenfeed._trainers.transformers.evaluating import Evaluating
from tokenfeed._trainers.transformers.packing import Packing
from tokenfeed._trainers.transformers.relabelling import Relabelling
from tokenfeed._trainers.transformers.steering import Steering
from tokenfeed._trainers.transformers.weighting import Weighting


class Streaming(Steering, Packing, Relabelling, Weighting, Evaluating):
    _feeding = feeding.Feeding()
    _balances = False
    _max_tokens: int | None = None
    _block_order: Mapping[str, Any] = {}
    _step_rules: Mapping[str, bool] = {}
    _repeats = False
    _transform: Transform | None = None
    _shift_targets: Any = None
    _has_made_loader = False
    _chose_tokenizer = False
    """The trainer's tokenizer is the dataset's, as the user gave none."""
    _fitted: Dataset | None = None
    """The training data, with the options that the trainer's arguments and the model added."""

    def train(self, *args: Any, **options: Any) -> Any:
        checks = starting.Starting(self)
        self._has_made_loader = False
        self.add_callback(checks)
        try:
            return super().train(*args, **options)
        finally:
            self.remove_callback(checks)

    def _get_dataloader(
        self,
        dataset: Any,
        description: str,
        batch_size: int,
        sampler_fn: Any = None,
        is_training: bool = False,
        **others: Any,
    ) -> Any:
        self._expect(dataset, is_training)
        self._has_made_loader |= is_training
        if not isinstance(dataset, Dataset):
            if is_training:
                self._fitted = None
                starting.refuse_unused_options(self, "data of another kind", "train on a tokenfeed.Dataset")
            return super()._get_dataloader(
                dataset, description, batch_size, sampler_fn, is_training, **others
            )
        subclasses.check(self, sampler_fn)
        agreement.check_tokenizers(self, dataset, is_training)
        for train in agreement.datasets_in(self.train_dataset)[:1]:
            # Evaluation data is compared before hours are spent on training.
            for other in agreement.datasets_in(self.eval_dataset if is_training else dataset):
                agreement.check_evaluation(train, other)
        if not is_training:
            arguments.check_generation(self, dataset)
        if dataset._description.task == "seq2seq":
            self._shift_targets = getattr(models.unwrap(self), "prepare_decoder_input_ids_from_labels", None)
        options = self._feeding.row_options(self, dataset, is_training)
        if not is_training and dataset.options.get("flatten"):
            options["flatten"] = False  # predictions are gathered and trimmed by the row
        if is_training and self._resumes_first_order():
            options["order_version"] = 1
        dataset = dataset.with_options(**options)
        if options.keys() & {"max_length", "drop_cut"} and "negatives" not in dataset.options:
            dataset._warn_of_losses()
        loader = self._make_loader(models.fit(self, dataset), batch_size, is_training)
        loader._is_accelerate_prepared = not is_training  # gather_for_metrics then trims the last step
        if is_training:
            self._fitted = loader.dataset
            loader._agreement = Agreement()  # its rank is the process group's, though it is given
        return loader

    def _resumes_first_order(self) -> bool:
        """Such a run keeps its batches: their number, their padding and their masks."""
        if self._checkpoint is None or self.args.ignore_data_skip:
            return False
        _, saved = checkpoints.read(self._checkpoint)
        return saved is not None and "order_version" not in saved["loader"]

    def _make_loader(self, dataset: Dataset, batch_size: int, is_training: bool) -> Loader:
        keys, objection = models.choose_keys(self, dataset), models.find_objection(self, dataset)
        options = arguments.loader_options(self, dataset, batch_size, is_training)
        if options.get("balance"):
            options["model_width"] = models.find_width(self)
        if is_training:
            self._check_kept(dataset, keys)
        if is_training and self._transform is not None:
            if not callable(self._transform):
                raise OptionError(f"transform is {self._transform!r:.100}\nhint: give a function")
            transform = transforms.ForModel(self._transform, dataset.column_names, keys, objection)
            return Loader(dataset, transform=transform, **options)
        if objection:
            raise objection
        return Loader(dataset.with_options(keys=keys), **options)

    def _check_kept(self, dataset: Dataset, keys: list[str]) -> None:
        if not self._excluded:  # those may be the very examples that lack a value
            kept.check_values(dataset, keys if self._transform is None else dataset.column_names)
        for other in kept.evaluated_in_training(self):
            kept.check_values(other, models.choose_keys(self, other))

    def _prepare_inputs(self, inputs: dict[str, Any]) -> Any:
        inputs = super()._prepare_inputs(inputs)
        if self._fitted is None or not self._fitted._has_first_order:
            inputs = collators.finish_masks(self.data_collator, inputs)
        if self._shift_targets and "labels" in inputs and "decoder_input_ids" not in inputs:
            # Label smoothing hides the labels from the model, and BART would then decode its source.
            inputs["decoder_input_ids"] = self._shift_targets(labels=inputs["labels"])
        return inputs

    def save_model(self, output_dir: str | None = None, *args: Any, **options: Any) -> None:
        """Checkpoints and uploads come through here too."""
        super().save_model(output_dir, *args, **options)
        dataset = self.train_dataset if self._fitted is None else self._fitted
        folder = Path(output_dir or self.args.output_dir)
        if isinstance(dataset, Dataset) and self.args.should_save and folder.is_dir():
            if models.has_unnamed_classes(self, dataset):
                saving.name_outputs(dataset, folder)
            saving.save_preprocessing(dataset, folder, bool(agreement.tokenizers_of(self)))
