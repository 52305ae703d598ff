"""Text files with a paragraph on each line."""

import random
from pathlib import Path

import numpy as np

from bench.workloads import texts
from bench.workloads.cache import cached

HELD_OUT_SHARE, DELETED_SHARE = 0.02, 0.03


def split(language: str, scale: float) -> tuple[Path, list[str]]:
    """The file to train on, and the paragraphs that are held out."""
    paragraphs = texts.paragraphs(language)
    random.Random(0).shuffle(paragraphs)
    held_out = round(len(paragraphs) * HELD_OUT_SHARE)
    kept = paragraphs[held_out : held_out + round((len(paragraphs) - held_out) * scale)]
    file = cached(
        f"vocabulary/{language}-{len(kept)}.txt", lambda path: path.write_text("\n".join(kept) + "\n")
    )
    return file, paragraphs[:held_out]


def worn_copies(file: Path, copies: int) -> Path:
    """Each copy loses other characters, so that the distinct words grow too, as exact copies' would not."""

    def write(path: Path) -> None:
        chars = np.frombuffer(file.read_text().encode("utf-32-le"), np.uint32)
        generator = np.random.default_rng(0)
        with path.open("w") as stream:
            for _ in range(copies):
                stays = (generator.random(len(chars), np.float32) >= DELETED_SHARE) | (chars == ord("\n"))
                stream.write(chars[stays].tobytes().decode("utf-32-le"))

    return cached(f"vocabulary/{file.stem}-worn-{copies}.txt", write)
