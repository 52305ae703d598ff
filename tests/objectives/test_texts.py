"""--texts: several texts in an example, each padded apart."""

import collections
import json
import random

import pandas
import pytest

import tokenfeed

WORDS = ["the", "a", "cat", "dog", "Émile", "東京", "unbelievably", "42", "it's", "(why?)", "runs", "sleeps"]


def sentence(draw, most=30):
    return " ".join(draw.choices(WORDS, k=draw.randint(1, most))) + f" {draw.randrange(10**6)}"


@pytest.fixture(scope="module")
def bert(hub):
    return hub("google-bert/bert-base-uncased")


@pytest.fixture(scope="module")
def records():
    draw = random.Random(0)
    return [
        {
            "query": sentence(draw, 8),
            "positive": sentence(draw),
            "negative": sentence(draw),
            "hard": [sentence(draw) for _ in range(2 + n % 4)],
            "score": draw.randint(0, 20) / 4,
        }
        for n in range(70)
    ]


def encoded(tokenizer, columns, lengths, **options):
    """What a collator makes of columns of texts, in batches of 32."""
    for first in range(0, len(next(iter(columns.values()))), 32):
        yield {
            f"{name}_{key}": value
            for name, texts in columns.items()
            for key, value in tokenizer(
                texts[first : first + 32],
                **{"padding": True, **options},
                truncation=name in lengths,
                max_length=lengths.get(name),
                return_token_type_ids=False,
                return_tensors="pt",
            ).items()
        }


def columns_of(records, *names):
    return {name: [record[name] for record in records] for name in names}


@pytest.mark.parametrize(
    "name", ["google-bert/bert-base-uncased", "FacebookAI/roberta-base", "google-t5/t5-small"]
)
def test_each_text_is_as_the_tokenizer_makes_it(name, hub, records, build):
    tokenizer, names = hub(name), ["query", "positive", "negative"]
    built, columns = build(records, tokenizer, texts=names), columns_of(records, *names)
    assert list(built.batches()[0]) == [
        f"{n}_{key}" for n in names for key in ("input_ids", "attention_mask")
    ]
    built.equals(encoded(tokenizer, columns, {}))
    built.equals(encoded(tokenizer, columns, dict.fromkeys(names, 12)), max_length=12)
    lengths = {"query": 6, "negative": 20}
    built.equals(encoded(tokenizer, columns, lengths), max_length=lengths)
    lengths = {"query": 8, "positive": 64, "negative": 16}
    options = {"padding": "max_length", "padding_side": "left"}
    built.equals(encoded(tokenizer, columns, lengths, **options), max_length=lengths, **options)
    dataset = built.dataset(max_length=lengths)
    assert dataset.options["max_length"] == lengths
    assert dataset.num_cut == sum(
        any(len(tokenizer(r[n]).input_ids) > lengths[n] for n in names) for r in records
    )
    assert (
        dataset[3]["query_input_ids"].tolist()
        == tokenizer(records[3]["query"], max_length=8, truncation=True).input_ids
    )


def test_templates_names_and_a_label(bert, records, build):
    built = build(records, bert, texts={"q": "query: {query}", "d": "{positive}, {negative}"}, label="score")
    columns = {
        "q": [f"query: {r['query']}" for r in records],
        "d": [f"{r['positive']}, {r['negative']}" for r in records],
    }
    built.equals(encoded(bert, columns, {}))
    (batch,) = built.batches(70)
    assert (batch["label"].tolist(), str(batch["label"].dtype)) == (
        [r["score"] for r in records],
        "torch.float32",
    )
    assert "labels" not in batch
    unnamed = build(records, bert, texts=["query: {query}", "positive"])
    assert unnamed.dataset().column_names[::2] == ["query_input_ids", "positive_input_ids"]
    assert list(built.batches(keys=["d_input_ids"])[0]) == ["d_input_ids"]


def texts_of(tokenizer, batch, name):
    return tokenizer.batch_decode(batch[f"{name}_input_ids"], skip_special_tokens=True)


def test_negatives_are_drawn_anew_in_each_epoch(bert, records, build):
    built = build(records, bert, texts=["query", "positive", "hard"])
    assert '"hard" holds lists' in built.notes
    lists = [
        [bert.decode(bert(text).input_ids, skip_special_tokens=True) for text in r["hard"]] for r in records
    ]
    assert built.dataset().column("hard").tolist() == lists
    with pytest.warns(UserWarning, match="18 examples are left out because they have fewer than 3 negatives"):
        dataset = built.dataset(negatives=3)
    kept, counts = [own for own in lists if len(own) >= 3], collections.Counter()
    loader = dataset.loader(100)
    for _ in range(200):
        (batch,) = loader
        drawn = zip(*(texts_of(bert, batch, f"hard_{n}") for n in (1, 2, 3)), strict=True)
        for own, three in zip(kept, drawn, strict=True):
            assert len(set(three) & set(own)) == 3
            counts.update((len(own), own.index(text)) for text in three[2:])
    for (size, _), count in counts.items():
        assert count == pytest.approx(200 * sum(len(own) == size for own in kept) / size, rel=0.15)

    def draws(size, **options):
        batches = built.dataset().loader(size, **options)
        return sorted(text for batch in batches for text in texts_of(bert, batch, "hard"))

    assert draws(70) == draws(3, shuffle=True) != draws(70, seed=1)
    with pytest.raises(tokenfeed.OptionError, match="drawn anew"):
        dataset[0]


