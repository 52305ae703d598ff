import itertools
import json
import types

import pytest
import torch
import torch.distributed.checkpoint as dcp
from frameworks import corpus, ranks, torchtitan_job
from frameworks.corpus import EOS, LAYOUTS, LENGTH, PAD
from torchtitan.components.data.collators import TextCollator
from torchtitan.components.data.dataset import TextSequence
from torchtitan.components.data.types import DatasetBuildContext
from torchtitan.components.tokenizer import HuggingFaceTokenizer
from torchtitan.components.validator import Validator
from torchtitan.config import TrainingConfig, validation
from torchtitan.config.loader import ConfigLoader
from torchtitan.models.common.attention.attention import create_varlen_metadata_for_document

import tokenfeed
from tokenfeed import OptionError, StateError
from tokenfeed.torchtitan import DataLoader


def build(dataset, rows=4, rank=0, of=1, tokenizer=None, context=LENGTH, **fields):
    return DataLoader.Config(dataset=dataset, **fields).build(
        dp_world_size=of,
        dp_rank=rank,
        tokenizer=tokenizer,
        max_context_length=context,
        num_tokens_per_microbatch=int(rows * LENGTH),
    )


def rows(tensor):
    return tensor.view(-1, LENGTH)


def take(loader, count):
    return [row for batch in itertools.islice(loader, count) for row in rows(batch.input).tolist()]


@pytest.fixture
def train(made, tmp_path):
    def launch(count, data, steps, out="run", **options):
        return ranks.launch(
            count, torchtitan_job.train, data, made / "byte_level", tmp_path / out, steps, **options
        )

    return launch


@pytest.mark.parametrize("layout", LAYOUTS)
def test_labels_and_attention_stay_within_documents(open_data, layout):
    for batch in itertools.islice(build(open_data(layout), max_num_documents=60), 40):
        ids = rows(batch.input)
        corpus.check_labels(ids, rows(batch.labels), layout)
        assert torch.equal(batch.padding_mask, batch.input == PAD)
        metadata = create_varlen_metadata_for_document(
            batch.positions, padding_mask=batch.padding_mask, max_num_documents=60, max_context_length=LENGTH
        )
        starts = [
            number * LENGTH + start
            for number, row in enumerate(ids)
            for start in ([0] if layout == "window" else corpus.starts_of(row))
            if row[start] != PAD
        ]
        assert metadata.cu_seq_q.unique().tolist() == [*starts, 4 * LENGTH]
        assert (batch.positions.diff()[batch.positions[1:] != 0] == 1).all()


@pytest.mark.parametrize("mtp_layers", [0, 2])
def test_a_microbatch_is_what_torchtitans_collator_makes_of_its_documents(open_data, mtp_layers):
    context = DatasetBuildContext(
        tokenizer=None,
        max_context_length=LENGTH,
        num_tokens_per_microbatch=LENGTH,
        read_options=None,
        num_mtp_layers=mtp_layers,
    )
    collate = TextCollator.Config().build(context=context)
    for ours in build(open_data("pack"), rows=1, repeat=False, num_mtp_layers=mtp_layers):
        pieces = ours.input.tensor_split(corpus.starts_of(ours.input)[1:])
        theirs = collate(
            [
                TextSequence(input_ids=ids.numpy(), labels=torch.cat([ids[1:], torch.tensor([-100])]).numpy())
                for ids in pieces
                if ids[0] != PAD
            ]
        )
        theirs.positions[theirs.padding_mask] = ours.positions[ours.padding_mask]
        for name in (
            "input",
            "labels",
            "positions",
            "padding_mask",
            "loss_token_counts",
            "routing_token_counts",
        ):
            torch.testing.assert_close(getattr(ours, name), getattr(theirs, name), msg=name)


def test_prompts_have_no_label_and_are_not_taken_for_padding(open_data, chats):
    batches = list(build(open_data("pack", chats), repeat=False))
    labels, padding = (torch.cat([getattr(b, name) for b in batches]) for name in ("labels", "padding_mask"))
    assert sorted(labels[labels != -100].tolist()) == [500 + n for n in range(40) for _ in range(1 + n % 5)]
    assert (~padding).sum() == open_data("pack", chats).num_tokens


