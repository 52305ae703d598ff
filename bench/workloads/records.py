"""Seeded records for each training objective, made of paragraphs of the English text."""

import random
from collections.abc import Callable, Iterator
from typing import Any

from bench.workloads import texts

Record = dict[str, Any]
_CLASSES = 20
_TAGS = ["O", "B-PER", "I-PER", "B-ORG", "I-ORG", "B-LOC", "I-LOC", "B-MISC", "I-MISC"]


class Writer:
    def __init__(self) -> None:
        self._paragraphs = texts.paragraphs("english")
        self._random = random.Random(0)

    def document(self) -> Record:
        return {"text": self._passage(4)}

    def classified(self) -> Record:
        return {"text": self._passage(2), "label": self._random.randrange(_CLASSES)}

    def chat(self) -> Record:
        turns = [("user", 1), ("assistant", 2)] * self._random.randint(1, 2)
        return {"messages": [{"role": role, "content": self._passage(size)} for role, size in turns]}

    def summary(self) -> Record:
        return {"text": self._passage(3), "target": self._passage(1)}

    def tagged(self) -> Record:
        words = self._passage(1).split()
        return {"words": words, "tags": self._random.choices(_TAGS, k=len(words))}

    def preference(self) -> Record:
        return {"prompt": self._passage(1), "chosen": self._passage(2), "rejected": self._passage(2)}

    def _passage(self, mean_paragraphs: int) -> str:
        start = self._random.randrange(len(self._paragraphs))
        return "\n\n".join(self._paragraphs[start : start + self._random.randrange(1, 2 * mean_paragraphs)])


def draw(record: Callable[[Writer], Record], count: int) -> Iterator[Record]:
    writer = Writer()
    return (record(writer) for _ in range(count))
