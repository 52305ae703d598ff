"""Byte-level BPE with GPT-2's pattern, by tokenfeed and by `tokenizers`."""

import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from bench.harness import memory
from bench.harness.binary import command
from bench.harness.remote import Remote

SPECIAL_TOKENS = ["<|pad|>", "<|endoftext|>", "<|mask|>"]


class Training(NamedTuple):
    seconds: float
    private_mb: float


def ours(text: Path, size: int, out: Path) -> Training:
    arguments = command("tokenizer", "train", text, "--vocab-size", str(size), "--out", out)
    start = time.perf_counter()
    with subprocess.Popen([*arguments, "--overwrite", "--quiet"]) as process:
        (peak,) = memory.peaks([process.pid], process.wait)
    seconds = time.perf_counter() - start
    if process.returncode:
        raise RuntimeError("tokenfeed tokenizer train failed")
    return Training(seconds, peak.private)


def hugging_face(text: Path, size: int, out: Path) -> Training:
    """Neither the time nor the memory of starting Python and importing the library counts."""
    out.mkdir(exist_ok=True)
    with Remote("core", LibraryTrainer, size) as remote:
        remote.wait()
        before = memory.of_process(remote.pid).private
        start = time.perf_counter()
        (peak,) = memory.peaks([remote.pid], lambda: remote.call(LibraryTrainer.train, text, out))
        return Training(time.perf_counter() - start, peak.private - before)


class LibraryTrainer:
    def __init__(self, size: int) -> None:
        self._tokenizer = Tokenizer(models.BPE())
        self._tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        self._tokenizer.decoder = decoders.ByteLevel()
        self._trainer = trainers.BpeTrainer(
            vocab_size=size,
            special_tokens=SPECIAL_TOKENS,
            initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
            show_progress=False,
        )

    def train(self, text: Path, out: Path) -> None:
        """The library reads the file itself, so Python is not in its way."""
        self._tokenizer.train([str(text)], self._trainer)
        self._tokenizer.save(str(out / "tokenizer.json"))


def count_tokens(folder: Path, texts: list[str], size: int) -> int:
    """Both sides' vocabularies are run by the library, and must be whole and give the texts back."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    ids = [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]
    assert tokenizer.get_vocab_size() == size, f"{folder.name} has {tokenizer.get_vocab_size()} tokens"
    assert tokenizer.decode_batch(ids, skip_special_tokens=False) == texts, f"{folder.name} loses text"
    return sum(map(len, ids))
