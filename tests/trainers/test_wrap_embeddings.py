"""wrap(SentenceTransformerTrainer), beside the stock trainer on the same batches."""

import json

import datasets
import pytest
import torch
import transformers
from sentence_transformers import (
    CrossEncoderTrainer,
    SentenceTransformer,
    SentenceTransformerTrainer,
    SentenceTransformerTrainingArguments,
    SparseEncoderTrainer,
)
from sentence_transformers.base.sampler import DefaultBatchSampler
from sentence_transformers.sentence_transformer import losses, modules
from trainers import tiny

import tokenfeed
from tokenfeed import OptionError

ROWS = [
    {
        "query": tiny.text(n),
        "answer": f"W{40 + n % 12} b" + " a" * (n % 12 * 2),
        "hard": [f"w{n} w{n}", f"w{n} b w{n}", f"b w{n}"],
        "score": n % 5 / 4,
    }
    for n in range(36)
]
Wrapped = tokenfeed.wrap(SentenceTransformerTrainer)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    tiny.bert(dropout=0).bert.save_pretrained(folder)
    transformers.BertTokenizer({word: id for id, word in enumerate(tiny.WORDS)}).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def encoder(folder):
    def make(**pooling):
        words = modules.Transformer(str(folder), max_seq_length=16)
        return SentenceTransformer(modules=[words, modules.Pooling(8, **pooling)], device="cpu")

    return make


@pytest.fixture(scope="module")
def load(folder):
    def load(texts=("query", "answer"), rows=ROWS, **options):
        return tokenfeed.load(rows, tokenizer=folder, texts=texts, quiet=True, **options)["train"]

    return load


@pytest.fixture
def train(encoder, tmp_path):
    def make(data, loss=losses.MultipleNegativesRankingLoss, kind=Wrapped, model=None, given=None, **changes):
        model = model or encoder()
        args = tiny.arguments(tmp_path, SentenceTransformerTrainingArguments, logging_steps=1, **changes)
        loss = {name: one(model) for name, one in loss.items()} if isinstance(loss, dict) else loss(model)
        return kind(model, args, train_dataset=data, loss=loss, **given or {})

    return make


def fixed_batches(batches):
    """A batch sampler for the stock trainer."""
    return lambda *_, **__: batches


def losses_of(trainer):
    trainer.train()
    return [log["loss"] for log in trainer.state.log_history if "loss" in log]


def cached(model):
    return losses.CachedMultipleNegativesRankingLoss(model, mini_batch_size=3)


def check_equal(ours, make_stock):
    """Trains both, the stock trainer on the examples that ours took in each batch."""
    got, batches = losses_of(ours), {}
    for step in range(1, ours.state.global_step + 1):
        for record in ours.records(step, ["example"]):
            batches.setdefault((step, record["batch"]), []).append(record["example"])
    stock = make_stock(fixed_batches(list(batches.values())))
    assert got == pytest.approx(losses_of(stock), rel=1e-4)
    assert len(set(got)) > 3
    assert torch.allclose(tiny.weights(ours.model), tiny.weights(stock.model), atol=1e-5)


@pytest.mark.parametrize("accumulation", [1, 3])
@pytest.mark.parametrize("loss", [losses.MultipleNegativesRankingLoss, cached, losses.CoSENTLoss])
def test_the_losses_are_the_stock_trainers(train, load, loss, accumulation):
    label = {"label": "score"} if loss is losses.CoSENTLoss else {}
    table = datasets.Dataset.from_list(ROWS).select_columns(["query", "answer", *label.values()])
    changes = {"gradient_accumulation_steps": accumulation, "per_device_train_batch_size": 3, "optim": "sgd"}
    ours = train(load(**label), loss, batch_sampler="no_duplicates", **changes)
    assert ours.get_train_dataloader().options["no_duplicates"]
    check_equal(
        ours, lambda sampler: train(table, loss, SentenceTransformerTrainer, batch_sampler=sampler, **changes)
    )


def test_a_prompt_is_the_builds_and_pooling_may_leave_it_out(train, load, encoder):
    table = datasets.Dataset.from_list(ROWS).select_columns(["query", "answer"])
    changes = {"prompts": {"query": "b a b "}, "optim": "sgd"}
    ours = train(load(["b a b {query}", "answer"]), model=encoder(include_prompt=False), **changes)
    stock = {"kind": SentenceTransformerTrainer, "model": encoder(include_prompt=False)}
    check_equal(ours, lambda sampler: train(table, batch_sampler=sampler, **stock, **changes))


