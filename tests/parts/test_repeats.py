"""No input is appended twice."""

import gzip
import json

import pytest

import tokenfeed


def lines(numbers):
    return "".join(json.dumps({"ids": [n, n, n]}) + "\n" for n in numbers)


def test_the_same_examples_in_other_bytes_are_not_appended(cli, tmp_path):
    source, out, text = tmp_path / "a.jsonl", tmp_path / "out", lines(range(100_000))
    source.write_text(text)
    for part in range(2):
        cli("build", source, "--tokens=ids", f"--part={part}/2", "--out", tmp_path / "parts" / str(part))
    cli("merge", tmp_path / "parts", "--out", out)
    append = ["--append", "--out", out]
    assert "as many examples" in cli("build", "-", *append, input=text, ok=False).stderr
    assert "starts with" in cli("build", "-", *append, input=text + lines([0]), ok=False).stderr
    (tmp_path / "b.jsonl.gz").write_bytes(gzip.compress(text.encode()))
    assert "as many examples" in cli("build", tmp_path / "b.jsonl.gz", *append, ok=False).stderr
    source.write_text(lines(range(1, 100_000)))
    assert "ends with" in cli("build", source, *append, ok=False).stderr
    source.rename(tmp_path / "c.jsonl")
    assert "appended 99,999" in cli("build", tmp_path / "c.jsonl", *append).stdout


@pytest.mark.parametrize("count", [7, 100_000])
def test_a_file_that_has_grown_under_another_name_is_not_appended(cli, tmp_path, count):
    def append(name, numbers, ok):
        (tmp_path / name).write_text(lines(numbers))
        return cli("build", tmp_path / name, "--tokens=ids", "--append", "--out", tmp_path / "out", ok=ok)

    append("a.jsonl", range(count), ok=True)
    assert "starts with all the examples" in append("b.jsonl", range(2 * count), ok=False).stderr
    shares_a_header = [0, 1, 2, *range(count, 3 * count)]
    assert f"appended {2 * count + 3:,}" in append("c.jsonl", shares_a_header, ok=True).stdout


def test_rows_that_have_grown_are_not_appended(tmp_path):
    rows = [{"ids": [n]} for n in range(9)]
    tokenfeed.build(rows[:2], tokens="ids", out=tmp_path / "out")
    with pytest.raises(tokenfeed.Error, match="starts with the examples"):
        tokenfeed.build(rows, append=True, out=tmp_path / "out")
    assert tokenfeed.build(rows[2:], append=True, out=tmp_path / "out")["appended"] == 7
