import dataclasses
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from trainers import tiny
from trainers.tiny import ROWS, arguments, bert, llama
from transformers import Seq2SeqTrainer, Seq2SeqTrainingArguments, Trainer

import tokenfeed
from tokenfeed import OptionError

Wrapped = tokenfeed.wrap(Trainer)


def test_importing_tokenfeed_imports_no_trainer():
    loaded = tiny.run_python("-c", "import sys, tokenfeed; print(*sys.modules)").split()
    assert not {"transformers", "accelerate", "lightning", "trl", "datasets"} & set(loaded)


@pytest.mark.parametrize(
    ("changes", "seed", "count"),
    [
        ({"num_train_epochs": 2}, 42, 2 * ROWS),
        ({"seed": 7}, 7, ROWS),
        ({"seed": 7, "data_seed": 0}, 0, ROWS),
        ({"dataloader_drop_last": True}, 42, 36),
        ({"max_steps": 6, "gradient_accumulation_steps": 3}, 42, ROWS + 24),
        ({"dataloader_num_workers": 2, "dataloader_prefetch_factor": 5}, 42, ROWS),
        ({"accelerator_config": {"dispatch_batches": True}, "auto_find_batch_size": True}, 42, ROWS),
    ],
)
def test_arguments_decide_the_rows(classes, tmp_path, changes, seed, count):
    trainer = Wrapped(bert(), arguments(tmp_path, **changes), train_dataset=classes)
    assert tiny.train(trainer) == tiny.order(classes, 2, seed)[:count]


@pytest.mark.parametrize("changes", [{}, {"label_smoothing_factor": 0.1}])
@pytest.mark.parametrize(("name", "make"), [("classes", lambda: bert(dropout=0)), ("documents", llama)])
def test_learns_what_stock_trainer_does(data, tmp_path, name, make, changes):
    dataset, results = tokenfeed.Dataset(data / name), []
    for kind in (Trainer, Wrapped):
        args = arguments(tmp_path, train_sampling_strategy="sequential", **changes)
        trainer = kind(make(), args, train_dataset=dataset, eval_dataset=dataset)
        trainer.train()
        results.append((tiny.weights(trainer.model), trainer.evaluate()["eval_loss"]))
    torch.testing.assert_close(results[0], results[1], atol=0, rtol=0)


def test_grouping_by_length_reaches_the_loader(classes, tmp_path):
    args = arguments(tmp_path, train_sampling_strategy="group_by_length")
    batches = classes.loader(4, shuffle=True, seed=42, group_by_length=True)
    expected = [number for batch in batches for number in tiny.numbers(batch)]
    assert tiny.train(Wrapped(bert(), args, train_dataset=classes)) == expected


def test_evaluation_sees_each_example_once(classes, tmp_path):
    def seen(result):
        return {"seen": (result.inputs[:, 1] - tiny.FIRST).tolist()}

    args = arguments(tmp_path, include_for_metrics=["inputs"], dataloader_drop_last=True)
    trainer = Wrapped(bert(), args, eval_dataset={"all": classes, "few": classes[3:8]}, compute_metrics=seen)
    metrics = trainer.evaluate()
    assert metrics["eval_all_seen"] == list(range(ROWS))
    assert metrics["eval_few_seen"] == [3, 4, 5, 6, 7]


def test_batched_metrics_are_told_of_the_last_batch(classes, tmp_path):
    lasts = []

    def note(result, compute_result):
        lasts.append(compute_result)
        return {}

    Wrapped(bert(), arguments(tmp_path, batch_eval_metrics=True), compute_metrics=note).evaluate(classes)
    assert lasts == [False] * 9 + [True]


def test_other_datasets_go_the_stock_way(classes, tmp_path):
    rows = classes.__getitems__(range(ROWS))
    trainer = Wrapped(bert(), arguments(tmp_path), train_dataset=rows)
    assert sorted(tiny.train(trainer)) == list(range(ROWS))
    np.testing.assert_allclose(trainer.predict(rows)[0], trainer.predict(classes)[0], atol=1e-5)


def test_a_window_trains_on_its_last_token_too(documents, tmp_path):
    windows, model = documents.with_options(layout="window", max_length=8), llama()
    batch = next(iter(windows.loader(4)))
    logits = model(batch["input_ids"]).logits
    loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), batch["shift_labels"].flatten())
    args = arguments(tmp_path, max_steps=1, train_sampling_strategy="sequential")
    assert Wrapped(model, args, train_dataset=windows).train().training_loss == pytest.approx(loss.item())


@pytest.mark.parametrize("removes", [True, False])
def test_unused_keys(classes, tmp_path, removes):
    dataset = classes.with_options(keys=["input_ids", "labels", "example_ids"])
    trainer = Wrapped(bert(), arguments(tmp_path, remove_unused_columns=removes), train_dataset=dataset)
    assert ("example_ids" in next(iter(trainer.get_train_dataloader()))) != removes


def test_a_subclass_may_name_more_columns(classes, tmp_path):
    class Mine(Trainer):
        def _set_signature_columns_if_needed(self):
            self._signature_columns = ["example_ids"]

    dataset = classes.with_options(keys=["input_ids", "labels", "example_ids"])
    trainer = tokenfeed.wrap(Mine)(bert(), arguments(tmp_path), train_dataset=dataset)
    assert "example_ids" in next(iter(trainer.get_train_dataloader()))


