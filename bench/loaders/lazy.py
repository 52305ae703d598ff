"""The Dataset class that people write for a large text file: it tokenizes a line when asked for it."""

import mmap
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from bench.workloads import hub, titles
from bench.workloads.batches import Workload
from bench.workloads.title_files import title_file


def store(workload: Workload) -> Path:
    """Where each line starts, so that the file is mapped and never loaded."""

    def write(path: Path) -> None:
        with title_file(workload.size, "txt").open("rb") as lines:
            np.save(path, np.concatenate([[0], np.fromiter(map(len, lines), np.int64).cumsum()]))

    return workload.stored("line_starts.npy", write)


class LazyTitles:
    def __init__(self, workload: Workload) -> None:
        self._starts = np.asarray(np.load(store(workload), mmap_mode="r"))
        with title_file(workload.size, "txt").open("rb") as file:
            self._text = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        self._classes = {name: number for number, name in enumerate(titles.CLASS_NAMES)}
        self._tokenizer = Tokenizer.from_file(str(hub.tokenizer_file(hub.BERT)))
        self._tokenizer.enable_truncation(workload.max_length)
        self._tokenizer.enable_padding(length=workload.max_length)

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, index: int) -> dict[str, list[int]]:
        text, label = self._text[self._starts[index] : self._starts[index + 1] - 1].decode().split("\t\t")
        return {"row": [*self._tokenizer.encode(text).ids, self._classes[label]]}
