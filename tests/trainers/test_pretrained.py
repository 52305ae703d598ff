import json

import numpy as np
import pytest
import torch
from trainers import tiny
from trainers.tiny import arguments, bert
from transformers import AutoModelForSequenceClassification, Trainer, pipeline

import tokenfeed

TEXTS = [tiny.text(number) for number in range(7)] + ["w1 w2 w3 " * 20, "w4 [SEP] w5"]
LABELS = {
    "name": (lambda number: "xyz"[number % 3], lambda logits: logits.softmax(-1)),
    "index": (lambda number: number % 3, lambda logits: logits.softmax(-1)),
    "multi": (lambda number: ["x", "y", "z"][: 1 + number % 3], torch.sigmoid),
    "float": (lambda number: number / 4, lambda logits: logits),
}


@pytest.mark.parametrize(
    ("label_type", "pairs", "side", "kind"),
    [
        ("name", False, "right", tokenfeed.wrap(Trainer)),
        ("name", True, "left", tokenfeed.wrap(Trainer)),
        ("index", True, "right", Trainer),
        ("multi", False, "right", tokenfeed.wrap(Trainer)),
        ("multi", False, "left", Trainer),
        ("float", True, "right", tokenfeed.wrap(Trainer)),
        ("float", False, "right", Trainer),
    ],
)
def test_a_pipeline_predicts_what_trainer_did(data, tmp_path, serve, label_type, pairs, side, kind):
    label, activate = LABELS[label_type]
    inputs = [{"text": text, "text_pair": other} for text, other in zip(TEXTS, TEXTS[::-1], strict=True)]
    rows = [{**row, "label": label(number)} for number, row in enumerate(inputs)]
    options = {"label": "label", "label_type": label_type, "pair": "text_pair" if pairs else None}
    tokenfeed.build(rows, out=tmp_path / "rows", tokenizer=data / "tokenizer.json", **options)
    server = serve(tmp_path / "rows", token="secret")
    dataset = tokenfeed.Dataset(
        "rows", server=server.address, token="secret", max_length=10, truncation_side=side
    )

    model = bert(num_labels=dataset.num_labels)
    trainer = kind(model, arguments(tmp_path), train_dataset=dataset, processing_class=dataset.tokenizer)
    trainer.train()
    expected = activate(torch.from_numpy(trainer.predict(dataset).predictions))
    trainer.save_model(tmp_path / "model")
    dataset.save_pretrained(tmp_path / "model")

    classify = pipeline("text-classification", tmp_path / "model", truncation=True, top_k=None, device="cpu")
    names = (dataset.id2label or {0: "LABEL_0"}).values()
    scores = [
        {entry["label"]: entry["score"] for entry in row} for row in classify(inputs if pairs else TEXTS)
    ]
    np.testing.assert_allclose([[row[name] for name in names] for row in scores], expected, atol=1e-5)


def test_saving_keeps_the_size_of_the_models_head(classes, tmp_path):
    bert(num_labels=4).save_pretrained(tmp_path)
    classes.save_pretrained(tmp_path)
    config = AutoModelForSequenceClassification.from_pretrained(tmp_path).config
    assert config.id2label == {0: "x", 1: "y", 2: "z", 3: "LABEL_3"}
    assert json.loads((tmp_path / "tokenfeed.json").read_text())["label2id"] == classes.label2id


def test_the_tokenizer_gives_the_stored_ids(classes):
    assert classes.tokenizer(tiny.text(7))["input_ids"] == classes[7]["input_ids"].tolist()
    short = classes.with_options(max_length=4)
    assert short.tokenizer(tiny.text(7), truncation=True)["input_ids"] == short[7]["input_ids"].tolist()


def test_data_with_no_tokenizer_has_none(tmp_path):
    tokenfeed.build([{"ids": [1, 2]}], out=tmp_path / "ids", tokens="ids")
    assert tokenfeed.Dataset(tmp_path / "ids").tokenizer is None
