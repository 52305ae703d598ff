"""Tokenizers, datasets and models that meet under wrap must mean the same by ids, labels and padding."""

import numpy as np
import pytest
import torch
import transformers
from trainers import tiny
from trainers.tiny import WORDS, arguments, bert, llama
from transformers import BertTokenizer, DataCollatorWithPadding, Trainer
from trl import SFTConfig, SFTTrainer

import tokenfeed
from tokenfeed import OptionError

Wrapped = tokenfeed.wrap(Trainer)
SWAPPED = [*WORDS[:8], "b", "a", *WORDS[10:]]


def tokenizer(words, **options):
    return BertTokenizer({word: id for id, word in enumerate(words)}, **options)


@pytest.mark.parametrize(
    ("words", "message"),
    [(SWAPPED, "id 8 is 'a' in .* but 'b' in"), (WORDS[:40], "id 40 .* but no token in")],
)
def test_a_tokenizer_that_names_an_id_otherwise_is_refused(classes, tmp_path, words, message):
    other = tokenizer(words)
    for given in ({"processing_class": other}, {"data_collator": DataCollatorWithPadding(other)}):
        trainer = Wrapped(bert(), arguments(tmp_path), train_dataset=classes, **given)
        for run in (trainer.train, lambda trainer=trainer: trainer.predict(classes)):
            with pytest.raises(OptionError, match=message):
                run()


@pytest.mark.parametrize("kind", [Trainer, SFTTrainer])
def test_a_model_that_came_with_another_tokenizer_is_refused(documents, tmp_path, kind):
    def train(words, **given):
        llama().save_pretrained(tmp_path / "model")
        tokenizer(words).save_pretrained(tmp_path / "model")
        model = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "model")
        args = arguments(tmp_path, SFTConfig if kind is SFTTrainer else None, max_steps=1)
        return tokenfeed.wrap(kind)(model, args=args, train_dataset=documents, **given).train().global_step

    others = [*WORDS[:5], *reversed(WORDS[5:])]
    with pytest.raises(OptionError, match=r"the id 63 is 'w53' in .*, but '\[' to the model from"):
        train(others)
    with pytest.raises(OptionError, match="to the model from"):
        train(others[:40])
    assert train(others, processing_class=documents.tokenizer) == 1
    assert train(SWAPPED) == 1


def test_the_saved_tokenizer_splits_text_as_the_build_did(hub, tmp_path):
    given = hub("HuggingFaceTB/SmolLM2-135M-Instruct")
    text = "Steps:\n\n1. Add 2024."
    data = tokenfeed.load([{"text": text}], tokenizer=given.name_or_path, quiet=True)["train"]
    stored = data[0]["input_ids"].tolist()[:-1]
    assert given(text).input_ids != stored
    model = llama(vocab_size=len(given))
    Wrapped(model, arguments(tmp_path), train_dataset=data, processing_class=given).save_model()
    saved = transformers.AutoTokenizer.from_pretrained(tmp_path)
    assert (saved(text).input_ids, saved.chat_template) == (stored, given.chat_template)
    assert saved.decode(stored) == text


@pytest.mark.parametrize("own", [None, dict(enumerate(["Ex", "Why", "Zed"]))])
def test_a_saved_model_names_its_classes_unless_it_has_names(classes, tmp_path, own):
    model = bert(id2label=own) if own else bert()
    Wrapped(model, arguments(tmp_path), train_dataset=classes).save_model()
    assert transformers.AutoConfig.from_pretrained(tmp_path).id2label == (own or dict(enumerate("xyz")))


def test_ids_that_the_data_cannot_hold_may_differ(classes, data, tmp_path):
    other = tokenizer([*WORDS[:-1], "renamed", "<pad>"], pad_token="<pad>")
    model, args = bert(vocab_size=len(other)), arguments(tmp_path)
    assert len(tiny.train(Wrapped(model, args, None, classes, None, other))) == tiny.ROWS
    with pytest.raises(OptionError, match="renamed"):  # masking draws any token
        Wrapped(bert(head="MaskedLM"), args, None, tokenfeed.Dataset(data / "masked"), None, other).train()


