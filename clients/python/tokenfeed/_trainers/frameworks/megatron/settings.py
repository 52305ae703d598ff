"""Holds Megatron's settings against a dataset. Each that bears on data is followed or refused."""

import warnings
from typing import Any

from megatron.training import get_args, get_run_config, get_tokenizer

from tokenfeed._dataset import Dataset
from tokenfeed._errors import OptionError
from tokenfeed._trainers.frameworks import fitting

_MASKING = "--dataloader-inter-document-masking"
_SEPARATED = f'layout="pack" or separate_documents=True, with {_MASKING}'
_FROM_FILES = "open those files with tokenfeed.Dataset, and blend them with tokenfeed.Mixture"
_REFUSED = {
    "data_path": _FROM_FILES,
    "train_data_path": _FROM_FILES,
    "valid_data_path": _FROM_FILES,
    "test_data_path": _FROM_FILES,
    "data_args_path": _FROM_FILES,
    "per_split_data_args_path": _FROM_FILES,
    "mock_data": "the provider gives the data",
    "split": 'open slices such as "train[:98%]", and give the provider one for each purpose',
    "phase_transition_iterations": "give a mixture phases, with its method then",
    "fim_data": "rearrange the documents before the build",
    "sft": f'build the chats, and use layout="pack" with {_MASKING}',
    "use_varlen_dataset": f"use {_SEPARATED}",
    "dynamic_context_parallel": "rows have one length, and balance=True evens out their costs",
    "sequence_packing_scheduler": "rows have one length, and balance=True evens out their costs",
    "dataloader_save": "the loader's state is in the checkpoint itself",
    # Transformer Engine's causal attention takes no notice of the mask that it asks for.
    "reset_attention_mask": f"use {_SEPARATED}",
}


def data_setting(name: str) -> Any:
    """A script with a data pipeline of its own has no such settings, and so none of their effects."""
    return getattr(get_run_config().data.dataset, name, None)


def find_tokenizer() -> Any:
    try:
        return get_tokenizer()
    except AssertionError:  # pretrain was told to build none
        return None


def refuse_unused() -> None:
    config = get_run_config()
    if config.data.dataloader.dataloader_type != "external":
        raise OptionError(
            "Megatron would share out batches that are already this rank's own\n"
            "hint: give it --dataloader-type external"
        )
    # Settings come from flags, or from a config that was written in Python or YAML.
    holders = (get_args(), config.data.dataset, config.model.transformer)
    for name, hint in _REFUSED.items():
        if any(getattr(holder, name, None) for holder in holders):
            flag = f"--{name.replace('_', '-')}"
            raise OptionError(f"{flag} does not apply to tokenfeed's data\nhint: leave it out; {hint}")
    if config.data.dataset is not None and (not data_setting("mock") or config.data._family() != "gpt"):
        raise OptionError(f"Megatron's config names data, which would go unread\nhint: {_FROM_FILES}")
    for name in ("dataloader_inter_document_masking", "eod_mask_loss", "reset_position_ids"):
        if config.data.dataset is None and getattr(get_args(), name, None):
            raise OptionError(
                f"--{name.replace('_', '-')} has not reached Megatron's config\n"
                "hint: give pretrain_cfg_container_from_args data_cfg=gpt_data_config_from_args(args)"
            )


def fit(given: Dataset, tokenizer: Any) -> Dataset:
    config = get_run_config()
    # Under tensor parallelism, an id past the vocabulary gets an embedding of zeros and no error.
    dataset = fitting.fit(given, "Megatron", config.tokenizer.padded_vocab_size)
    length, wanted = dataset.options["max_length"], config.model.transformer.max_seq_length_per_sample
    if length != wanted:
        raise OptionError(
            f"the max_length of {given!r} is {length}, and --seq-length is {wanted}\nhint: make them equal"
        )
    if dataset._is_packed and not data_setting("inter_document_masking"):
        raise OptionError(
            f"Megatron would let the documents in a row of {given!r} see each other\nhint: give it {_MASKING}"
        )
    if not dataset._is_packed and (
        data_setting("inter_document_masking") or data_setting("reset_position_ids")
    ):
        raise OptionError(
            f"Megatron is set to keep documents apart, and {given!r} joins them\nhint: use {_SEPARATED}"
        )
    # Hugging Face's and SentencePiece's are lists. The others spell their tokens in ways of their own.
    if isinstance(vocabulary := _attribute(tokenizer, "vocab"), list):
        hint = "build the data with that tokenizer, or make --tokenizer-model with dataset.save_pretrained"
        fitting.check_vocabulary(given, dict(enumerate(vocabulary)), "Megatron's tokenizer", hint)
    return dataset


def check_full_validation(has_test: bool) -> None:
    """Megatron 0.21 fails in these cases too, but only once training has got as far as the evaluation."""
    validation = get_run_config().validation
    if validation.full_validation and not validation.multiple_validation_sets:
        raise OptionError(
            "Megatron would fail at its first validation with --full-validation alone\n"
            "hint: also give it --multiple-validation-sets, and give the provider validation=[data]"
        )
    if validation.full_validation and has_test:
        raise OptionError(
            "Megatron would fail after training, on test data with --full-validation\n"
            "hint: add it to the validation sets, or evaluate it in a run of its own"
        )


def check_balance() -> None:
    """With one row in a microbatch, the mean of the means is the same however the rows are dealt."""
    config = get_run_config()
    if config.train.micro_batch_size > 1 and not config.model.transformer.calculate_per_token_loss:
        warnings.warn(
            "Megatron averages the microbatches' mean losses, so balance changes the gradient\n"
            "hint: give it --calculate-per-token-loss",
            stacklevel=2,
        )


def find_stored_padding(dataset: Dataset, tokenizer: Any) -> int | None:
    """The id that pads sequences inside Megatron's own files. A dataset built from text has none."""
    pad, ends = _attribute(tokenizer, "pad"), [_attribute(tokenizer, name) for name in ("eos", "eod")]
    is_distinct = pad not in ends or data_setting("allow_ambiguous_pad_tokens")
    if not isinstance(pad, int) or pad < 0 or not is_distinct or fitting.read_vocabulary(dataset):
        return None
    return pad


def _attribute(tokenizer: Any, name: str) -> Any:
    try:
        return getattr(tokenizer, name, None)
    except NotImplementedError:
        return None
