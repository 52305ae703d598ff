"""Feeds torchtitan's trainer and validator."""

import dataclasses
import json
import warnings
import weakref
from collections.abc import Generator
from typing import Any, Literal, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torchtitan.components.data.loader import BaseDataLoader
from torchtitan.components.data.types import TokenizedTrainingMicrobatch
from torchtitan.components.tokenizer import HuggingFaceTokenizer
from torchtitan.models.common.mtp import get_mtp_token_counts

from tokenfeed._batches.tensors import Batch
from tokenfeed._dataset import Dataset
from tokenfeed._errors import OptionError, StateError
from tokenfeed._steering import reusable
from tokenfeed._trainers import callers
from tokenfeed._trainers.frameworks import fitting, tensors
from tokenfeed._trainers.frameworks.loader import FrameworkLoader

_TRAINERS = ("torchtitan.trainer", "torchtitan.experiments.torchft.trainer")
# The validator builds a loader each time, and a large vocabulary is slow to compare.
_checked: "weakref.WeakKeyDictionary[Dataset, object]" = weakref.WeakKeyDictionary()


class DataLoader(BaseDataLoader):  # type: ignore[misc]
    """Assign its `Config` to a recipe's `dataloader`, or to its validator's."""

    @dataclasses.dataclass(kw_only=True, slots=True)
    class Config(BaseDataLoader.Config):  # type: ignore[misc]
        dataset: Dataset
        shuffle: bool | Literal["block"] = True
        seed: int | None = None
        """By default that of the checkpoint, or 0."""
        repeat: bool = True
        """False ends the data after one epoch. The validator sets it."""
        first_step: int = 0
        """The steps that the model had completed when this data began."""
        options: dict[str, Any] = dataclasses.field(default_factory=dict)
        """Other options of the loader, and `exclude`."""

        def __post_init__(self) -> None:
            BaseDataLoader.Config.__post_init__(self)
            if "exclude" in self.options:  # the validator builds a loader each time
                self.options = self.options | {"exclude": reusable(self.options["exclude"])}

        def to_dict(self) -> dict[str, Any]:
            shown: Any = {"dataset": repr(self.dataset), "options": dict(self.options)}
            if "exclude" in self.options:
                shown["options"]["exclude"] = f"{self.options['exclude']!r:.300}"
            return dict(BaseDataLoader.Config.to_dict(dataclasses.replace(self, **shown)))

    def __init__(
        self,
        config: Config,
        *,
        dp_world_size: int,
        dp_rank: int,
        tokenizer: Any,
        max_context_length: int,
        num_tokens_per_microbatch: int,
        **_: Any,
    ) -> None:
        # A loader is told neither the model's vocabulary nor the size of a step.
        trainer, starting = callers.find(*_TRAINERS), callers.find(*_TRAINERS, method="__init__")
        model, is_capped = trainer and trainer.config.model, config.max_num_documents is not None
        # Fixed edges tell how many documents any microbatch can have.
        dataset = fitting.fit(
            config.dataset, "torchtitan", getattr(model, "vocab_size", None), fixed_edges=is_capped
        )
        _check_tokenizer(config.dataset, tokenizer)
        self._length, self._pad_id = dataset.options["max_length"], dataset.options["pad_id"]
        self._rows = _count_rows(self._length, max_context_length, num_tokens_per_microbatch)
        self._config, self._context = config, max_context_length
        self.max_num_documents = config.max_num_documents

        if twice := [name for name in ("shuffle", "seed") if name in config.options]:
            raise OptionError(f"{twice[0]} is a field of the Config\nhint: move it out of options")
        accumulation = _count_microbatches(trainer.config, dp_world_size, bool(starting)) if trainer else 1
        if starting:
            step_rows = self._rows * dp_world_size * accumulation
            steps = starting.config.training.steps - config.first_step
            fitting.check_phases(dataset, steps * step_rows, step_rows)
        self.loader = FrameworkLoader(
            dataset,
            role="training" if starting else "validation",
            options={"shuffle": config.shuffle, "seed": config.seed, **config.options},
            width=getattr(model, "dim", None),
            batch_size=self._rows,
            accumulation=accumulation,
            rank=dp_rank,
            world_size=dp_world_size,
            epochs=None if config.repeat else 1,
        )
        """For tracing and changing the run."""
        self._batches: Generator[Batch, None, None] | None = None
        self._window_positions = np.tile(np.arange(self._length), self._rows)
        self._has_warned = False
        # It is kept until the place is known to be right: by a loaded state, or at the first microbatch.
        self._engine = starting and starting.engine
        self._pins = torch.cuda.is_available()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> TokenizedTrainingMicrobatch:
        if self._batches is None:
            if self.loader.epoch and not self._config.repeat:
                raise StopIteration
            if self._engine is not None:
                _check_start(self._config.first_step, self._engine.num_completed_steps)
                self._engine = None
            self.loader._resumes = True
            self._batches = self.loader._whole_steps()
        try:
            return self._convert(next(self._batches))
        except BaseException:
            self.close()
            raise

    def state_dict(self) -> dict[str, Any]:
        # One string, since a distributed checkpoint loads only the keys that the new run's state has.
        return {"tokenfeed": json.dumps(self.loader.state_dict())}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if "tokenfeed" not in state_dict:
            raise StateError(
                "the checkpoint was saved with another data loader\n"
                'hint: to start the data afresh, give the checkpointer exclude_from_loading=["dataloader"]'
            )
        self.close()
        self.loader.load_state_dict(json.loads(state_dict["tokenfeed"]))
        self._engine = None

    def close(self) -> None:
        if self._batches is not None:
            self._batches.close()
            self._batches = None

    def _convert(self, batch: Batch) -> TokenizedTrainingMicrobatch:
        real_rows = self.loader.real_rows
        ids, labels = batch["input_ids"].numpy().ravel(), batch["shift_labels"].numpy().ravel()
        padding, real = np.zeros(len(ids), bool), real_rows * self._length
        if "position_ids" in batch:
            positions, edges = batch["position_ids"].numpy().ravel(), batch["cu_seq_lens_q"].numpy()
            used = int(edges.searchsorted(real))
            joined = self._mark_padding(edges[: used + 1], ids, labels, positions, padding)
            self._check_documents(used - joined, len(edges) - 1)
        else:
            positions = self._window_positions.copy()
            self._check_documents(real_rows, self._rows)
        if real < len(ids):
            positions[real:], padding[real:] = np.arange(len(ids) - real) % self._context, True

        arrays = {"input": ids, "labels": labels, "positions": positions, "padding_mask": padding}
        fields = {key: torch.from_numpy(array) for key, array in arrays.items()}
        has_label = labels != tensors.IGNORE
        if layers := self._config.num_mtp_layers:
            loss_counts, routing_counts = get_mtp_token_counts(
                target_mask=torch.from_numpy(has_label),
                positions=fields["positions"],
                padding_mask=fields["padding_mask"],
                num_mtp_layers=layers,
            )
        else:  # torch would take longer to count than the rest of the batch takes to make
            loss_counts = torch.from_numpy(np.array(np.count_nonzero(has_label)))
            routing_counts = torch.from_numpy(np.array([len(ids) - np.count_nonzero(padding)]))
        return TokenizedTrainingMicrobatch(
            **(tensors.pin(fields) if self._pins else fields),
            loss_token_counts=loss_counts,
            routing_token_counts=routing_counts,
        )

    def _mark_padding(
        self,
        edges: NDArray[Any],
        ids: NDArray[Any],
        labels: NDArray[Any],
        positions: NDArray[Any],
        padding: NDArray[Any],
    ) -> int:
        """Joins each segment of padding to the document before it, and returns how many there were.

        torchtitan has room for few segments of padding. No label can see what follows its document.
        At a row's start there is no document before, so the first token stands for one.
        """
        starts, count = edges[:-1], 0
        for number in ((ids[starts] == self._pad_id) & (labels[starts] == tensors.IGNORE)).nonzero()[0]:
            start, end = edges[number : number + 2].tolist()
            if labels[start:end].max() != tensors.IGNORE:
                continue
            padding[start + 1 : end] = True
            if start % self._length:
                positions[start:end] += positions[start - 1] + 1
                padding[start] = True
                count += 1
        return count

    def _check_documents(self, count: int, most: int) -> None:
        """torchtitan would fail on the GPU, with no word of why."""
        room = self.max_num_documents
        if room is None or most <= room or (self._has_warned and count <= room):
            return
        hint = f"hint: max_num_documents={most} is always enough, and may be raised on resuming"
        if count > room:
            raise OptionError(f"a microbatch has {count} documents, and max_num_documents is {room}\n{hint}")
        self._has_warned = True
        warnings.warn(
            f"a microbatch may have more than max_num_documents={room}, and stop the run\n{hint}",
            stacklevel=2,
        )


