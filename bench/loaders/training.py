"""A loader inside a training loop: what it costs the loop's process, and how long the loop waits."""

import time
from typing import NamedTuple

import torch
from torch import nn
from torch.nn.functional import cross_entropy

from bench.harness.settings import CORES
from bench.loaders.reader import Contender, Reader
from bench.workloads.batches import Batch, Window, Workload
from bench.workloads.titles import CLASSES

_WIDTH, _VOCABULARY = 32, 50_257
_UNTIMED_STEPS, _LEAST_STEPS = 2, 3


class Cost(NamedTuple):
    """Seconds for each batch."""

    cpu: float
    wait: float
    step: float


class _Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(_VOCABULARY, _WIDTH)
        self.encode = nn.TransformerEncoderLayer(_WIDTH, 2, 2 * _WIDTH, dropout=0, batch_first=True)
        self.head = nn.Linear(_WIDTH, CLASSES)

    def forward(self, batch: Batch) -> torch.Tensor:
        states = self.encode(
            self.embed(batch["input_ids"]), src_key_padding_mask=batch["attention_mask"] == 0
        )
        return cross_entropy(self.head(states[:, 0]), batch["labels"])


class _LanguageModel(nn.Module):
    """Predicts six bits of the next token from the last four: logits for every id would take 13 GB."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(_VOCABULARY, _WIDTH)
        self.mix = nn.Sequential(nn.ZeroPad1d((3, 0)), nn.Conv1d(_WIDTH, _WIDTH, 4), nn.ReLU())
        self.head = nn.Linear(_WIDTH, 64)

    def forward(self, batch: Batch) -> torch.Tensor:
        states = self.mix(self.embed(batch["input_ids"]).mT).mT
        return cross_entropy(self.head(states).flatten(0, 1), batch["shift_labels"].flatten() % 64)


class _Loop(Reader):
    def cpu_seconds_a_batch(self, seconds: float) -> float:
        """Of all this process's threads, and of no worker or server."""
        start, cpu_start = time.perf_counter(), time.process_time()
        batches_per_second = self._read(seconds) / self._batch_size
        return (time.process_time() - cpu_start) / (time.perf_counter() - start) / batches_per_second

    def wait_and_step(self, seconds: float) -> tuple[float, float]:
        """Means, since a loader that refills now and then has a median of nothing."""
        torch.manual_seed(0)
        torch.set_num_threads(CORES)
        model = _LanguageModel() if isinstance(self._workload, Window) else _Classifier()
        optimizer = torch.optim.AdamW(model.parameters(), fused=True)

        def step() -> tuple[float, float]:
            start = time.perf_counter()
            batch = next(self._batches)
            wait = time.perf_counter() - start
            model(batch).backward()
            optimizer.step()
            optimizer.zero_grad()
            return wait, time.perf_counter() - start

        for _ in range(_UNTIMED_STEPS):
            step()
        steps, waited, elapsed = 0, 0.0, 0.0
        while elapsed < seconds or steps < _LEAST_STEPS:
            wait, whole = step()
            steps, waited, elapsed = steps + 1, waited + wait, elapsed + whole
        return waited / steps, elapsed / steps


class Trainee:
    """Measures one loader after another in a single process, since the imports take seconds."""

    def costs(self, contender: Contender, workload: Workload, seconds: float, rounds: int) -> list[Cost]:
        loop = _Loop(contender, workload, opened=True)
        loop.settle()
        # Training lets a loader read ahead, so it comes last.
        cpu = [loop.cpu_seconds_a_batch(seconds) for _ in range(rounds)]
        return [Cost(spent, *loop.wait_and_step(2 * seconds)) for spent in cpu]
