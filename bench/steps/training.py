"""One rank of a real run on the CPU, whose model computes attention for each segment by itself."""

import itertools
import os
import time
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import nn
from torch.nn import functional

import tokenfeed
from bench.steps.costs import Shape

_LAYERS, _HEAD_WIDTH, _VOCABULARY = 2, 64, 256


class _Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        self.mix = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, states: torch.Tensor, lengths: list[int]) -> torch.Tensor:
        attended = []
        for segment in self.project(states).split(lengths):
            query, key, value = segment.view(1, len(segment), 3, -1, _HEAD_WIDTH).permute(2, 0, 3, 1, 4)
            heads = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
            attended.append(heads[0].transpose(0, 1).flatten(1))
        states = states + self.merge(torch.cat(attended))
        mixed: torch.Tensor = states + self.mix(states)
        return mixed


class _Model(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.embed, self.head = nn.Embedding(_VOCABULARY, width), nn.Linear(width, _VOCABULARY)
        self.layers = nn.ModuleList(_Layer(width) for _ in range(_LAYERS))

    def forward(self, batch: dict[str, Any]) -> torch.Tensor:
        """The sum of the losses. Ids are folded into a small vocabulary, so that the layers take the time."""
        states, labels = self.embed(batch["input_ids"][0] % _VOCABULARY), batch["shift_labels"][0]
        for layer in self.layers:
            states = layer(states, batch["cu_seq_lens_q"].diff().tolist())
        labels = torch.where(labels < 0, labels, labels % _VOCABULARY)
        return functional.cross_entropy(self.head(states), labels, reduction="sum")


class Rank:
    def __init__(self, folder: Path, options: dict[str, Any], shape: Shape, rank: int, meeting: Path) -> None:
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        torch.set_num_threads(1)
        dist.init_process_group("gloo", f"file://{meeting}", rank=rank, world_size=shape.ranks)
        self._dataset, self._shape, self._rank = tokenfeed.Dataset(folder, **options), shape, rank

    def train(self, balance: bool) -> tuple[float, float]:
        """The steps' seconds, and the last one's loss. Gradients are averaged after every batch."""
        torch.manual_seed(0)
        shape = self._shape
        model = nn.parallel.DistributedDataParallel(_Model(shape.model_width))
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        loader = shape.loader(self._dataset, self._rank, balance)
        batches, step_loss = iter(loader), torch.zeros(())
        dist.barrier()
        start = time.perf_counter()
        for _ in range(shape.steps):
            optimizer.zero_grad()
            step_loss.zero_()
            for batch in itertools.islice(batches, shape.accumulation):
                loss = model(batch) / loader.step_labels
                (loss * shape.ranks).backward()
                step_loss += loss.detach()
            optimizer.step()
        dist.all_reduce(step_loss)
        return time.perf_counter() - start, float(step_loss)
