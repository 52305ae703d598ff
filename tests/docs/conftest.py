"""For each page, the files and names that its snippets take for granted, in a fixture named after it."""

import csv
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import seaweedfs
import torch
from building.test_collect import site  # noqa: F401
from docs.reader import Reader
from loader.test_token_files import megatron, write_megatron  # noqa: F401
from object_store import s3  # noqa: F401
from trainers import tiny
from trainers.conftest import fresh_accelerate, quick_collections  # noqa: F401

import tokenfeed

ANIMALS = ["cat", "dog", "fox", "owl"]
TEXTS = [f"The {ANIMALS[n % 4]} number {n} walked {n * 7} miles to town on day {n * 13}." for n in range(300)]
ROWS = [
    {"text": text, "title": "A walk", "body": text, "category": ANIMALS[n % 4], "label": n % 4}
    for n, text in enumerate(TEXTS)
]
IDS = [[1 + (n + place) % 50 for place in range(30 + n % 20)] + [0] for n in range(200)]
PAGE = f"<html><title>A walk</title><article><p>{' '.join(TEXTS[:9])}</p></article></html>"
VOCABULARY, BERT_VOCABULARY = 300, 30_522


def write(path, text):
    """Compresses the file if its name ends in .zst."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with pa.output_stream(path) as file:
        file.write(text.encode())


def write_json_lines(path, rows):
    write(path, "".join(json.dumps(row) + "\n" for row in rows))


def write_csv(path, rows):
    with open(path, "w", newline="") as file:
        table = csv.DictWriter(file, rows[0])
        table.writeheader()
        table.writerows(rows)


def write_crawl(folder="crawl"):
    write_json_lines(f"{folder}/a.jsonl.zst", ROWS[:150])
    write_json_lines(f"{folder}/b.jsonl.zst", ROWS[150:])


def classifier():
    return tiny.bert(vocab_size=BERT_VOCABULARY, num_labels=len(ANIMALS))


@pytest.fixture(scope="session")
def small_tokenizer(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs") / "tokenizer"
    cli("tokenizer", "train", "-", "--vocab-size", VOCABULARY, "--out", folder, input="\n".join(TEXTS))
    return folder


@pytest.fixture
def reader(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Reader(monkeypatch) as reader:
        yield reader


@pytest.fixture
def documents(reader, small_tokenizer):
    """Builds a dataset of plain documents."""
    return lambda out: tokenfeed.build(ROWS, out=out, tokenizer=small_tokenizer, quiet=True)


@pytest.fixture
def corpora(s3):  # noqa: F811
    """The manual's bucket, on the tests' own server."""
    s3.write("s3://corpora/ready", b"ready")
    yield s3
    for folder in ("web", "crawl"):
        s3.delete(f"s3://corpora/{folder}")


@pytest.fixture
def with_trainer(reader):
    from transformers import Trainer

    write_csv("train.csv", ROWS[:12])
    write_csv("test.csv", ROWS[12:20])
    reader.names.update(Trainer=Trainer, model=classifier(), args=tiny.arguments("checkpoints"))


@pytest.fixture
def readme_page(reader, with_trainer):
    yield
    assert reader.names["loss"].isfinite()


@pytest.fixture
def first_run_page(reader):
    yield
    names = reader.names
    assert 0.43 < names["loss"] < 0.5
    assert names["tables"].tokenizer.decode(names["answer"][0], skip_special_tokens=True) == "7 times 8 is 56"


def save_as_published(name, make_model):
    """A folder is found before the hub's model of that name. It has the real tokenizer and a tiny model."""
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    tokenizer.save_pretrained(name)
    make_model(vocab_size=len(tokenizer)).save_pretrained(name)


@pytest.fixture
def classify_page(reader):
    save_as_published("bert-base-uncased", lambda **sizes: tiny.bert(**sizes).bert)
    write_csv("tickets.csv", [{"text": row["text"], "category": row["category"]} for row in ROWS[:60]])
    write_csv("new.csv", [{"text": text} for text in TEXTS[60:70]])
    yield
    with open("predictions.csv", newline="") as file:
        saved = list(csv.DictReader(file))
    assert [row["text"] for row in saved] == TEXTS[60:70]
    answers = reader.names["classify"](TEXTS[60:70])
    assert [row["category"] for row in saved] == [answer["label"] for answer in answers]
    assert {row["category"] for row in saved} <= set(ANIMALS)


