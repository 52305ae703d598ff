"""The function that `pretrain` calls for its data."""

from collections.abc import Sequence
from typing import Any

from megatron.core.num_microbatches_calculator import get_current_global_batch_size
from megatron.training import get_run_config, get_train_state

from tokenfeed._dataset import Dataset
from tokenfeed._errors import OptionError
from tokenfeed._loader import Loader
from tokenfeed._trainers.frameworks import fitting
from tokenfeed._trainers.frameworks.megatron import evaluation, settings
from tokenfeed._trainers.frameworks.megatron.batches import Converter
from tokenfeed._trainers.frameworks.megatron.training import Stream, TrainingLoader


class Provider:
    """Give it to `pretrain` as its `train_valid_test_dataset_provider`.

    Args:
        train: A dataset, view or mixture, with the layout `window` or `pack`.
        validation: Likewise, or with --multiple-validation-sets a list of them.
        test: Is evaluated once, after training.
        first_iteration: The data starts from its beginning at this iteration, whatever was read before.
        **options: Those of the training data's loader, and `exclude`. `seed` defaults to --seed.
    """

    is_distributed = True
    """Has Megatron call it on every rank."""

    def __init__(
        self,
        train: Dataset,
        validation: Dataset | Sequence[Dataset] | None = None,
        test: Dataset | None = None,
        *,
        first_iteration: int = 0,
        **options: Any,
    ) -> None:
        if not isinstance(first_iteration, int) or first_iteration < 0:
            raise OptionError(f"first_iteration is {first_iteration!r}, and must be a whole number from 0")
        self._train, self._validation, self._test = train, validation, test
        self._first_iteration, self._options = first_iteration, options
        self._loader: TrainingLoader | None = None

    @property
    def loader(self) -> Loader:
        """That of the training data, for tracing and changing the run."""
        if self._loader is None:
            raise OptionError(
                "there is no loader until pretrain has asked for its data\n"
                "hint: use it in a callback, or give the provider exclude="
            )
        self._loader._catch_up()
        return self._loader

    def __call__(self, samples: Sequence[int | None], vp_stage: int | None = None) -> tuple[Any, Any, Any]:
        settings.refuse_unused()
        tokenizer, seed = settings.find_tokenizer(), settings.data_setting("random_seed")
        seed = get_run_config().rng.seed if seed is None else seed
        settings.check_full_validation(has_test=self._test is not None)
        test = None
        if self._test is not None:
            test = evaluation.sample(settings.fit(self._test, tokenizer), tokenizer, "test", seed, 0)
        validation = self._validate(tokenizer, seed)
        if get_run_config().validation.skip_train:
            return None, validation, test
        return self._stream(tokenizer, seed, samples[0] or 0), validation, test

    def _stream(self, tokenizer: Any, seed: int, samples: int) -> Stream:
        # Virtual stages share the loader. A restart within the process brings another train state.
        if self._loader is None or self._loader._progress is not get_train_state():
            dataset, options = settings.fit(self._train, tokenizer), {"seed": seed, **self._options}
            self._loader = TrainingLoader(dataset, options=options, first_iteration=self._first_iteration)
            self._convert = Converter(dataset, self._loader.options["batch_size"], tokenizer)
            if options.get("balance"):
                settings.check_balance()
            fitting.check_phases(
                dataset, samples - self._loader._first_sample, get_current_global_batch_size()
            )
        return Stream(self._loader, self._convert)

    def _validate(self, tokenizer: Any, seed: int) -> Any:
        wanted, given = get_run_config().validation, self._validation
        if given is None:
            if wanted.full_validation or wanted.eval_iters:
                raise OptionError(
                    "Megatron is set to validate, and the provider has no data for that\n"
                    "hint: give it validation=, or give Megatron --eval-iters 0"
                )
            return None
        if isinstance(given, list | tuple) != bool(wanted.multiple_validation_sets):
            raise OptionError(
                "a list of validation sets and --multiple-validation-sets go together\n"
                "hint: give both, or neither"
            )
        listed: list[Any] = list(given) if isinstance(given, list | tuple) else [given]
        datasets = [settings.fit(dataset, tokenizer) for dataset in listed]
        if wanted.full_validation:
            return [evaluation.WholePass(dataset, tokenizer) for dataset in datasets]
        consumed = 0 if wanted.skip_train else get_train_state().consumed_valid_samples
        return [evaluation.sample(dataset, tokenizer, "validation", seed, consumed) for dataset in datasets]
