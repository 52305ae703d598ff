"""Feeds OLMo-core's trainer."""

import contextlib
import json
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from olmo_core.data import DataCollator, TextDataLoaderBase
from olmo_core.distributed.utils import get_rank, get_world_size

from tokenfeed._batches.tensors import Batch
from tokenfeed._dataset import Dataset
from tokenfeed._errors import OptionError, StateError
from tokenfeed._trainers.frameworks import fitting, tensors
from tokenfeed._trainers.frameworks.loader import FrameworkLoader


class DataLoader(TextDataLoaderBase):  # type: ignore[misc]
    """Give it to `TrainerConfig.build`.

    Args:
        dataset: A dataset, view or mixture, with the layout `window` or `pack`.
        train_module: Says which ranks read the same rows, and what the model takes. Without one, each
            rank of the default process group reads its own.
        global_batch_size: The tokens in a step, over all ranks.
        **options: Those of a loader, such as `seed`, and `exclude`.
    """

    batches_processed: int
    tokens_processed: int
    """With the epoch, this is the place in the run. The loader inside is moved there."""
    _epoch: int | None

    def __init__(
        self, dataset: Dataset, train_module: Any = None, *, global_batch_size: int, **options: Any
    ) -> None:
        model = _find_model(train_module)
        dataset = fitting.fit(dataset, "OLMo-core", getattr(model, "vocab_size", None), positions=False)
        self._length: int = dataset.options["max_length"]
        if self._length > (longest := getattr(train_module, "max_sequence_length", self._length)):
            raise OptionError(
                f"the data's max_length is {self._length:,}, and max_sequence_length only {longest:,}\n"
                "hint: make them equal"
            )
        group = None if train_module is None else train_module.dp_process_group
        super().__init__(
            collator=DataCollator(pad_token_id=dataset.options["pad_id"]),  # evaluators borrow it
            work_dir=os.curdir,  # nothing is written there
            global_batch_size=global_batch_size,
            dp_world_size=get_world_size(group),
            dp_rank=get_rank(group),
        )
        self.loader = FrameworkLoader(
            dataset,
            role="training",
            options=options,
            width=getattr(model, "d_model", None),
            batch_size=self._count_rows(global_batch_size),
            rank=self.dp_rank,
            world_size=self.dp_world_size,
            drop_last=True,
        )
        """For tracing and changing the run."""
        self._ignore = getattr(train_module, "label_ignore_index", tensors.IGNORE)
        self._epoch_batches: dict[tuple[int, int], int] = {}
        self._moves = 0
        self._is_between_epochs = False
        self._balances = bool(options.get("balance"))
        self._pins = torch.cuda.is_available()

    @property
    def global_batch_size(self) -> int:
        return int(self._global_batch_size)

    @global_batch_size.setter
    def global_batch_size(self, tokens: int) -> None:
        self.loader._resize(self._loader_state(), batch_size=self._count_rows(tokens))
        self._global_batch_size = tokens
        self._note_move()

    @property
    def total_batches(self) -> int:
        return self.batches_in_epoch(self._epoch or 1)

    def batches_in_epoch(self, epoch: int) -> int:
        # After a change of size, the epoch's batches may not start at multiples of the new one.
        tokens = self.tokens_processed % self.global_batch_size if epoch == self._epoch else 0
        place = epoch - 1, tokens // self._length
        if place not in self._epoch_batches:  # the trainer asks at every step
            self._epoch_batches[place] = self.loader._batches_from(*place)
        return self._epoch_batches[place]

    def reshuffle(self, epoch: int | None = None, **_: Any) -> None:
        if epoch is None:
            epoch = (self._epoch or 0) + 1
        if epoch < 1:
            raise OptionError(f"epoch is {epoch}, and OLMo-core counts them from 1")
        self._epoch, self._is_between_epochs = epoch, False

    def reset(self) -> None:
        """At an epoch's end the counts go back to 0, but the epoch stays until `reshuffle`."""
        super().reset()
        self._is_between_epochs = self._epoch is not None

    def state_dict(self) -> dict[str, Any]:
        return {
            "tokenfeed": json.dumps(self._loader_state()),
            "epoch": self._epoch,
            "is_between_epochs": self._is_between_epochs,
            "batches_processed": self.batches_processed,
            "tokens_processed": self.tokens_processed,
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if "tokenfeed" not in state_dict:
            raise StateError(
                "the checkpoint was saved with another data loader\n"
                "hint: to start the data afresh, make it the load_path, with load_trainer_state=False"
            )
        self.loader.load_state_dict(json.loads(state_dict["tokenfeed"]))
        self._epoch, self.tokens_processed = state_dict["epoch"], state_dict["tokens_processed"]
        self._is_between_epochs = state_dict["is_between_epochs"]
        self._note_move()

    def get_mock_batch(self) -> Batch:
        rows, largest = self.rank_batch_size // self._length, self.loader.dataset._description.largest_id
        generator = torch.Generator().manual_seed(self.dp_rank)
        ids = torch.randint(largest + 1, (rows, self._length), generator=generator, device="cpu")
        batch = {"input_ids": ids, "shift_labels": ids.clone()}
        if self.loader.dataset._is_packed:
            batch["cu_seq_lens_q"] = torch.from_numpy(np.arange(rows + 1, dtype=np.int32) * self._length)
        return self._convert(batch)

    def _iter_batches(self) -> Iterator[Batch]:
        """Starts a new stream whenever a callback has changed the size or loaded a state."""
        if self.batches_processed != self.tokens_processed // self.global_batch_size:
            raise OptionError(
                f"batches_processed is {self.batches_processed}, which tokens_processed does not match\n"
                "hint: set both, or give the trainer steps_to_skip"
            )
        self._is_between_epochs = False
        while self.batches_processed < self.batches_in_epoch(self.epoch):
            moves = self._moves
            self.loader._go_to(self.epoch - 1, self.tokens_processed // self._length)
            with contextlib.closing(iter(self.loader)) as batches:
                for batch in batches:
                    yield self._convert(batch)
                    if moves != self._moves:
                        break

    def _loader_state(self) -> dict[str, Any]:
        """The loader moves to the next epoch with this one's last batch, and the trainer only later."""
        epoch = (self._epoch or 1) - 1 + self._is_between_epochs
        return self.loader.state_dict() | {"epoch": epoch, "position": self.tokens_processed // self._length}

    def _note_move(self) -> None:
        self.batches_processed = self.tokens_processed // self.global_batch_size
        self._epoch_batches.clear()
        self._moves += 1

    def _count_rows(self, tokens: int) -> int:
        each = self._length * int(self.dp_world_size)
        if not isinstance(tokens, int) or tokens < 1 or tokens % each:
            raise OptionError(
                f"global_batch_size is {tokens!r}, which does not give each of {self.dp_world_size} ranks "
                f"whole rows of {self._length:,} tokens\n"
                f"hint: it counts tokens, so make it a multiple of {each:,}"
            )
        return tokens // each

    def _convert(self, batch: Batch) -> Batch:
        # Left to shift the ids itself, OLMo-core would lose a window's last label, and cross documents.
        labels = batch["shift_labels"]
        if self._ignore != tensors.IGNORE:
            labels[labels == tensors.IGNORE] = self._ignore
        converted: Batch = {"input_ids": batch["input_ids"], "labels": labels}
        if "cu_seq_lens_q" in batch:
            segments = tensors.Segments.of(batch)
            lengths = np.zeros((len(labels), segments.places.max() + 1), np.int32)
            lengths[segments.rows, segments.places] = segments.lengths
            converted["doc_lens"], longest = torch.from_numpy(lengths), segments.longest
            if self._balances:
                # OLMo-core cuts a batch into microbatches, and ranks that shard the model wait after each.
                order = np.argsort(-np.square(lengths, dtype=np.int64).sum(1), kind="stable")
                converted = {key: torch.from_numpy(value.numpy()[order]) for key, value in converted.items()}
                longest = longest[order]
            converted["max_doc_lens"] = longest.tolist()
        return tensors.pin(converted) if self._pins else converted


def _find_model(train_module: Any) -> Any:
    """Under pipeline parallelism, each part has the whole model's sizes."""
    parts = getattr(train_module, "model_parts", None)
    model = parts[0] if parts else getattr(train_module, "model", None)
    return getattr(model, "module", model)
