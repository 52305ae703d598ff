"""The tokenizer libraries, each through its fastest call. They are given text that is already in memory."""

import json
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bench.encoders.encoder import FILLER, Encoder, digest
from bench.harness.settings import CORES


class Library(NamedTuple):
    encode: Callable[[list[Any]], Iterable[Any]]
    ids: Callable[[Any], Any]
    documents_a_call: int
    filler_documents: int = 16
    takes_bytes: bool = False


def tokenizers(file: Path) -> Library:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(file))
    if hasattr(tokenizer, "compile"):
        compiled = tokenizer.compile()
        return Library(
            lambda texts: compiled.encode_batch(texts, padding=None, truncation=None), lambda it: it.ids, 1024
        )
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return Library(tokenizer.encode_batch_fast, lambda encoding: encoding.ids, 256)


def tiktoken(file: Path) -> Library:
    """GPT-2 only. Its ranks are read from tokenizer.json, since tiktoken would download its own."""
    import tiktoken
    from tiktoken_ext.openai_public import r50k_pat_str

    printable = [byte for byte in range(256) if chr(byte).isprintable() and byte != ord(" ")]
    others = [byte for byte in range(256) if byte not in printable]
    byte_of = {chr(byte): byte for byte in printable} | {chr(256 + n): byte for n, byte in enumerate(others)}
    vocabulary = json.loads(file.read_text())["model"]["vocab"]
    del vocabulary["<|endoftext|>"]
    ranks = {bytes(map(byte_of.__getitem__, token)): rank for token, rank in vocabulary.items()}
    encoding = tiktoken.Encoding("gpt2", pat_str=r50k_pat_str, mergeable_ranks=ranks, special_tokens={})
    pool = ThreadPoolExecutor(CORES)

    def encode_share(texts: list[str]) -> list[Any]:
        return [encoding.encode_to_numpy(text, disallowed_special=()) for text in texts]

    def encode(texts: list[str]) -> list[Any]:
        shares = pool.map(encode_share, (texts[start : start + 32] for start in range(0, len(texts), 32)))
        return [ids for share in shares for ids in share]

    return Library(encode, np.asarray, 1024)


def gigatoken(file: Path) -> Library:
    import gigatoken

    return Library(gigatoken.Tokenizer(file).encode_batch, np.asarray, sys.maxsize, 1024, takes_bytes=True)


class LibraryEncoder(Encoder):
    def __init__(self, load: Callable[[Path], Library], tokenizer: Path, corpus: Path) -> None:
        self._library = load(tokenizer)
        with corpus.open() as lines:
            self._texts = [json.loads(line)["text"] for line in lines]
        self._sizes = [len(text.encode()) for text in self._texts]
        if self._library.takes_bytes:
            self._texts = [text.encode() for text in self._texts]
        self._encoded: list[Iterable[Any]] = []
        self._library.encode([FILLER] * self._library.filler_documents)

    def bytes_per_second(self, seconds: float) -> float:
        step = self._library.documents_a_call
        done, elapsed = 0, 0.0
        start = time.perf_counter()
        while done < len(self._texts) and elapsed < seconds:
            self._encoded.append(self._library.encode(self._texts[done : done + step]))
            done += step
            elapsed = time.perf_counter() - start
        return sum(self._sizes[:done]) / elapsed

    def digests(self) -> list[int]:
        return [digest(self._library.ids(document)) for call in self._encoded for document in call]
