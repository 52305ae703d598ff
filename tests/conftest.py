import contextlib
import functools
import multiprocessing
import os
import subprocess

import made_files
import pytest
import selection
import skips
import torch

import tokenfeed
from tokenfeed._binary import binary

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ.pop("TOKENFEED_TOKEN", None)
# Tests run side by side, and tiny models gain nothing from threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")
torch.set_num_threads(1)


def pytest_configure(config):
    config.pluginmanager.register(selection)
    config.pluginmanager.register(skips)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["TOKENFEED_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def no_workers_left():
    """A DataLoader that is left to the garbage collector costs some later test five seconds a worker."""
    yield
    for worker in multiprocessing.active_children():
        worker.terminate()
        worker.join(5)


@pytest.fixture(scope="session")
def public():
    """The folder of public files. A test that uses it runs only if TOKENFEED_TEST_DATA is set."""
    return selection.public_folder()


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    """The folder of texts, tables, conversations and tokenizers that made_files.py writes."""
    folder = tmp_path_factory.mktemp("made")
    made_files.write_all(folder)
    return folder


@pytest.fixture(scope="session")
def hub():
    """Loads a published tokenizer, once."""
    from transformers import AutoTokenizer

    @functools.cache
    def load(name, kind=AutoTokenizer, **options):
        try:
            return kind.from_pretrained(name, **options)
        except OSError as error:
            pytest.skip(f"{name} does not download: {error}")

    return load


@pytest.fixture(scope="session")
def cli():
    """Runs the command, and checks that it succeeds, or with ok=False that it fails."""

    def run(*args, ok=True, **options):
        options.setdefault("text", not isinstance(options.get("input"), bytes))
        done = subprocess.run([binary(), *map(str, args)], capture_output=True, check=False, **options)
        assert ok is None or (done.returncode == 0) == ok, done.stderr
        return done

    return run


@pytest.fixture
def serve():
    """Starts `tokenfeed serve`, on a free loopback port unless told otherwise. The process has .address."""
    with contextlib.ExitStack() as stack:

        def start(*args, listen="127.0.0.1:0", token=None, env=None):
            command = [binary(), "serve", *map(str, args), *(["--listen", listen] if listen else [])]
            env = {**os.environ, "TOKENFEED_TOKEN": token or "", **(env or {})}
            if not token:
                command.append("--no-auth")
            process = stack.enter_context(
                subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env)
            )
            stack.callback(process.kill)
            line = process.stdout.readline()
            assert line.startswith("listening on "), line
            process.address = line.removeprefix("listening on ").strip()
            return process

        yield start


@pytest.fixture(scope="session")
def from_tokens(tmp_path_factory):
    """Builds a dataset from lists of ids, with a label for each if given, and returns its folder."""

    def build(examples, labels=None, out=None, **options):
        out = out or tmp_path_factory.mktemp("tokens") / "data"
        rows = [{"input_ids": ids} for ids in examples]
        if labels is not None:
            rows = [{**row, "label": label} for row, label in zip(rows, labels, strict=True)]
            options["label"] = "label"
        tokenfeed.build(rows, out=out, tokens="input_ids", **options)
        return out

    return build
