"""`tokenfeed tokenizer encode`, fed through a pipe so that the clock starts once it has loaded."""

import fcntl
import json
import subprocess
import time
from pathlib import Path

import psutil

from bench.encoders.encoder import FILLER, Encoder, digest
from bench.harness.binary import command


class CommandEncoder(Encoder):
    def __init__(self, tokenizer: Path, corpus: Path) -> None:
        self._encode = command("tokenizer", "encode", "--tokenizer", tokenizer)
        self._corpus = corpus
        self._lines = corpus.read_bytes()
        self._text_bytes = sum(len(json.loads(line)["text"].encode()) for line in self._lines.splitlines())
        self._process = subprocess.Popen(
            [*self._encode, "--format", "jsonl", "-"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
        )
        assert self._process.stdin
        self._input = self._process.stdin
        fcntl.fcntl(self._input, fcntl.F_SETPIPE_SZ, 1 << 20)
        self._input.write((json.dumps({"text": FILLER}) + "\n").encode() * 512)
        self._input.flush()
        _wait_until_idle(psutil.Process(self._process.pid))

    def bytes_per_second(self, seconds: float) -> float:
        start = time.perf_counter()
        with self._input:
            self._input.write(self._lines)
        if self._process.wait():
            raise subprocess.CalledProcessError(self._process.returncode, self._process.args)
        return self._text_bytes / (time.perf_counter() - start)

    def digests(self) -> list[int]:
        lines = subprocess.check_output([*self._encode, str(self._corpus)]).splitlines()
        return [digest(json.loads(line)) for line in lines]


def _wait_until_idle(process: psutil.Process) -> None:
    before = None
    while (used := process.cpu_times()) != before:
        before = used
        time.sleep(0.1)
