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
        self._timed, self._idle = _Waiting(self._encode), _Waiting(self._encode)
        _wait_until_idle([self._timed.process.pid, self._idle.process.pid])

    def bytes_per_second(self, seconds: float) -> float:
        # The libraries pay neither for exiting nor for filler left in a buffer, so a twin measures both.
        fixed = self._idle.seconds_to_finish(b"")
        elapsed = self._timed.seconds_to_finish(self._lines)
        # The cap keeps one slow twin from making a record.
        return self._text_bytes / (elapsed - min(fixed, elapsed / 2))

    def digests(self) -> list[int]:
        lines = subprocess.check_output([*self._encode, str(self._corpus)]).splitlines()
        return [digest(json.loads(line)) for line in lines]


class _Waiting:
    """The command, given the filler and waiting for more input."""

    def __init__(self, encode: list[str]) -> None:
        arguments = [*encode, "--format", "jsonl", "-"]
        self.process = subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        assert self.process.stdin
        self._input = self.process.stdin
        fcntl.fcntl(self._input, fcntl.F_SETPIPE_SZ, 1 << 20)
        self._input.write((json.dumps({"text": FILLER}) + "\n").encode() * 512)
        self._input.flush()

    def seconds_to_finish(self, lines: bytes) -> float:
        start = time.perf_counter()
        with self._input:
            self._input.write(lines)
        if self.process.wait():
            raise subprocess.CalledProcessError(self.process.returncode, self.process.args)
        return time.perf_counter() - start


def _wait_until_idle(pids: list[int]) -> None:
    before = None
    while (used := [psutil.Process(pid).cpu_times() for pid in pids]) != before:
        before = used
        time.sleep(0.1)