def test_negatives_reach_the_loss_in_their_order(train, load):
    seen = []

    class Recording(losses.MultipleNegativesRankingLoss):
        def forward(self, features, labels):
            seen.append([own["input_ids"].shape[1] for own in features])
            return super().forward(features, labels)

    data = load(["query", "answer", "hard"], negatives=2, max_length={"query": 4})
    train(data, Recording, per_device_train_batch_size=36).train()
    assert seen == [[4, 16, 5, 5]]


def test_a_run_resumes_exactly_and_saves_a_model(train, load, tmp_path):
    data = load(["query", "answer", "hard"])
    changes = {
        "batch_sampler": "no_duplicates_hashed",
        "num_train_epochs": 2,
        "gradient_accumulation_steps": 2,
    }
    tiny.check_resumes(lambda **more: train(data, **changes, **more), tmp_path, 7)
    saved = SentenceTransformer(str(tmp_path / "checkpoint-7"), device="cpu")
    assert saved.encode(["w1 a b"]).shape == (1, 8)
    assert json.loads((tmp_path / "checkpoint-7/tokenfeed.json").read_text())


@pytest.mark.parametrize(("sampler", "steps"), [("proportional", [6, 3]), ("round_robin", [3, 3])])
def test_each_step_of_a_dict_has_one_dataset_and_its_loss(train, load, sampler, steps):
    seen = {"first": [], "second": []}

    def recording(name):
        class Recording(losses.MultipleNegativesRankingLoss):
            def forward(self, features, labels):
                seen[name].append((self.model.training, tiny.numbers(features[0])))
                return super().forward(features, labels)

        return Recording

    data = {"first": load()[:24], "second": load()[24:35]}
    given = {"eval_dataset": {"second": load()[24:28]}}
    loss = {name: recording(name) for name in data}
    trainer = train(data, loss, given=given, multi_dataset_batch_sampler=sampler, eval_strategy="epoch")
    trainer.train()
    assert [sum(is_training for is_training, _ in own) for own in seen.values()] == steps
    assert all(number < 24 for _, batch in seen["first"] for number in batch)
    assert all(number >= 24 for _, batch in seen["second"] for number in batch)
    assert sorted(seen["second"][-1][1]) == [24, 25, 26, 27]
    assert any("eval_second_loss" in log for log in trainer.state.log_history)


def test_a_dataset_that_is_evaluated_under_another_name_trains_with_its_own_loss(train, load):
    def unused(model):
        loss = losses.MultipleNegativesRankingLoss(model)
        loss.forward = lambda *_, **__: pytest.fail("training took the loss for evaluation")
        return loss

    data, loss = load(), {"fit": losses.MultipleNegativesRankingLoss, "check": unused}
    assert losses_of(train({"fit": data}, loss, given={"eval_dataset": {"check": data}}))


def test_evaluation_is_the_stock_trainers_and_takes_either_kind_of_data(train, load):
    table = datasets.Dataset.from_list(ROWS).select_columns(["query", "answer", "score"])
    changes = {"per_device_eval_batch_size": 36}
    want = train(table, losses.CoSENTLoss, SentenceTransformerTrainer, **changes).evaluate(table)["eval_loss"]
    for data in load(label="score"), table:
        trainer = train(data, losses.CoSENTLoss, **changes)
        for other in load(label="score"), table:
            assert trainer.evaluate(other)["eval_loss"] == pytest.approx(want, rel=1e-5)


def test_a_plain_trainer_takes_texts_only_with_a_loss_of_its_own(load, tmp_path):
    class Contrastive(transformers.Trainer):
        def compute_loss(self, model, inputs, **_):
            assert len({tuple(row) for row in inputs["answer_input_ids"].tolist()}) == 12
            return model(inputs["query_input_ids"]).pooler_output.square().mean()

    args = tiny.arguments(tmp_path, per_device_train_batch_size=12)
    assert (
        tokenfeed.wrap(Contrastive, no_duplicates=True)(
            tiny.bert().bert, args, train_dataset=load(max_length=32)
        )
        .train()
        .global_step
        == 3
    )
    with pytest.raises(
        OptionError, match=r"no loss for data for the task embed\nhint: wrap SentenceTransformerTrainer"
    ):
        tokenfeed.wrap(transformers.Trainer)(tiny.bert(), args, train_dataset=load(max_length=32)).train()