@pytest.fixture
def embeddings_page(reader, request):
    """Both the guide and the reference."""
    if request.node.callspec.params["page"].parent.name == "reference":
        rows = [
            {"query": text, "positive": text[::-1], "negatives": TEXTS[100 + n :: 50]}
            for n, text in enumerate(TEXTS[:8])
        ]
        write_json_lines("triplets.jsonl", rows)
        yield
        assert len(reader.names["batch"]) == 8
        return
    save_as_published(
        "sentence-transformers/all-MiniLM-L6-v2",
        lambda **sizes: tiny.bert(0, hidden_size=32, initializer_range=0.02, **sizes).bert,
    )
    write_csv("train.csv", [{"text": row["text"], "category": row["category"]} for row in ROWS[:200]])
    write_csv("test.csv", [{"text": row["text"], "category": row["category"]} for row in ROWS[200:]])
    reader.replacements.update({"=32": "=4", "1e-4": "1e-2"})
    yield
    assert reader.names["after"] == 1
    assert Path("model/modules.json").exists()


@pytest.fixture
def error_analysis_page(reader):
    save_as_published("bert-base-uncased", lambda **sizes: tiny.bert(**sizes).bert)
    rows = [{"text": row["text"], "category": row["category"], "channel": "mail"} for row in ROWS[:40]]
    write_csv("tickets.csv", rows)
    reader.replacements["folds(5"] = "folds(2"
    yield
    results = reader.names["results"].sort_values("example")
    assert results.line.tolist() == list(range(2, 42))
    assert results.label_name.tolist() == [row["category"] for row in rows]
    assert len(reader.names["cleaner"]) == 40 - len(reader.names["suspects"]) < 40


@pytest.fixture
def scored_crawl(reader, small_tokenizer):
    rows = [
        {"text": text, "id": n, "url": f"page/{n}", "lang": "en" if n % 7 else "fr", "score": n % 10 / 2}
        for n, text in enumerate(TEXTS)
    ]
    write_json_lines("crawl/a.jsonl", rows)
    shutil.copytree(small_tokenizer, "gpt2")
    return [row for row in rows if row["lang"] == "en" and row["score"] >= 3]


@pytest.fixture
def ablation_page(reader, scored_crawl):
    reader.replacements.update({"=1024": "=32", "=256": "=8", "=768": "=8", "layers=4": "layers=1"})
    reader.replacements.update({"=2000": "=1", "split(0.01": "split(0.1"})
    yield
    names = reader.names
    trained, tested = (set(names[name].column("example")) for name in ("train", "test"))
    assert sorted([*trained, *tested]) == [row["id"] for row in scored_crawl]
    assert names["trainer"].state.global_step == 1


@pytest.fixture
def columns_page(reader, scored_crawl):
    yield
    assert reader.names["frame"].line.tolist() == [row["id"] + 1 for row in scored_crawl]


@pytest.fixture
def dataset_class_page(reader):
    write("papers.txt", "".join(f"{row['text']}\t\t{row['category']}\n" for row in ROWS[:100]))
    reader.names["model"] = classifier()
    yield
    tidied, new = (next(iter(reader.names[name].loader(100)))["input_ids"] for name in ("tidied", "new"))
    assert torch.equal(tidied, new)
    assert (reader.names["batch"]["input_ids"] == reader.names["unknown"]).any()


@pytest.fixture
def pretrain_page(reader, small_tokenizer, monkeypatch):
    write_crawl()
    write_json_lines("repos/a.jsonl.zst", ROWS[::2])
    shutil.copytree(small_tokenizer, "gpt2")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    reader.replacements.update(
        {"node 8 train.py 1000": "node 2 train.py 2", "node 4 train.py 2000": "node 1 train.py 3"}
    )
    reader.replacements.update({"=1024": "=16", ": 768": ": 8", ": 2048": ": 8", ": 12": ": 1"})
    yield
    saved = torch.load("checkpoint.pt")
    assert (saved["done"], int(saved["loader"]["position"])) == (3, 3 * 64)
    assert saved["optimizer"]["state"][0]["step"] == 3


@pytest.fixture
def loss_spike_page(reader):
    yield
    names = reader.names
    losses, cured, spike = names["losses"], names["cured"], names["spike"]
    assert names["suspect"]["line"] % 2000 == 1001
    assert names["spam"].num_examples == 6
    assert spike in names["steps"]
    assert losses[spike] > 1.25 * losses[spike - 1]
    assert all(cured[step] < 1.12 * cured[step - 1] for step in range(spike, 151))


