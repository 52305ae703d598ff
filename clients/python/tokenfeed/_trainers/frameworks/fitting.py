"""Checks that a dataset fits a framework's model, and chooses the keys that an adapter needs."""

import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path

from tokenfeed._dataset import Dataset
from tokenfeed._errors import OptionError
from tokenfeed._pretrained import saving, tokenizer_files
from tokenfeed.v1 import tokenfeed_pb2 as pb


def fit(
    dataset: Dataset,
    framework: str,
    vocab_size: int | None,
    *,
    positions: bool = True,
    fixed_edges: bool = False,
) -> Dataset:
    """The same rows, with only the keys that are used. An id that the model lacks is an error."""
    if not isinstance(dataset, Dataset):
        raise OptionError(f"{framework} takes a tokenfeed.Dataset or Mixture, not {dataset!r:.100}")
    options = dataset.options
    if dataset._description.task != "lm":
        raise OptionError(
            f"{framework} predicts the next token, and {dataset!r} is for {dataset._description.task!r}\n"
            "hint: build the data with --task lm"
        )
    if options["layout"] == "pad":
        raise OptionError(
            f'{framework} needs rows of one length, and {dataset!r} has layout="pad"\n'
            'hint: open it with a max_length and layout="window" or layout="pack"'
        )
    for name in ("keys", "flatten", "fixed_edges"):
        if saving.given_option(dataset, name):
            raise OptionError(f"{framework} has batches of its own form\nhint: leave {name} out")
    keys = ["input_ids", "shift_labels"]
    if dataset._is_packed:
        keys += ["position_ids", "cu_seq_lens_q"] if positions else ["cu_seq_lens_q"]
    smallest = min(filter(None, (vocab_size, saving.given_option(dataset, "vocab_size"))), default=None)
    # check_packing is about the models of transformers.
    return dataset.with_options(
        keys=keys, vocab_size=smallest, fixed_edges=fixed_edges and dataset._is_packed, check_packing=False
    )


def read_vocabulary(dataset: Dataset) -> dict[int, str]:
    """The token of each id that the data may hold. It is empty for data that names no tokenizer."""
    files = dataset._source.describe(pb.DescribeRequest(files=True)).tokenizer_files
    if tokenizer_files.MODEL not in files:
        return {}
    with tempfile.TemporaryDirectory() as name:
        for file in (tokenizer_files.MODEL, tokenizer_files.SETTINGS):
            Path(name, file).write_bytes(files.get(file, b"{}"))
        tokens = tokenizer_files._read_tokens(Path(name))
    largest = dataset._description.largest_id
    return {id: token for id, token in tokens.items() if id <= largest}


def check_vocabulary(dataset: Dataset, theirs: Mapping[int, str], owner: str, hint: str) -> None:
    """A model is saved with the framework's tokenizer, which must mean the same by each id."""
    for id, token in sorted(read_vocabulary(dataset).items()):
        if theirs.get(id) != token:
            there = repr(theirs[id]) if id in theirs else "no token"
            raise OptionError(
                f"the id {id} is {token!r} in {dataset!r}, but {there} in {owner}\nhint: {hint}"
            )


def check_phases(dataset: Dataset, run_rows: int, step_rows: int) -> None:
    """Phases are planned to end with the run, which the framework's own settings decide."""
    rows = dataset._description.rows
    if len(dataset._phase_ends) > 1 and abs(run_rows - rows) >= step_rows:
        outcome = "go back to the first phase" if run_rows > rows else "stop before the last phase ends"
        warnings.warn(
            f"the mixture's phases have {rows:,} rows, and the run takes {run_rows:,}, so it will {outcome}",
            stacklevel=2,
        )