@pytest.mark.parametrize("layout", ["separated", "pack"])
def test_excluded_examples_are_padding_but_for_a_rows_first_token(open_data, layout):
    dataset = open_data(layout)
    options = {"exclude": dataset.select(range(0, 120, 2))}
    loader = build(dataset, context=4 * LENGTH, max_num_documents=60, options=options)
    for batch in itertools.islice(loader, 20):
        assert torch.equal(rows(batch.padding_mask)[:, 1:], rows(batch.input == PAD)[:, 1:])
        create_varlen_metadata_for_document(
            batch.positions,
            padding_mask=batch.padding_mask,
            max_num_documents=60,
            max_context_length=4 * LENGTH,
        )


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("count", [1, 3])
def test_one_pass_counts_each_label_once_in_microbatches_of_one_size(open_data, layout, count):
    dataset = open_data(layout)
    loaders = [
        build(dataset, 11, rank, count, repeat=False, shuffle=False, max_num_documents=99)
        for rank in range(count)
    ]
    batches = [batch for step in zip(*loaders, strict=True) for batch in step]
    expected = next(iter(dataset.loader(len(dataset))))["shift_labels"]
    labels = torch.cat([batch.labels for batch in batches])
    assert torch.equal(labels[labels != -100], expected[expected != -100])
    assert sum(batch.loss_token_counts for batch in batches) == (expected != -100).sum()
    assert {batch.input.shape for batch in batches} == {(11 * LENGTH,)}
    assert batches[-1].padding_mask[-LENGTH:].all()
    create_varlen_metadata_for_document(
        batches[-1].positions,
        padding_mask=batches[-1].padding_mask,
        max_num_documents=99,
        max_context_length=LENGTH,
    )
    resumed = build(dataset, repeat=False, shuffle=False)
    resumed.load_state_dict(loaders[0].state_dict())
    assert list(resumed) == list(loaders[0]) == []


def test_it_goes_on_after_a_new_iterator_and_goes_back_with_a_state(open_data):
    loader = build(open_data("pack"))
    first, state = take(loader, 2), loader.state_dict()
    second = take(loader, 1)
    loader.close()
    second += take(loader, 1)
    assert first + second == corpus.rows_of(open_data("pack"), 16)
    loader.load_state_dict(state)
    assert take(loader, 2) == second


def test_a_distributed_checkpoint_keeps_changes_and_the_seed(open_data, tmp_path):
    dataset = open_data("pack")
    loader, resumed = build(dataset, seed=7), build(dataset, rows=2)
    take(loader, 2)
    loader.loader.exclude(dataset.where("length > 10"))
    dcp.save({"dataloader": loader}, checkpoint_id=tmp_path)
    dcp.load({"dataloader": resumed}, checkpoint_id=tmp_path)
    assert take(resumed, 20) == take(loader, 10) != corpus.rows_of(dataset, 48, seed=7)[8:]


def test_records_are_excluded_each_time_that_the_validator_builds_its_loader(open_data):
    dataset = open_data("pack")
    config = DataLoader.Config(dataset=dataset, options={"exclude": dataset.where("length > 10").records()})
    sizes = {"max_context_length": LENGTH, "num_tokens_per_microbatch": LENGTH}
    first, second = (take(config.build(dp_world_size=1, dp_rank=0, tokenizer=None, **sizes), 9) for _ in "12")
    assert first == second != corpus.rows_of(dataset, 9)


def test_too_many_documents_are_foreseen_and_then_refused(open_data):
    dataset = open_data("pack")
    with (
        pytest.warns(UserWarning, match="may have more than max_num_documents=6") as warned,
        pytest.raises(OptionError, match=r"has \d+ documents.*\nhint: max_num_documents=(\d+)"),
    ):
        take(build(dataset, rows=1, max_num_documents=6), 100)
    enough = int(str(warned[0].message).split("=")[-1].split()[0])
    assert len(warned) == 1
    assert take(build(dataset, rows=1, max_num_documents=enough), 100) == corpus.rows_of(dataset, 100)