def test_a_list_loses_what_its_example_has_already(bert, build):
    rows = [{"q": "a", "p": ["b", "c"], "n": ["B", "d", "e", "D"]}, {"q": "a", "p": "b", "n": ["b"]}]
    built = build(rows, bert, texts=["q", "p", "n"])
    assert list(built.dataset().records(["q", "p", "n"])) == [
        {"q": "a", "p": ["b", "c"], "n": ["d", "e"]},
        {"q": "a", "p": ["b"], "n": ["b"]},
    ]
    assert "2 text(s) in lists were left out" in built.notes


def test_every_format_gives_the_same_dataset(bert, records, build, tmp_path):
    options = {"texts": ["query", "positive", "passage: {hard}"], "label": "score"}
    frame, want = pandas.DataFrame(records), build(records, bert, **options)
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_csv(tmp_path / "python.csv", index=False)
    pandas.read_parquet(tmp_path / "a.parquet").to_csv(tmp_path / "numpy.tsv", sep="\t")
    frame.assign(hard=frame.hard.map(json.dumps)).rename(columns=str.upper).to_excel(tmp_path / "a.xlsx")
    frame.to_json(tmp_path / "a.json", orient="records")
    for path in sorted(tmp_path.iterdir()):
        assert build(path, bert, **options).shards() == want.shards(), path.name
    assert build(frame, bert, **options).shards() == want.shards()
    assert build(records, bert, clean="lowercase", **options).batches()[0]["hard_input_ids"].shape[0] == 32
    for copy in build(want.folder, compress="zstd"), build(records, like=want.folder):
        assert copy.shards() == want.shards()
        assert list(copy.dataset().records(["hard"])) == list(want.dataset().records(["hard"]))


def test_cleaning_reaches_every_text(hub, build):
    rows = [{"q": "One", "n": ["Two", 'Say "Three"']}, {"q": "Four", "n": "Five"}] * 2
    built = build(rows, hub("FacebookAI/roberta-base"), texts=["Q: {q}", "n"], clean=["lowercase", "dedup"])
    assert list(built.dataset().records(["q", "n"])) == [
        {"q": "Q: one", "n": ["two", 'say "three"']},
        {"q": "Q: four", "n": ["five"]},
    ]


def test_cleaning_hides_no_repeat_behind_a_prompt(bert, build):
    rows = [{"q": "one", "p": "Three", "n": ["two", "three"]}]
    built = build(rows, bert, texts=["q", "passage: {p}", "n"], clean="lowercase")
    assert built.dataset().column("n").tolist() == [["two"]]


@pytest.mark.parametrize("clean", [None, "lowercase"])
def test_text_that_only_looks_like_a_list_is_refused_or_kept(bert, build, tmp_path, clean):
    frame = pandas.DataFrame(
        {"q": ["a", "b"], "code": ["print(1)", "['x', 'y']"], "saved": ["['c']", "['d']"]}
    )
    frame.to_csv(tmp_path / "in.csv")
    with pytest.raises(tokenfeed.Error, match="and others are plain text"):
        build(tmp_path / "in.csv", bert, texts=["q", "code"], clean=clean)
    with pytest.raises(tokenfeed.Error, match="has texts that spell lists"):
        build(frame, bert, texts=["q", "saved"], clean=clean)
    want = build(frame, bert, texts=["q", "code", "{saved}"], clean=clean)
    assert want.batches()[0]["code_input_ids"][1].tolist() == bert("['x', 'y']").input_ids
    assert (
        build(tmp_path / "in.csv", bert, texts=["q", "{code}", "{saved}"], clean=clean).shards()
        == want.shards()
    )


def test_commands_name_the_texts_and_give_one_hit_for_an_example(bert, build, cli):
    folder = build([{"q": "red fox", "p": ["a red fox", "the red fox"]}], bert, texts=["q", "p"]).folder
    assert "q, p (lists)" in cli("inspect", folder).stdout
    assert cli("find", folder, "red fox").stdout.count("red fox") == 1


