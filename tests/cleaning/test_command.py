import csv
import gzip
import json
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def rows_of(data):
    return [json.loads(line) for line in data.splitlines()]


def test_other_fields_keep_their_bytes(cli):
    line = '{"id": 1.00, "doc": {"Body": "A\\u00c9\\n\\"B"}, "n": NaN, "s": "\\ud800"}\n'
    done = cli("clean", "-", "--text=doc.body", "--clean=lowercase,dedup", input=line)
    assert done.stdout == line.replace('A\\u00c9\\n\\"B', 'aé\\n\\"b')


@pytest.mark.parametrize("steps", ["lowercase,length:3", "lowercase,dedup,length:3"])
def test_every_format_gives_the_same_lines(cli, tmp_path, steps):
    rows = [{"id": "007", "Body": 'Olá, "Mundo"\nOK'}, {"id": "8", "Body": "x"}]
    (tmp_path / "a.json").write_text(json.dumps(rows, indent=2).replace("\n", "\r\n"), encoding="utf-8-sig")
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    with open(tmp_path / "a.csv", "w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows([rows[0], *(row.values() for row in rows)])
    for name, *column in (
        ["a.json", "body"],
        ["a.parquet", "2"],
        ["a.csv", "body"],
        ["a.csv", "2", "--header"],
    ):
        done = cli("clean", tmp_path / name, "--clean", steps, "--text", *column)
        assert rows_of(done.stdout) == [{"id": "007", "Body": 'olá, "mundo"\nok'}], name


def test_templates_and_sentences(clean_rows):
    rows = clean_rows([{"a": "Hi.", "b": "Go on"}], "--text={a} {b}", "--clean=sentences")
    assert rows == [{"a": "Hi.", "b": "Go on", "text": text} for text in ("Hi.", "Go on")]


def test_the_report_and_the_dropped_file_agree(cli, public, tmp_path):
    source, out, dropped = public / "text/c4_demo.jsonl", tmp_path / "a.jsonl.gz", tmp_path / "d.jsonl.gz"
    done = cli(
        "clean", source, source, "--clean=urls,quality,dedup", "--out", out, "--dropped", dropped, "--json"
    )
    report, lost = json.loads(done.stdout), rows_of(gzip.decompress(dropped.read_bytes()))
    assert report["written"] == len(rows_of(gzip.decompress(out.read_bytes()))) == 600 - len(lost)
    for step in report["cleaning"]:
        assert step["dropped"] == sum(row["step"] == step["step"].split(":")[0] for row in lost)
        assert len(step.get("samples", [])) == min(step["changed"] + step["dropped"], 3)
    assert "<URL>" in report["cleaning"][0]["samples"][0]["after"]
    assert "urls changed" in done.stderr


def test_samples_cannot_steer_a_terminal(cli):
    assert "\x1b" not in cli("clean", "-", "--clean=lowercase,length:50", input="A\x1b[2J\n").stderr


@pytest.mark.parametrize("steps", ["lowercase", "dedup"])
def test_a_failure_leaves_no_file(cli, tmp_path, steps):
    source = tmp_path / "in.jsonl"
    source.write_text('{"text": "A"}\n' * 50_000 + '{"text": null}\n')
    arguments = (
        "clean",
        source,
        "--clean",
        steps,
        "--out",
        tmp_path / "a.jsonl",
        "--dropped",
        tmp_path / "d.jsonl",
    )
    assert "line 50001" in cli(*arguments, ok=False).stderr
    assert os.listdir(tmp_path) == ["in.jsonl"]
    cli(*arguments, "--on-error=skip")
    assert json.loads((tmp_path / "a.jsonl.rejected.jsonl").read_text())["record"] == '{"text": null}'
    assert "--overwrite" in cli(*arguments, ok=False).stderr


@pytest.mark.parametrize("flag", ["--out", "--dropped"])
def test_an_input_is_never_replaced(cli, tmp_path, flag):
    source = tmp_path / "in.jsonl"
    source.write_text('{"text": "A"}\n')
    (tmp_path / "link.jsonl").symlink_to(source)
    for given in source, tmp_path, tmp_path / "link.jsonl", "-":
        with open(source) as stdin:
            replacing = ["--overwrite"] if flag == "--out" else []
            done = cli("clean", given, "--clean=lowercase", *replacing, flag, source, ok=False, stdin=stdin)
        assert "would replace an input" in done.stderr
    assert source.read_text() == '{"text": "A"}\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_recipes_and_word_files_as_editors_save_them(clean_rows, tmp_path, encoding):
    (tmp_path / "words.txt").write_text("# ours\r\nAcme \r\n\r\nNew York, 및\r\n", encoding=encoding)
    (tmp_path / "steps").write_text(
        "# first\r\n\r\nHTML\r\n stopwords:file=words.txt \r\n", encoding=encoding
    )
    rows = clean_rows([{"text": "<b>ACME</b> opens in new york 및 York"}], "--recipe", tmp_path / "steps")
    assert rows == [{"text": "opens in York"}]


@pytest.mark.parametrize("value", [" ", '" "', "' '"])
def test_a_recipe_can_replace_by_a_space(clean_rows, tmp_path, value):
    (tmp_path / "steps.txt").write_text(f"replace:\\s+,with={value}\r\n")
    assert clean_rows([{"text": "a \t b"}], "--recipe", tmp_path / "steps.txt") == [{"text": "a b"}]


@pytest.mark.parametrize(
    "flag", ["--out=a.txt", "--out=a.CSV.gz", "--out=a.jsonl.xz", "--dropped=a.tsv", "--dropped=-"]
)
def test_no_file_gets_a_misleading_name(cli, tmp_path, flag):
    done = cli("clean", "-", "--clean=length", flag, input="a\n", cwd=tmp_path, ok=False)
    assert flag.split("=")[0] in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("step", ["replace:a,with=aaaa", r"replace:\ba+\b,with=$0 $0 $0 $0"])
@pytest.mark.parametrize("last", ["length", "dedup"])
def test_a_text_cannot_grow_without_limit(cli, tmp_path, step, last):
    arguments = "clean", "-", *[f"--clean={step}"] * 40, f"--clean={last}"
    refused = cli(*arguments, input="b\na\nc\n", ok=False).stderr
    assert "line 2: cleaning step" in refused
    assert "longer than its limit" in refused
    done = cli(*arguments, "--on-error=skip", "--rejects", tmp_path / "r.jsonl", input="b\na\nc\n")
    assert done.stdout.split() == ['{"text":"b"}', '{"text":"c"}']


def test_conversations(clean_rows):
    def chat(said, arguments):
        call = {"role": "assistant", "content": None, "tool_calls": [{"name": "F", "arguments": arguments}]}
        parts = [{"type": "text", "text": said}]
        return {"messages": [{"role": "system", "content": "BE"}, {"role": "user", "content": parts}, call]}

    rows = [chat("HI", {"A": 1}), chat("Hi", {"A": 1}), chat("Hi", {"A": 2})]
    for step in "dedup", "minhash":
        kept = clean_rows(rows, "--messages=messages", f"--clean=lowercase,{step}")
        assert kept == [chat("hi", {"A": 1}), chat("hi", {"A": 2})]


@pytest.mark.parametrize("name", ["list.jsonl", "list.jsonl.zst"])
def test_a_list_replaces_only_an_earlier_list(cli, tmp_path, name):
    (tmp_path / "a.jsonl").write_text('{"text": "one"}\n{"text": "one"}\n{"text": 1, \n')
    lists = ["--dropped", name, "--on-error=skip", "--rejects=bad.jsonl"]
    for _ in range(2):
        cli("clean", "a.jsonl", "--clean=dedup", *lists, cwd=tmp_path)
    for other in "bad.jsonl", name:
        (tmp_path / other).write_text('{"text": "held out"}\n')
        assert (
            "no such list" in cli("clean", "a.jsonl", "--clean=dedup", *lists, cwd=tmp_path, ok=False).stderr
        )
        assert "held out" in (tmp_path / other).read_text()
        (tmp_path / other).unlink()


@pytest.mark.parametrize(
    ("steps", "ok"),
    [
        ("quality,repetition:max=0.95", False),
        ("letters:min=0.1,dedup,quality", False),
        ("quality,repetition:max=0.2,letters:min=0.6", True),
        ("letters:min=0.6,quality,quality", True),
        ("quality,stopwords,letters:min=0.1", True),
    ],
)
def test_a_filter_cannot_loosen_a_preset(cli, steps, ok):
    done = cli("clean", "-", f"--clean={steps}", input="Some plain words.\n", ok=ok)
    assert ("write its steps out: length:min=2" in done.stderr) != ok