def test_a_model_that_hands_on_its_arguments_gets_the_mask(classes, tmp_path):
    class Around(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = bert()

        def forward(self, input_ids, labels, **others):
            return self.inner(input_ids, labels=labels, **others)

    losses = [
        Wrapped(model, arguments(tmp_path)).evaluate(classes)["eval_loss"] for model in (bert(), Around())
    ]
    assert losses[0] == losses[1]


def test_options_of_wrap_are_not_lost_to_another_loader(classes, tmp_path):
    class Mine(Trainer):
        def get_train_dataloader(self):
            return classes.loader(4)

    assert tiny.train(tokenfeed.wrap(Mine)(bert(), arguments(tmp_path), None, classes)) == list(range(ROWS))
    with pytest.raises(OptionError, match="max_tokens cannot be honoured with a get_train_dataloader"):
        tokenfeed.wrap(Mine, max_tokens=32)(bert(), arguments(tmp_path), None, classes).train()


def test_generating_from_rows_that_hold_their_answers_is_refused(documents, tmp_path):
    args = arguments(tmp_path, Seq2SeqTrainingArguments, predict_with_generate=True)
    with pytest.raises(OptionError, match="hold their own answers"):
        tokenfeed.wrap(Seq2SeqTrainer)(llama(), args).predict(documents)


def test_padding_collators_are_honoured(classes, tmp_path):
    def widths(dataset, **options):
        collator = transformers.DataCollatorWithPadding(classes.tokenizer, **options)
        trainer = Wrapped(bert(), arguments(tmp_path), collator, dataset)
        return {batch["input_ids"].shape[1] for batch in trainer.get_train_dataloader()}

    assert widths(classes, pad_to_multiple_of=6) <= {6, 12}
    assert widths(classes.with_options(max_length=20), padding="max_length") == {20}
    with pytest.raises(OptionError, match="pads to max_length=5"):
        widths(classes, padding="max_length", max_length=5)


def test_what_cannot_be_honoured_is_refused(classes, documents, tmp_path):
    def overriding(method):
        mine = type("Mine", (Trainer,), {method: lambda *_, **__: None, "__module__": __name__})
        return tokenfeed.wrap(mine)(bert(), arguments(tmp_path), train_dataset=classes)

    patched = transformers.DefaultDataCollator()
    patched.__call__ = list
    masking = transformers.DataCollatorForLanguageModeling(documents.tokenizer)
    unknown = arguments(tmp_path)
    unknown.train_sampling_strategy = "of a later release"
    sortish = arguments(tmp_path, Seq2SeqTrainingArguments, sortish_sampler=True)
    for message, trainer in {
        "sortish_sampler": tokenfeed.wrap(Seq2SeqTrainer)(bert(), sortish, train_dataset=classes),
        "of a later release": Wrapped(bert(), unknown, train_dataset=classes),
        "data_collator <lambda>": Wrapped(bert(), arguments(tmp_path), lambda rows: rows, classes),
        "DataCollatorForLanguageModeling": Wrapped(llama(), arguments(tmp_path), masking, documents),
        "own __call__": Wrapped(bert(), arguments(tmp_path), patched, classes),
        "overriding.*<lambda>": overriding("_get_train_sampler"),
        "_get_dataloader": overriding("_get_dataloader"),
        "_get_collator_with_removed_columns": overriding("_get_collator_with_removed_columns"),
    }.items():
        with pytest.raises(OptionError, match=f"{message}.* cannot be honoured.*\nhint: "):
            trainer.train()
    with pytest.raises(OptionError, match="wrap takes the class"):
        tokenfeed.wrap(trainer)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"vocab_size": 46}, "the id 46, but the vocabulary has only 46"),
        ({"num_labels": 2}, "needs 3 outputs, but the model has 2"),
        ({"max_position_embeddings": 8}, "rows of up to 9 tokens, but the model has only 8"),
        ({"problem_type": "multi_label_classification"}, "the data is for single_label_classification"),
        ({"id2label": dict(enumerate("xzy"))}, "'y' is number 1 .* but 2 in the model"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(classes, tmp_path, changes, message):
    with pytest.raises(OptionError, match=message):
        Wrapped(bert(**changes), arguments(tmp_path), train_dataset=classes).train()


def test_a_model_that_does_not_shift_is_refused(documents, tmp_path):
    sizes = {"d_model": 8, "decoder_layers": 1, "decoder_attention_heads": 1, "decoder_ffn_dim": 8}
    model = transformers.BartForCausalLM(transformers.BartConfig(vocab_size=tiny.VOCABULARY, **sizes)).eval()
    ids = torch.arange(5, 9)[None]
    output = model(input_ids=ids, labels=ids)
    assert output.loss.item() == pytest.approx(
        torch.nn.functional.cross_entropy(output.logits[0], ids[0]).item()
    )
    with pytest.raises(OptionError, match="does not shift"):
        Wrapped(model, arguments(tmp_path), train_dataset=documents).train()


def test_the_docs_account_for_every_option_about_data():
    """A new release that adds such an option fails here until `wrap` has been checked against it."""
    from transformers.trainer_pt_utils import AcceleratorConfig
    from trl import DPOConfig, SFTConfig

    docs = Path(tiny.ROOT, "docs", "reference", "trainers.md").read_text()
    words = ("data", "sampl", "column", "pack", "pad", "trunc", "shuffle", "only_loss", "batches", "seed")
    kinds = (Seq2SeqTrainingArguments, SFTConfig, DPOConfig, AcceleratorConfig)
    names = {field.name for kind in kinds for field in dataclasses.fields(kind)}
    about_data = {name for name in names if any(word in name for word in words)} - {"eval_do_concat_batches"}
    assert {name for name in about_data if f"`{name}" not in docs} == set()