def _check_tokenizer(dataset: Dataset, tokenizer: Any) -> None:
    if isinstance(tokenizer, HuggingFaceTokenizer) and _checked.get(dataset) is not tokenizer:
        fitting.check_vocabulary(
            dataset,
            {id: token for token, id in tokenizer.get_vocab().items()},
            f"the tokenizer in {tokenizer.tokenizer_path}",
            "build the data with that tokenizer, or make hf_assets_path with dataset.save_pretrained",
        )
        _checked[dataset] = tokenizer


def _check_start(first_step: int, completed: int) -> None:
    """A run that always leaves the loader's state out would begin the data again at each restart."""
    if completed != first_step:
        raise StateError(
            f"the run goes on from step {completed} with no loader's state, and first_step is {first_step}\n"
            'hint: take "dataloader" out of exclude_from_loading; or, to start this data from its beginning '
            f"there, give the loader's Config first_step={completed}"
        )


def _count_rows(length: int, context: int, tokens: int) -> int:
    if length > context:
        raise OptionError(
            f"the data's max_length is {length:,}, and the model's max_context_length only {context:,}\n"
            "hint: make them equal"
        )
    if tokens % length:
        raise OptionError(
            f"a microbatch of {tokens:,} tokens is not a whole number of rows of {length:,}\n"
            "hint: make training.num_tokens_per_microbatch_per_dp_rank a multiple of the data's max_length"
        )
    return tokens // length


def _count_microbatches(recipe: Any, dp_world_size: int, trains: bool) -> int:
    """Those of one rank in an optimizer step, or in a step of the validator."""
    training, parallelism = recipe.training, recipe.parallelism
    if trains and training.num_tokens_per_train_step > 0:
        each = training.num_tokens_per_microbatch_per_dp_rank * dp_world_size
        return int(training.num_tokens_per_train_step // each)
    return int(parallelism.num_pp_microbatches) if parallelism.pipeline_parallel_degree > 1 else 1