@pytest.fixture
def stages_page(reader, documents, small_tokenizer):
    long = [{"text": " ".join(TEXTS[first::30])} for first in range(30)]
    tokenfeed.build(ROWS + long, out="web", tokenizer=small_tokenizer, quiet=True)
    documents("maths")
    model = tiny.llama(vocab_size=VOCABULARY)
    reader.names.update(model=model, optimizer=torch.optim.SGD(model.parameters()))
    reader.replacements.update({"2048": "8", "8192": "100", "32768": "64", "1_000_000": "400"})
    reader.replacements.update({" 1000)": " 1)", " 7000)": " 2)", " 500)": " 2)", " 200)": " 1)"})
    yield
    names = reader.names
    rows = [len({record["row"] for record in names["loader"].records(step)}) for step in range(5)]
    assert rows == [32, 64, 128, 128, 128]
    assert (names["web"].num_examples, names["long"].num_examples) == (len(ROWS), len(long))
    assert int(names["loader"].state_dict()["position"]) == 32 + 64 + 6 * 128


@pytest.fixture
def chats_page(reader):
    save_as_published("HuggingFaceTB/SmolLM2-135M-Instruct", tiny.llama)
    turns = [
        [{"role": "user", "content": f"What is {n}?"}, {"role": "assistant", "content": "A number."}]
        for n in range(24)
    ]
    write_json_lines("chats.jsonl", [{"messages": messages} for messages in turns])
    reader.replacements.update({"SFTConfig(": "SFTConfig(use_cpu=True, bf16=False, ", "=1024": "=128"})
    reader.replacements["test=0.05"] = "test=0.25"
    yield
    assert reader.names["trainer"].state.global_step > 0
    assert reader.names["answer"][0]["generated_text"][-1]["role"] == "assistant"


@pytest.fixture
def corpus_page(reader, corpora, small_tokenizer):
    write_json_lines("crawl/a.jsonl.zst", [*ROWS, ROWS[0]])
    write_json_lines("new-crawl/a.jsonl", [{"text": "One more document has come."}])
    write_json_lines("held-out.jsonl", ROWS[:10])
    shutil.copytree(small_tokenizer, "gpt2")
    yield
    assert json.loads(Path("dropped.jsonl").read_text())["step"].startswith("minhash")
    assert len(examples("s3://corpora/web")) + len(examples("web", "validation")) == len(ROWS) + 1