def test_parts_and_appends_remember_lists(bert, build, cli, tmp_path):
    rows = [{"q": f"q {n}", "p": f"p {n}" if n else ["one", "two"]} for n in range(40)]
    for name, some in {"a": rows[:20], "b": rows[20:]}.items():
        (tmp_path / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in some))
    want = [{"q": r["q"], "p": [r["p"]] if n else r["p"]} for n, r in enumerate(rows)]
    build(tmp_path / "a.jsonl", bert, tmp_path / "grown", texts=["q", "p"])
    build(tmp_path / "b.jsonl", None, tmp_path / "grown", append=True)
    for part in range(2):
        build(tmp_path / "*.jsonl", bert, tmp_path / f"parts/{part}", texts=["q", "p"], part=f"{part}/2")
    cli("merge", tmp_path / "parts/0", tmp_path / "parts/1", "--out", tmp_path / "merged")
    for name in "grown", "merged":
        assert list(tokenfeed.Dataset(tmp_path / name).records(["q", "p"])) == want


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (None, 'the text "p" is null'),
        (" ", 'the text "p" is empty'),
        ([], 'the list "p" is empty'),
        (["a", None], 'item 2 of "p" is null'),
        (["a", ""], 'the text "p" is empty'),
        (7, '"p" is a number, not text'),
        (..., '"p"'),
    ],
)
def test_a_record_with_a_missing_text_is_named(bert, build, tmp_path, cell, message):
    rows = [{"q": "a", "p": "b"}, {"q": "c"} if cell is ... else {"q": "c", "p": cell}, {"q": "d", "p": "e"}]
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    with pytest.raises(tokenfeed.Error, match=r"in\.jsonl.*2") as refusal:
        build(tmp_path / "in.jsonl", bert, texts=["q", "p"])
    assert message in str(refusal.value)
    built = build(tmp_path / "in.jsonl", bert, texts=["q", "p"], on_error="skip")
    assert list(built.dataset().records(["line", "q", "p"])) == [
        {"line": 1, "q": "a", "p": "b"},
        {"line": 3, "q": "d", "p": "e"},
    ]


def test_an_empty_cell_is_a_missing_text(bert, build, tmp_path):
    (tmp_path / "in.csv").write_text("q,p\n[1] a note,b\nc,\n")
    with pytest.raises(tokenfeed.Error, match=r'in\.csv.*3.*"p" is empty'):
        build(tmp_path / "in.csv", bert, texts=["q", "query: {p}"])


def test_a_query_stays_in_one_split(bert, build):
    built = build(
        [{"q": f"q {n % 50}", "p": f"p {n}"} for n in range(500)], bert, texts=["q", "p"], split={"test": 0.3}
    )
    assert not set(built.dataset().column("q")) & set(built.dataset("test").column("q"))


def test_find_and_show_keep_texts_apart(hub, build):
    rows = [
        {"source": "red fox", "target": "blue sky"},
        {"source": "tall tree", "target": ["one", "fox blue"]},
    ]
    dataset = build(rows, hub("openai-community/gpt2"), texts=["source", "target"]).dataset()
    for passage, found in {"red fox": [0], "blue sky": [0], "fox blue": [1], "tree": [1]}.items():
        assert dataset.find(passage).column("example").tolist() == found
    assert dataset.column("text_source").tolist() == ["red fox", "tall tree"]
    shown = str(dataset.show(batch_size=2))
    assert "⟪source⟫red fox" in shown
    assert "⟪target⟫blue sky" in shown


def test_options_that_do_not_fit_are_refused(bert, records, build):
    for options, message in [
        ({"texts": ["query"]}, "takes 2 to 64"),
        ({"texts": ["query", "query"]}, "have the name"),
        ({"texts": ["query", "positive"], "text": "query"}, "takes the place"),
        ({"texts": ["query", "positive"], "label": "hard"}, "is a list"),
        ({"texts": ["query", "positive"], "keep": ["query_input_ids"]}, "name of a batch key"),
        ({"texts": "query,{positive}, {negative}"}, "rest of a template"),
    ]:
        with pytest.raises(tokenfeed.Error, match=message):
            build(records, bert, **options)
    triplets = build(records, bert, texts=["query", "positive", "negative"])
    pairs = build(records, bert, texts=["query", "hard"])
    for built, options, message in [
        (triplets, {"max_length": {"qeury": 9}}, "no text of this data"),
        (triplets, {"max_length": {"query": 2}}, r'max_length\["query"\] is 2'),
        (triplets, {"max_length": {"query": 9}, "padding": "max_length"}, "needs a max_length"),
        (triplets, {"layout": "pack", "max_length": 9}, "joins examples"),
        (triplets, {"max_length": 9, "max_lengths": {"query": 5}}, "unknown option"),
        (triplets, {"negatives": 2}, "holds no lists"),
        (pairs, {"negatives": 2}, "a third text"),
        (
            build(records, bert, text="query", label="score"),
            {"max_length": {"query": 9}},
            "not built with --texts",
        ),
    ]:
        with pytest.raises(tokenfeed.OptionError, match=message):
            built.dataset(**options)
    with pytest.raises(tokenfeed.OptionError, match="name them alike"):
        tokenfeed.Mixture({triplets.dataset(): 1, pairs.dataset(): 1}, rows=9)
    with pytest.raises(tokenfeed.OptionError, match="drawn from lists"):
        pairs.dataset().loader(4, group_by_length=True)


def test_a_renamed_text_hides_no_other(bert, build):
    built = build([{"source": "red", "text_source": "blue"}], bert, texts=["source", "text_source"])
    (record,) = built.dataset().records()
    assert (record["text_text_source"], record["text_source"]) == ("red", "blue")