def test_a_tokenizer_that_stops_elsewhere_is_refused(documents, tmp_path):
    with pytest.raises(OptionError, match=r"texts end with '\[SEP\]' .* but with '\[MASK\]'"):
        Wrapped(
            llama(), arguments(tmp_path), None, documents, None, tokenizer(WORDS, eos_token="[MASK]")
        ).train()


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ("xz", {}, "'z' is number 1 .* but 2 in the training data"),
        ("wxy", {}, "'w' is number 0 .* but is unknown in the training data"),
        ([["x"], ["y", "z"]], {}, "is for multi_label_classification, but the training data"),
        ("xyz", {"clean": "stems:en"}, "cleaned by stems, but the training data by no step"),
        ("xyz", {"tokenizer": "swapped"}, "but 'a' in the training data's tokenizer"),
    ],
)
def test_evaluation_data_that_was_built_otherwise_is_refused(
    classes, data, tmp_path, monkeypatch, labels, options, message
):
    monkeypatch.chdir(tmp_path)
    tokenizer(SWAPPED).save_pretrained("swapped")
    rows = [{"text": "a", "label": label} for label in labels]
    tokenfeed.build(rows, out="test", label="label", **{"tokenizer": data / "tokenizer.json"} | options)
    trainer = Wrapped(bert(), arguments(tmp_path), None, classes, {"test": tokenfeed.Dataset("test")})
    for run in (trainer.evaluate, trainer.train):
        with pytest.raises(OptionError, match=message):
            run()
    assert trainer.state.global_step == 0


def classifier(kind, **changes):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "vocab_size": 65}
    sizes |= (
        {"d_head": 8, "d_inner": 8, "use_mems_eval": False} if kind == "xlnet" else {"intermediate_size": 8}
    )
    config = transformers.AutoConfig.for_model(kind, num_labels=3, initializer_range=0.5, **sizes | changes)
    torch.manual_seed(0)
    return transformers.AutoModelForSequenceClassification.from_config(config)


@pytest.mark.parametrize(
    ("kind", "pad_id", "side"),
    [("gpt2", None, None), ("gpt2", 64, None), ("llama", 5, "left"), ("opt", 1, "left"), ("xlnet", 5, None)],
)
def test_padding_changes_no_prediction(classes, tmp_path, kind, pad_id, side):
    model, dataset = classifier(kind, pad_token_id=pad_id).eval(), classes[:4].with_options(padding_side=side)
    together = Wrapped(model, arguments(tmp_path)).predict(dataset).predictions
    with torch.no_grad():
        alone = torch.cat(
            [model(torch.as_tensor(dataset[row]["input_ids"])[None]).logits for row in range(4)]
        )
    np.testing.assert_allclose(together, alone, atol=1e-5)

    model.save_pretrained(tmp_path)
    dataset.save_pretrained(tmp_path)
    classify = transformers.pipeline("text-classification", tmp_path, batch_size=4, device="cpu")
    scores = [row["score"] for row in classify([tiny.text(number) for number in range(4)])]
    np.testing.assert_allclose(scores, alone.softmax(-1).amax(-1), atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("llama", {"pad_id": 2}, "the last token that is not its pad_token_id, 0"),
        ("bert", {"padding_side": "left"}, "the first place"),
        ("gpt2", {"padding_side": "left"}, "numbers positions"),
        ("xlnet", {"padding_side": "right"}, "the last place"),
    ],
)
def test_padding_that_the_model_would_misread_is_refused(classes, tmp_path, kind, options, message):
    with pytest.raises(OptionError, match=message):
        Wrapped(classifier(kind, pad_token_id=0), arguments(tmp_path)).predict(
            classes.with_options(**options)
        )