def test_another_tokenizer_is_refused(open_data, texts, made, tmp_path):
    dataset = open_data("pack", texts)
    dataset.save_pretrained(tmp_path)
    for folder in (made / "byte_level", tmp_path):
        assert take(build(dataset, tokenizer=HuggingFaceTokenizer(tokenizer_path=str(folder))), 1)
    with pytest.raises(OptionError, match=r"the id \d+ is .* in the tokenizer in .*unigram"):
        build(dataset, tokenizer=HuggingFaceTokenizer(tokenizer_path=str(made / "unigram")))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"context": 16}, "max_context_length only 16"),
        ({"rows": 1.5}, "not a whole number of rows"),
        ({"options": {"seed": 1}}, "seed is a field"),
        ({"options": {"rank": 1}}, "the framework decides rank"),
    ],
)
def test_what_does_not_fit_is_refused(open_data, changes, message):
    with pytest.raises(OptionError, match=message):
        build(open_data("pack"), **changes)


def test_microbatches_are_pinned_where_there_is_a_gpu(open_data, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: "pinned")
    assert set(next(build(open_data("pack"))).as_input_dict().values()) == {"pinned"}


def test_another_loaders_state_is_refused(open_data):
    with pytest.raises(StateError, match="exclude_from_loading"):
        build(open_data("pack")).load_state_dict({"version": 1, "dp_world_size": 1})


def test_the_config_can_be_logged(mixture, open_data, caplog):
    config = DataLoader.Config(dataset=mixture, options={"exclude": open_data("pack").select([0])})
    assert "tokenfeed.Mixture" in json.loads(json.dumps(config.to_dict()))["dataset"]
    assert not caplog.records


def test_the_trainer_resumes_on_other_ranks_with_the_same_steps_and_losses(train, mixture):
    whole = train(2, mixture, 5)
    expected = corpus.rows_of(mixture, 40)
    assert corpus.join_ranks([rank.batches for rank in whole]) == expected
    (resumed,) = train(1, mixture, 5, rows=4, resume=2)
    assert corpus.join_ranks([resumed.batches]) == expected[16:]
    assert resumed.losses == pytest.approx(whole[0].losses[2:], abs=1e-3)
    assert [r["example"] for r in resumed.last_step] == [r["example"] for r in whole[0].last_step]


def test_balanced_steps_have_the_same_rows_and_losses_on_any_ranks(train, mixture):
    plain, _ = train(2, mixture, 4, out="plain")
    whole = train(2, mixture, 4, rows=1, options={"balance": True})
    (resumed,) = train(1, mixture, 4, resume=2, options={"balance": True})
    steps = corpus.cut(corpus.rows_of(mixture, 32), 8)
    corpus.check_balanced(corpus.cut(corpus.join_ranks([rank.batches for rank in whole]), 8), steps)
    corpus.check_balanced(corpus.cut(corpus.join_ranks([resumed.batches]), 8), steps[2:])
    assert whole[0].losses == pytest.approx(plain.losses, abs=1e-3)
    assert resumed.losses == pytest.approx(plain.losses[2:], abs=1e-3)
    assert (whole[0].options["model_width"], whole[0].options["accumulation"]) == (256, 4)


def test_other_data_is_refused_unless_it_starts_there_and_starts_only_once(train, open_data, other_folder):
    other = open_data("window", other_folder)
    train(1, open_data("window"), 2, rows=8)
    with pytest.raises(StateError, match="the data was 120 examples"):
        train(1, other, 4)
    with pytest.raises(StateError, match="first_step=2"):
        train(1, other, 4, resume=2, afresh=True)
    (first,) = train(1, other, 4, resume=2, afresh=True, first_step=2)
    with pytest.raises(StateError, match=r"from step 4.*\nhint: take .* out of exclude_from_loading"):
        train(1, other, 5, afresh=True, first_step=2)
    (second,) = train(1, other, 5, first_step=2)
    assert corpus.join_ranks([first.batches + second.batches]) == corpus.rows_of(other, 24)


