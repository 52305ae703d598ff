"""Gives batches the keys, types and shapes that Megatron's own have after collation."""

import functools
from typing import Any

import numpy as np
import torch
from megatron.training import get_run_config

from tokenfeed._batches.tensors import Batch
from tokenfeed._dataset import Dataset
from tokenfeed._trainers.frameworks import tensors
from tokenfeed._trainers.frameworks.megatron import settings


class Converter:
    def __init__(self, dataset: Dataset, rows: int, tokenizer: Any) -> None:
        self._length: int = dataset.options["max_length"]
        self._positions = np.tile(np.arange(self._length), (rows, 1))
        self._ones = np.ones((rows, self._length), np.float32)
        self._eod = tokenizer.eod if settings.data_setting("eod_mask_loss") else None
        self._stored_padding = settings.find_stored_padding(dataset, tokenizer)
        self._has_mask = settings.data_setting("create_attention_mask") and not dataset._is_packed
        self._pins = torch.cuda.is_available() and get_run_config().data.dataloader.pin_memory

    def __call__(self, batch: Batch) -> Batch:
        tokens, labels = batch["input_ids"], batch["shift_labels"].numpy()
        loss_mask = self._ones.copy()
        if len(ignored := (labels.ravel() == tensors.IGNORE).nonzero()[0]):
            # Megatron looks every label up, and masks the loss afterwards.
            labels.put(ignored, 0)
            loss_mask.put(ignored, 0)
        if self._eod is not None:
            loss_mask[tokens.numpy() == self._eod] = 0
        if self._stored_padding is not None:
            loss_mask[labels == self._stored_padding] = 0
        converted = {
            "tokens": tokens,
            "labels": batch["shift_labels"],
            "loss_mask": torch.from_numpy(loss_mask),
        }
        if "position_ids" in batch:
            segments = tensors.Segments.of(batch)
            edges = np.full((len(labels), self._length + 1), self._length, np.int32)
            edges[segments.rows, segments.places] = segments.starts
            converted["position_ids"] = batch["position_ids"]
            converted["cu_seqlens"] = torch.from_numpy(edges)
            converted["max_seqlen"] = torch.from_numpy(segments.longest)
        else:
            converted["position_ids"] = torch.from_numpy(self._positions.copy())
        if self._has_mask:
            converted["attention_mask"] = self._causal_mask
        return tensors.pin(converted) if self._pins else converted

    @functools.cached_property
    def _causal_mask(self) -> torch.Tensor:
        """True hides a token. It is large and always the same, so batches share it."""
        shape = len(self._positions), 1, self._length, self._length
        return torch.ones(shape, dtype=torch.bool, device="cpu", pin_memory=self._pins).triu_(1)
