"""wrap(RewardTrainer) and wrap(KTOTrainer), beside the stock trainers on the same batches."""

import datasets
import pytest
import torch
import transformers
from trainers import tiny
from trl import KTOConfig, KTOTrainer, RewardConfig, RewardTrainer

import tokenfeed
from tokenfeed import OptionError

PAIRS = [
    {
        "prompt": tiny.text(n),
        "chosen": " a" * (1 + n % 5),
        "rejected": " b" * (1 + n % 3),
        "margin": n % 4 / 2,
    }
    for n in range(24)
]
REPLIES = [
    {"prompt": tiny.text(n), "completion": f" w{n}" + " a" * (n % 5), "label": n < 14} for n in range(24)
]


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    """Makes a new one, since trainers change theirs."""
    from tokenizers import Tokenizer, models, pre_tokenizers

    core = Tokenizer(models.WordLevel({word: id for id, word in enumerate(tiny.WORDS)}, "[UNK]"))
    core.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return lambda: transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token="[SEP]", pad_token="[PAD]"
    )


@pytest.fixture(scope="module")
def load(tokenizer):
    def load(rows, **options):
        columns = {name: name for name in rows[0] if name != "margin"}
        return tokenfeed.load(rows, tokenizer=tokenizer(), quiet=True, **columns, **options)["train"]

    return load


def reward(kind, data, folder, given, **changes):
    config = tiny.llama().config
    config.num_labels = 1
    torch.manual_seed(0)
    model = transformers.LlamaForSequenceClassification(config)
    return kind(model, tiny.arguments(folder, RewardConfig, **changes), train_dataset=data, **given)


def kto(kind, data, folder, given, **changes):
    args = tiny.arguments(folder, KTOConfig, **changes)
    return kind(tiny.llama(), tiny.llama(initializer_range=0.4), args, train_dataset=data, **given)


def logs_of(trainer):
    return [
        {name: value for name, value in log.items() if not name.endswith(("time", "second", "flos"))}
        for log in trainer.state.log_history
    ]


@pytest.mark.filterwarnings("ignore:.*(cuts|left out)")
@pytest.mark.parametrize(
    ("make", "kind", "rows", "options", "changes"),
    [
        (reward, RewardTrainer, PAIRS, {"keep": "margin"}, {"center_rewards_coefficient": 0.1}),
        (reward, RewardTrainer, PAIRS, {}, {"max_length": 8, "pad_to_multiple_of": 4}),
        (reward, RewardTrainer, PAIRS, {}, {"gradient_accumulation_steps": 2}),
        (kto, KTOTrainer, REPLIES, {}, {"undesirable_weight": 1.5}),
        (kto, KTOTrainer, REPLIES, {}, {"max_length": 7, "per_device_train_batch_size": 3}),
        (kto, KTOTrainer, REPLIES, {}, {"loss_type": "apo_zero_unpaired", "gradient_accumulation_steps": 2}),
    ],
)
def test_losses_and_metrics_are_the_stock_trainers(
    load, tokenizer, tmp_path, monkeypatch, make, kind, rows, options, changes
):
    changes = {"logging_steps": 1, "optim": "sgd", "eval_strategy": "epoch", **changes}
    changes["per_device_eval_batch_size"] = changes.get("per_device_train_batch_size", 4)
    data = load(rows, **options)
    ours = make(tokenfeed.wrap(kind), data, tmp_path, {"eval_dataset": data}, **changes)
    ours.train()
    order = [record["example"] for step in range(ours.state.global_step) for record in ours.records(step + 1)]
    assert order != sorted(order)
    assert (len(order) < len(rows)) == ("max_length" in changes)

    table = datasets.Dataset.from_list(rows)
    table = table if options or "margin" not in rows[0] else table.remove_columns("margin")
    monkeypatch.setattr(datasets.Dataset, "shuffle", lambda self, **_: self)
    given = {"eval_dataset": table, "processing_class": tokenizer()}
    stock = make(kind, table.select(order), tmp_path, given, train_sampling_strategy="sequential", **changes)
    stock.train()
    for got, want in zip(logs_of(ours), logs_of(stock), strict=True):
        assert got == pytest.approx(want, rel=1e-3, abs=1e-5)
    assert torch.allclose(tiny.weights(ours.model), tiny.weights(stock.model), atol=1e-5)


@pytest.mark.parametrize(
    ("make", "kind", "rows"), [(reward, RewardTrainer, PAIRS), (kto, KTOTrainer, REPLIES)]
)
def test_a_run_resumes_exactly(load, tmp_path, make, kind, rows):
    wrapped, data = tokenfeed.wrap(kind), load(rows)
    tiny.check_resumes(
        lambda **more: make(wrapped, data, tmp_path, {}, num_train_epochs=2, **more), tmp_path, 8
    )


def test_long_pairs_are_left_out_with_a_warning(load, tmp_path):
    sides = [[(row["prompt"] + row[side]).split() for side in ("chosen", "rejected")] for row in PAIRS]
    long = sum(max(map(len, pair)) + 1 > 8 for pair in sides)
    with pytest.warns(UserWarning, match=f": {long} examples are left out for their length"):
        reward(tokenfeed.wrap(RewardTrainer), load(PAIRS), tmp_path, {}, max_length=8).get_train_dataloader()


def test_what_cannot_be_honoured_is_refused(load, tmp_path):
    rewarding, judging = tokenfeed.wrap(RewardTrainer), tokenfeed.wrap(KTOTrainer)
    pairs, replies = load(PAIRS), load(REPLIES)
    for make, kind, data, given, changes, message in [
        (reward, rewarding, replies, {}, {}, "--chosen and --rejected"),
        (reward, rewarding, pairs, {}, {"eos_token": "[CLS]"}, "eos_token"),
        (reward, rewarding, pairs, {"data_collator": list}, {}, "a data_collator of your own"),
        (kto, judging, pairs, {}, {}, "--prompt, --completion and --label"),
        (kto, judging, replies, {}, {"precompute_ref_log_probs": True}, "precompute_ref_log_probs"),
        (kto, tokenfeed.wrap(KTOTrainer, max_tokens=64), replies, {}, {}, "max_tokens"),
    ]:
        with pytest.raises(OptionError, match=message):
            make(kind, data, tmp_path, given, **changes).get_train_dataloader()
    with pytest.raises(OptionError, match="wrap TRL's KTOTrainer"):
        tokenfeed.wrap(transformers.Trainer)(
            tiny.llama(), tiny.arguments(tmp_path), train_dataset=replies
        ).train()