def test_what_cannot_be_honoured_is_refused_by_name(train, load, encoder, folder, classes):
    class OwnSampler(SentenceTransformerTrainer):
        def get_batch_sampler(self, *args, **options):
            return super().get_batch_sampler(*args, **options)

    def static():
        words = modules.StaticEmbedding(transformers.AutoTokenizer.from_pretrained(folder), embedding_dim=8)
        return SentenceTransformer(modules=[words], device="cpu")

    cased = encoder()
    cased.tokenizer.backend_tokenizer.normalizer.lowercase = False
    few = {"given": {"eval_dataset": load().select([0, 12, 24])}, "eval_strategy": "epoch"}
    pairs, named = load(), [{**row, "kind": "same" if row["score"] else "unlike"} for row in ROWS]
    short = encoder()
    short.max_seq_length = 5
    train(load(rows=named, label="kind", label_names=["unlike", "same"]), model=short).get_train_dataloader()
    for data, changes, message in [
        (pairs, {"batch_sampler": "group_by_label"}, "the batch_sampler group_by_label"),
        (pairs, {"batch_sampler": DefaultBatchSampler}, "the batch_sampler `DefaultBatchSampler`"),
        (
            {"a": pairs},
            {"multi_dataset_batch_sampler": fixed_batches},
            "multi_dataset_batch_sampler `fixed_batches`",
        ),
        (pairs, {"kind": tokenfeed.wrap(OwnSampler)}, "OwnSampler.get_batch_sampler"),
        (
            pairs,
            {"batch_sampler": "no_duplicates", "per_device_train_batch_size": 13},
            "cannot fill a step of 13",
        ),
        (
            pairs,
            {"batch_sampler": "no_duplicates", **few},
            "for the evaluation data, .* cannot fill a step of 4",
        ),
        (pairs, {"prompts": {"query": "a "}}, r"(?s)the prompt for 'query'.*--texts 'query=PROMPT\{query\}'"),
        (load(["b {query}", "answer"]), {"prompts": {"query": "a "}}, "has 'b ' before that text"),
        (pairs, {"prompts": {"question": "a "}}, "prompts names 'question'"),
        (pairs.with_options(max_length=20), {}, "cuts 'query' to 20 tokens, but the model takes 16"),
        (pairs.with_options(padding_side="left"), {}, "padding_side='left'"),
        (pairs, {"model": static()}, "a model that takes offsets"),
        (pairs, {"model": cased}, "the model turns"),
        (load({"a": "query", "b": "answer"}), {"prompts": {"query": "a "}}, "prompts names 'query'"),
        (load(["b {query}", "answer"]), {"model": encoder(include_prompt=False)}, "add 'query': 'b ' to"),
        (load(rows=named, label="kind"), {}, r"would read as the numbers \{'same': 0, 'unlike': 1\}"),
        (load(keep="score"), {}, "--label score"),
        (pairs, {"given": {"eval_dataset": load(["answer", "query"])}}, "is text . with the prompt ''"),
        (pairs, {"given": {"eval_dataset": load(["b {query}", "answer"])}}, "with the prompt 'b '"),
        ({"train": pairs, "test": load()[:9]}, {}, "'test' would be trained on too"),
        (classes, {}, "build the data with --texts"),
        ({"a": pairs, "b": datasets.Dataset.from_list(ROWS)}, {}, "only tokenfeed.Datasets"),
    ]:
        with pytest.raises(OptionError, match=message):
            train(data, **changes).get_train_dataloader()
    for other in CrossEncoderTrainer, SparseEncoderTrainer:
        with pytest.raises(OptionError, match=f"cannot feed sentence-transformers' {other.__name__}"):
            tokenfeed.wrap(other)


@pytest.mark.parametrize("in_dict", [False, True])
def test_a_trainer_that_is_not_wrapped_is_told_to_be(load, train, in_dict):
    data = load()
    with pytest.raises(AttributeError, match=r"(?s)which a datasets.Dataset has.*tokenfeed\.wrap"):
        train({"pairs": data} if in_dict else data, kind=SentenceTransformerTrainer)
    with pytest.raises(AttributeError, match="'Dataset' object has no attribute 'lodaer'"):
        data.lodaer(4)