@pytest.mark.parametrize(
    "parallelism",
    [{"tensor_parallel_degree": 2}, {"pipeline_parallel_degree": 2, "num_pp_microbatches": 2}],
    ids=["tensor", "pipeline"],
)
def test_ranks_that_share_a_model_read_the_same_rows(train, open_data, parallelism):
    dataset = open_data("separated")
    seen = [rank.batches for rank in train(4, dataset, 2, parallelism=parallelism)]
    shares = [batches for number, batches in enumerate(seen) if batches not in seen[:number]]
    assert [seen.count(share) for share in shares] == [2, 2]
    assert corpus.join_ranks(shares) == corpus.rows_of(dataset, 16)


def test_the_validators_loss_is_that_of_each_document_alone(train, open_data):
    held_out = open_data("pack", split="train[:30]").where(f"length <= {LENGTH}")
    (seen,) = train(1, open_data("pack"), 1, rows=4, held_out=held_out)
    assert seen.validation == pytest.approx([seen.alone], abs=1e-4)


def test_one_epoch_of_training_ends_with_a_whole_step(train, mixture):
    seen = train(2, mixture, 3, rows=1, repeat=False)
    assert corpus.join_ranks([rank.batches for rank in seen])[:21] == corpus.rows_of(mixture, 21)
    assert len(seen[0].losses) == 3
    assert sum(rank.labels for rank in seen) == count_labels(mixture, shuffle=True)


def test_a_pipeline_validates_on_every_label(train, open_data):
    dataset, held_out = open_data("window"), open_data("window", split="train[:8]")
    assert len(held_out) == 5
    parallelism = {"pipeline_parallel_degree": 2, "num_pp_microbatches": 4}
    seen = train(2, dataset, 1, rows=1, parallelism=parallelism, held_out=held_out)
    assert [rank.validated_labels for rank in seen] == [count_labels(held_out)] * 2


def count_labels(dataset, **options):
    return sum(int((batch["shift_labels"] != -100).sum()) for batch in dataset.loader(1, **options))


def test_a_step_and_the_model_are_learnt_from_the_trainer(train, open_data, from_tokens):
    dataset = open_data("pack")
    phases = tokenfeed.Mixture({dataset: 1}, rows=2).then({dataset.select(range(9)): 1}, rows=2)
    (seen,) = train(1, phases, 2)
    assert seen.options["accumulation"] == 4
    assert any("the run takes 16, so it will go back to the first phase" in text for text in seen.warned)
    with pytest.raises(OptionError, match="the id 2048, but the vocabulary has only 2048"):
        train(1, open_data("pack", from_tokens([[2048, EOS]] * 9)), 1, out="other")


def test_the_example_trains_and_validates(train, texts):
    (seen,) = train(1, str(texts), 6, rows=8)
    assert seen.losses[-1] < seen.losses[0] - 0.5
    assert len(seen.validation) == 1


def test_the_examples_recipe_loads_from_the_command_line(texts, monkeypatch):
    monkeypatch.setenv("DATA", str(texts))
    monkeypatch.setattr(validation, "validate_context_parallel", lambda *args: None)
    config = ConfigLoader().load(["--module", "torchtitan_llama", "--config", "llama3_8b"])
    assert "tokenfeed.Dataset" in json.dumps(config.to_dict())
    assert config.dataloader.dataset.options["max_length"] == config.model.max_context_length


def test_the_manuals_snippet(follow_manual):
    config = types.SimpleNamespace(validator=Validator.Config(), training=TrainingConfig())
    follow_manual("torchtitan", config=config)
    sizes = {"max_context_length": 2048, "num_tokens_per_microbatch": 2048}
    for own in (config.dataloader, config.validator.dataloader):
        assert next(own.build(dp_world_size=1, dp_rank=0, tokenizer=None, **sizes)).input.shape == (2048,)
