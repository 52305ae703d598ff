"""Documents whose edges can be read from their ids, and what any framework must be given of them."""

import random

import torch

LENGTH, PAD, BOS, EOS, VOCABULARY = 32, 0, 1, 2, 1000
LAYOUTS = {
    "window": {"layout": "window"},
    "separated": {"layout": "window", "separate_documents": True},
    "pack": {"layout": "pack"},
}


def documents(count, seed):
    draw = random.Random(seed)
    lengths = (draw.choice([1, 2, 5, 9, 14, 27, 45]) for _ in range(count))
    return [[BOS, *(draw.randrange(3, VOCABULARY) for _ in range(length)), EOS] for length in lengths]


def rows_of(dataset, count, **options):
    """The first rows of an endless run."""
    loader = dataset.loader(count, **{"shuffle": True, "epochs": None, "rank": 0, "world_size": 1, **options})
    return next(iter(loader))["input_ids"].tolist()


def cut(rows, size):
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def join_ranks(by_rank):
    """The rows in their global order, from each rank's list of batches."""
    return [row for batches in zip(*by_rank, strict=True) for batch in batches for row in batch]


def check_balanced(steps, plain):
    """Each step has the same rows as without `balance`, and some step has them in another order."""
    assert list(map(sorted, steps)) == list(map(sorted, plain))
    assert steps != plain


def starts_of(row):
    """Where the row's documents, and its padding, begin."""
    is_start = (row == BOS) | (row == PAD) & (row.roll(1) != PAD) | (row.roll(1) == EOS)
    return sorted({0, *is_start.nonzero().flatten().tolist()})


def check_labels(ids, labels, layout):
    """Each label is the next token, and where documents are kept apart none is of another. Takes rows."""
    expected = ids[:, 1:].clone()
    if layout != "window":
        expected[(ids[:, :-1] == EOS) | (expected == PAD) | (expected == BOS)] = -100
    assert torch.equal(labels[:, :-1], expected)
    last = labels[:, -1] != -100
    ends = {"window": torch.ones_like(last), "separated": ids[:, -1] != EOS, "pack": torch.zeros_like(last)}
    assert torch.equal(last, ends[layout])
