import csv

import datasets
import pytest
import torch

import tokenfeed


def test_numbers_reach_batches_from_a_table(shared, hub, build):
    path = shared / "classification" / "sts-dev.tsv"
    built = build(
        path, hub("google-bert/bert-base-uncased"), text="sentence1", label="genre", keep=["score", "id"]
    )
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    [batch] = built.batches(len(rows))
    assert torch.equal(batch["score"], torch.tensor([float(row["score"]) for row in rows]))
    assert torch.equal(batch["id"], torch.tensor([int(row["id"]) for row in rows]))
    assert (batch["score"].dtype, batch["id"].dtype) == (torch.float32, torch.int64)


def test_skipped_records_do_not_shift_the_numbers(build):
    values = [2**53, None, -3, 2**53 + 1, "seven", True]
    rows = [{"ids": [i], "weight": 1.0 * i, "n": value} for i, value in enumerate(values)]
    built = build(rows, tokens="ids", keep=["weight", "n"], on_error="skip")
    [batch] = built.batches()
    assert (batch["weight"].tolist(), batch["n"].tolist()) == ([0.0, 2.0, 5.0], [2**53, -3, 1])
    assert batch["weight"].dtype == torch.float32
    table = datasets.Dataset.from_list(rows[3:4])
    with pytest.raises(tokenfeed.Error, match=r'row 1: "n" is "9007199254740993".*2\^53'):
        build(table, tokens="ids", keep="n")