@pytest.fixture
def cluster_page(reader, corpora, documents, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    documents("s3://corpora/web")
    port, metrics = seaweedfs.free_ports(2)
    reader.replacements["DNS:feed-0,DNS:feed-1"] = "IP:127.0.0.1,DNS:localhost"
    for theirs, ours in {" ": " 127.0.0.1", "feed-0": "127.0.0.1", "feed-1": "localhost"}.items():
        reader.replacements[f"{theirs}:7070"] = f"{ours}:{port}"
        reader.replacements[f"{theirs}:9090"] = f"{ours}:{metrics}"
    yield
    assert reader.names["batch"]["input_ids"].shape[1] == 2048
    assert 'tokenfeed_rows_total{dataset="web"}' in reader.names["metrics"]


@pytest.fixture
def frameworks_page(reader, documents):
    documents("web")
    reader.replacements["=2048"] = "=16"
    yield
    assert len(reader.names["train"]) > len(reader.names["held_out"]) > 0


@pytest.fixture
def migrating_page(reader, with_trainer, megatron, monkeypatch):  # noqa: F811
    import datasets
    from transformers import AutoTokenizer, DataCollatorWithPadding

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", Path("datasets").absolute())
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    for name in ("web", "code"):
        write_megatron(megatron, f"{name}_text_document", IDS, np.uint16)
    names = reader.names
    names.update(datasets=datasets, DataCollatorWithPadding=DataCollatorWithPadding)
    names.update(tokenizer=AutoTokenizer.from_pretrained("bert-base-uncased"))
    yield
    for folder in ("reviews", "same-ids"):
        for split, theirs in names["encoded"].items():
            assert examples(folder, split) == list(theirs["input_ids"])
    assert torch.equal(names["labels"][:, :-1], names["tokens"][:, 1:])
    assert examples("web") == IDS


def examples(folder, split="train"):
    return [batch["input_ids"][0].tolist() for batch in tokenfeed.Dataset(folder, split).loader(1)]


@pytest.fixture
def python_page(reader):
    write_csv("a.csv", ROWS[:200])
    write_csv("b.csv", ROWS[200:])
    reader.names["rows"] = [{"input_ids": ids} for ids in IDS]


@pytest.fixture
def building_page(python_page, reader, small_tokenizer):
    write_crawl()
    shutil.copy(small_tokenizer / "tokenizer.json", ".")
    pa.parquet.write_table(pa.Table.from_pylist(reader.names["rows"]), "ids.parquet")


@pytest.fixture
def cleaning_page(reader):
    write_crawl()
    write_csv("reviews.csv", ROWS)
    write("steps.txt", "repair\nlowercase\n")
    reader.names["rows"] = ROWS
    reader.before["save_pretrained"] = lambda: reader.names.update(train=tokenfeed.Dataset("reviews"))


@pytest.fixture
def collecting_page(reader, corpora, site, small_tokenizer):  # noqa: F811
    write_crawl()
    corpora.upload(Path("crawl"), "s3://corpora/crawl")
    write("saved-pages/walk.html", PAGE)
    pa.parquet.write_table(pa.Table.from_pylist(ROWS), "stories.parquet")
    site.files = {"data/train-0.parquet": Path("stories.parquet").read_bytes(), "walk.html": PAGE.encode()}
    write("links.txt", f"{site.url}/walk.html\n")
    # The hub is the test's own here, and has no models.
    shutil.copytree(small_tokenizer, "gpt2")
    reader.replacements["roneneldan/TinyStories"] = "o/n"
    reader.replacements["--format urls"] = "--format urls --allow-private-urls"
    yield
    assert TEXTS[0] in Path("pages.jsonl").read_text()


@pytest.fixture
def distributed_builds_page(reader):
    write_crawl()
    reader.before["--append"] = lambda: write_json_lines("crawl/c.jsonl.zst", [{"text": "One more."}])


@pytest.fixture
def loading_page(reader, documents):
    documents("web")
    reader.names["model"] = tiny.llama(vocab_size=VOCABULARY)
    for name in ("code", "maths"):
        documents(name)
        reader.names[name] = tokenfeed.Dataset(name, layout="window", max_length=2048)


@pytest.fixture
def views_page(reader, small_tokenizer):
    rows = [{**row, "score": n % 5, "lang": "en"} for n, row in enumerate(ROWS)]
    tokenfeed.build(rows, out="web", tokenizer=small_tokenizer, keep=["score", "lang"], quiet=True)
    tokenfeed.build(rows, out="tickets", tokenizer=small_tokenizer, label="category", quiet=True)
    yield
    assert (reader.names["good"].num_examples, len(reader.names["mix"])) == (120, 19_531_250)


@pytest.fixture
def changing_page(reader, documents, small_tokenizer):
    documents("web")
    tokenfeed.build(ROWS[:99], out="code", tokenizer=small_tokenizer, quiet=True)
    web, code = (tokenfeed.Dataset(name, layout="window", max_length=64) for name in ("web", "code"))
    reader.names.update(web=web, code=code, mix=tokenfeed.Mixture({web: 1, code: 1}, rows=10_000))
    reader.before["--state"] = lambda: write("state.json", json.dumps(reader.names["loader"].state_dict()))


@pytest.fixture
def finding_page(reader, small_tokenizer):
    question = "How many miles does a cat walk in a week, if it walks seven miles on each day?"
    texts = ["Buy CHEAP pills, today!", f"Quiz: {question.lower()}", *TEXTS[:5]]
    write_json_lines("crawl.jsonl", [{"text": text} for text in texts])
    tokenfeed.build("crawl.jsonl", out="web", tokenizer=small_tokenizer, quiet=True)
    write_json_lines("test.jsonl", [{"question": question}, {"question": "Why?"}])
    reader.names["questions"] = [question]
    yield
    assert [reader.names[name].num_examples for name in ("spam", "seen", "clean")] == [1, 1, 6]


@pytest.fixture
def objectives_page(reader):
    reader.names["dataset"] = [{"tokens": ["Paris", "sleeps"], "ner_tags": ["B-LOC", "O"]}]


@pytest.fixture
def storage_page(corpora, documents):
    documents("web")


@pytest.fixture
def token_files_page(reader, megatron):  # noqa: F811
    write_megatron(megatron, "corpus_text_document", IDS, np.uint16)
    np.concatenate(IDS).astype(np.uint16).tofile("train.bin")
    tokens = np.concatenate([[50256, *ids] for ids in IDS]).astype(np.uint16)
    header = np.array([20240520, 1, len(tokens)] + [0] * 253, np.int32)
    Path("fineweb_train_1.bin").write_bytes(header.tobytes() + tokens.tobytes())


@pytest.fixture
def trainers_page(reader, with_trainer):
    import lightning
    from accelerate import Accelerator

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = classifier()

        def training_step(self, batch):
            return self.model(**batch).loss

        validation_step = training_step

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters())

    files = {"train": "train.csv", "test": "test.csv"}
    tokenfeed.build(files, out="intents", tokenizer="bert-base-uncased", label="category", quiet=True)
    train, test = (tokenfeed.Dataset("intents", split, max_length=32) for split in files)
    reader.names.update(lightning=lightning, module=Module(), train=train, test=test)
    reader.names["accelerator"] = Accelerator(cpu=True)


@pytest.fixture
def vocabularies_page(reader, small_tokenizer):
    write("en.txt", "I like cats.\n")
    write("ja.txt", "猫が好きです。\n")
    shutil.copytree(small_tokenizer, "mine")
