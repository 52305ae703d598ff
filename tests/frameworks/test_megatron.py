import argparse
import re

import numpy as np
import pytest
import torch
from frameworks import corpus, megatron_job, ranks
from frameworks.corpus import EOS, LAYOUTS, LENGTH
from megatron.core.datasets.indexed_dataset import IndexedDatasetBuilder
from megatron.core.enums import ModelType
from megatron.training.arguments import add_megatron_arguments

import tokenfeed
from tokenfeed import OptionError, StateError

MASKING = "--dataloader-inter-document-masking"
FULL = "--full-validation --multiple-validation-sets"
SEED = 5


def pretrain(count, flags, *data, **options):
    return ranks.launch(count, megatron_job.pretrain, flags, *data, **options)


def read(flags, *data, count=1, **options):
    seen = ranks.launch(count, megatron_job.read, flags, *data, **options)
    return seen if count > 1 else seen[0]


def steps_of(seen):
    return {step: corpus.join_ranks([rank.train[step] for rank in seen]) for step in seen[0].train}


def first_steps(dataset, count, size=8):
    return dict(enumerate(corpus.cut(corpus.rows_of(dataset, count * size, seed=SEED), size)))


def since(step, steps):
    return {number: rows for number, rows in steps.items() if number >= step}


def labels_of(batch):
    return batch["labels"].masked_fill(batch["loss_mask"] == 0, -100)


def write_pair(prefix, documents):
    builder = IndexedDatasetBuilder(f"{prefix}.bin", dtype=np.uint16)
    for ids in documents:
        builder.add_document(torch.tensor(ids), [len(ids)])
    builder.finalize(f"{prefix}.idx")
    return str(prefix)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_labels_and_attention_stay_within_documents(open_data, layout):
    for batch in read("" if layout == "window" else MASKING, open_data(layout), steps=60).train:
        corpus.check_labels(batch["tokens"], labels_of(batch), layout)
        assert batch["labels"].min() >= 0
        for row, ids in enumerate(batch["tokens"]):
            edges = torch.tensor([*([0] if layout == "window" else corpus.starts_of(ids)), LENGTH])
            assert batch["position_ids"][row].tolist() == [
                n for length in edges.diff() for n in range(length)
            ]
            if layout != "window":
                assert batch["cu_seqlens"][row].unique().tolist() == edges.tolist()
                assert batch["max_seqlen"][row] == edges.diff().max()


@pytest.mark.parametrize(
    "flags", ["", "--eod-mask-loss --no-create-attention-mask-in-dataloader", f"{MASKING} --eod-mask-loss"]
)
def test_batches_equal_megatrons_own(tmp_path, flags):
    """Megatron shuffles documents, so they are all alike. 999 is its end of a document."""
    prefix = write_pair(tmp_path / "same", [[3, 4, 5, 6, 7, 8, 999]] * 200)
    own = f"--data-path {prefix} --split 1,0,0 --dataloader-type single --num-workers 0 --train-iters 20"
    theirs = read(f"{flags} {own}", steps=60).train
    dataset = tokenfeed.Dataset(
        prefix, layout="window", max_length=LENGTH, separate_documents=MASKING in flags
    )
    ours = read(flags, dataset, steps=10, shuffle=False).train
    assert {key: (value.shape, value.dtype) for key, value in ours[0].items()} == {
        key: (value.shape, value.dtype) for key, value in theirs[0].items()
    }
    rows = {int(b["tokens"][n, 0]): {key: b[key][n] for key in b} for b in theirs for n in range(2)}
    for batch in ours:
        for n in range(2):
            row = {key: value[n] for key, value in batch.items()}
            expected = rows[int(row["tokens"][0])]
            torch.testing.assert_close(
                row | {"labels": labels_of(row)}, expected | {"labels": labels_of(expected)}
            )


def test_prompts_have_no_loss(open_data, chats):
    dataset = open_data("pack", chats)
    batches = read(f"{MASKING} --micro-batch-size 1", dataset, steps=len(dataset)).train
    labels = torch.cat([batch["labels"][batch["loss_mask"] == 1] for batch in batches])
    assert sorted(labels.tolist()) == [500 + n for n in range(40) for _ in range(1 + n % 5)]


def test_padding_inside_token_files_has_no_loss(tmp_path, made):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(made / "unigram")
    pad = tokenizer.pad_token_id
    prefix = write_pair(tmp_path / "padded", [[30, 40, tokenizer.eos_token_id, pad, pad]] * 99)
    flags = f"--tokenizer-type HuggingFaceTokenizer --tokenizer-model {made / 'unigram'}"
    (batch,) = read(flags, tokenfeed.Dataset(prefix, layout="window", max_length=LENGTH)).train
    assert torch.equal(batch["loss_mask"] == 0, batch["labels"] == pad)
    assert 0 < batch["loss_mask"].mean() < 1


def test_another_tokenizer_is_refused(open_data, texts, made):
    flags = "--make-vocab-size-divisible-by 8192 --tokenizer-type HuggingFaceTokenizer --tokenizer-model"
    assert read(f"{flags} {made / 'byte_level'}", open_data("window", texts)).train
    with pytest.raises(OptionError, match=r"the id \d+ is .* in Megatron's tokenizer"):
        read(f"{flags} {made / 'unigram'}", open_data("window", texts))


@pytest.mark.parametrize(
    ("layout", "flags", "message"),
    [
        ("window", "--dataloader-type single", "give it --dataloader-type external"),
        ("window", "--data-path web --split 1,0,0", "--data-path does not apply"),
        ("window", "--mock-data", "--mock-data does not apply"),
        ("window", "--sft --no-create-attention-mask-in-dataloader", "--sft does not apply"),
        ("window", "--split 98,2,0", "--split does not apply"),
        ("window", "--phase-transition-iterations 2 --train-samples 32", "give a mixture phases"),
        ("window", "--reset-attention-mask", "--reset-attention-mask does not apply"),
        ("window", "--reset-position-ids", "joins them"),
        ("window", MASKING, "joins them"),
        ("pack", "", "see each other"),
        ("separated", "", "see each other"),
        ("window", "--seq-length 16", "--seq-length is 16"),
        ("window", "--vocab-size 500", "the vocabulary has only 512"),
        ("window", "--eval-iters 1", "has no data for that"),
    ],
)
def test_settings_that_would_be_ignored_are_refused(open_data, layout, flags, message):
    with pytest.raises(OptionError, match=message):
        read(flags, open_data(layout))


def test_phases_that_do_not_end_with_the_run_are_warned_of(open_data):
    dataset = open_data("window")
    phases = tokenfeed.Mixture({dataset: 1}, rows=30).then({dataset.select(range(9)): 1}, rows=10)
    assert any("stop before the last phase ends" in text for text in read("", phases).warned)
    assert not any("phase" in text for text in read("--train-iters 5", phases).warned)


def test_context_parallel_ranks_get_parts_of_the_same_rows(open_data):
    dataset = open_data("window")
    seen = read("--context-parallel-size 2", dataset, count=4, prepare=True)
    assert [rank.dp_rank for rank in seen] == [0, 0, 1, 1]
    rows = []
    for outer, inner in (seen[:2], seen[2:]):
        first, last = outer.train[0]["tokens"].chunk(2, dim=1)
        rows += torch.cat([first, inner.train[0]["tokens"], last], dim=1).tolist()
    assert rows == corpus.rows_of(dataset, 4, seed=SEED)


@pytest.mark.parametrize("form", ["torch_dist", "torch"])
def test_pretrain_resumes_on_other_ranks_with_the_same_steps_and_losses(mixture, tmp_path, form):
    flags = f"{MASKING} --calculate-per-token-loss --ckpt-format {form} --eval-iters 1 --eval-interval 2"
    whole = pretrain(2, f"{flags} --train-iters 5 --save {tmp_path} --save-interval 2", mixture, mixture)
    assert steps_of(whole) == first_steps(mixture, 5)
    again = f"{flags} --train-iters 5 --load {tmp_path} --ckpt-step 2 --micro-batch-size 4"
    resumed = pretrain(1, again, mixture, mixture)
    assert steps_of(resumed) == since(2, steps_of(whole))
    assert resumed[0].losses == pytest.approx(whole[0].losses[2:], abs=1e-3)
    assert [r["example"] for r in resumed[0].last_step] == [r["example"] for r in whole[0].last_step]
    validated = corpus.join_ranks([rank.validation for rank in whole])
    assert validated == corpus.rows_of(mixture, 24, seed=SEED)
    # The checkpoint of a step is saved after its validation.
    assert corpus.join_ranks([resumed[0].validation]) == validated[8:]


@pytest.fixture(scope="module")
def saved(open_data, tmp_path_factory):
    """Flags that load two steps of windows."""
    out = tmp_path_factory.mktemp("saved")
    pretrain(1, f"--train-iters 2 --save {out} --save-interval 2", open_data("window"))
    return f"--load {out}"


def test_other_data_is_refused_unless_it_starts_there(saved, open_data, other_folder, tmp_path):
    other = open_data("window", other_folder)
    with pytest.raises(StateError, match=r"(?s)the data was 120 examples.*first_iteration=2"):
        pretrain(1, saved, other)
    with pytest.raises(StateError, match="seed was 5 and is now 6"):
        pretrain(1, f"{saved} --seed 6", open_data("window"))
    with pytest.raises(StateError, match="first_iteration is 3, and the run starts from iteration 2"):
        pretrain(1, saved, open_data("window"), first_iteration=3)
    expected = first_steps(other, 3)
    switched = pretrain(1, f"{saved} --save {tmp_path} --save-interval 9", other, first_iteration=2)
    assert steps_of(switched) == {2: expected[0], 3: expected[1]}
    resumed = pretrain(1, f"--load {tmp_path} --train-iters 5", other, first_iteration=2)
    assert steps_of(resumed) == {4: expected[2]}


def test_finetuning_and_an_overridden_iteration_say_where_the_data_starts(saved, open_data, other_folder):
    dataset, other = open_data("window"), open_data("window", other_folder)
    assert steps_of(pretrain(1, f"{saved} --finetune", other)) == first_steps(other, 4)
    for iteration in (1, 3):
        seen = pretrain(1, f"{saved} --override-ckpt-iteration {iteration}", dataset)
        assert steps_of(seen) == since(iteration, first_steps(dataset, 4))


def test_a_checkpoint_of_megatrons_own_loader_is_refused(open_data, tmp_path):
    own = "--mock-data --dataloader-type single --num-workers 0"
    pretrain(1, f"{own} --train-iters 1 --save {tmp_path} --save-interval 1", None)
    with pytest.raises(StateError, match=r"another data loader\n.*first_iteration=1"):
        pretrain(1, f"--load {tmp_path}", open_data("window"))


def test_a_converted_checkpoint_keeps_the_place(saved, open_data, tmp_path):
    dataset = open_data("window")
    pretrain(1, f"{saved} --ckpt-convert-format torch --ckpt-convert-save {tmp_path}", None)
    resumed = pretrain(1, f"--load {tmp_path / 'torch'} --ckpt-format torch", dataset)
    assert steps_of(resumed) == since(2, first_steps(dataset, 4))


def test_a_checkpoint_that_was_loaded_before_the_import_is_not_taken_for_another_loaders(saved, open_data):
    with pytest.raises(StateError, match=r"hint: import tokenfeed.megatron before calling pretrain"):
        ranks.launch(1, megatron_job.pretrain_with_late_import, saved, open_data("window"))


def test_balance_warns_where_the_loss_would_depend_on_it(open_data):
    def warns(flags):
        return any("per-token-loss" in text for text in read(flags, open_data("pack"), balance=True).warned)

    assert warns(MASKING)
    assert not warns(f"{MASKING} --calculate-per-token-loss")
    assert not warns(f"{MASKING} --micro-batch-size 1")


def test_an_epoch_ends_on_the_data_from_before_an_append(open_data, from_tokens, tmp_path):
    folder = from_tokens(corpus.documents(40, seed=1))
    old = open_data("window", folder)
    epoch = old.loader(1, shuffle=True)
    expected = corpus.rows_of(old, 2 * len(epoch), seed=SEED)[24:]
    assert len(epoch) < 24 < 2 * len(epoch) - 8
    pretrain(1, f"--train-iters 3 --save {tmp_path} --save-interval 9", old)
    from_tokens(corpus.documents(40, seed=2), out=folder, append=True)
    assert steps_of(pretrain(1, f"--load {tmp_path}", open_data("window", folder))) == {3: expected[:8]}


@pytest.mark.parametrize(
    ("flags", "readers"),
    [
        ("--tensor-model-parallel-size 2", [0, 2]),
        ("--pipeline-model-parallel-size 2", [0, 1]),
        ("--pipeline-model-parallel-size 2 --num-layers 4 --num-layers-per-virtual-pipeline-stage 1", [0, 1]),
    ],
    ids=["tensor", "pipeline", "virtual"],
)
def test_ranks_that_share_a_model_train_as_one_rank_does(open_data, tmp_path, flags, readers):
    dataset, layers = open_data("separated"), "--num-layers 4" * ("virtual" in flags)
    common = f"{MASKING} --calculate-per-token-loss --untie-embeddings-and-output-weights --train-iters 3"
    common += " --micro-batch-size 1"
    seen = pretrain(4, f"{common} {flags} --save {tmp_path} --save-interval 2", dataset)
    assert steps_of([seen[rank] for rank in readers]) == first_steps(dataset, 3)
    assert all(rank.state == seen[0].state for rank in seen)
    (alone,) = pretrain(1, f"{common} {layers} --load {tmp_path} --ckpt-step 2", dataset)
    assert steps_of([alone]) == since(2, first_steps(dataset, 3))
    assert alone.losses == pytest.approx(seen[-1].losses[2:], abs=1e-3)


def test_a_ramp_and_skipped_iterations_repeat_and_lose_no_row(open_data, tmp_path):
    dataset = open_data("window")
    flags = "--train-iters 5 --step-batch-size-schedule"
    schedule = f"0:4,{8 * LENGTH}:8"
    rows = corpus.rows_of(dataset, 32, seed=SEED)
    expected = dict(enumerate([rows[:4], rows[4:8], rows[8:16], rows[16:24], rows[24:]]))
    whole = pretrain(2, f"{flags} {schedule} --iterations-to-skip 4", dataset)
    assert steps_of(whole) == {step: rows for step, rows in expected.items() if step != 3}
    saving = f"{flags} {schedule} --save {tmp_path} --load {tmp_path} --save-interval 9"
    first, second = pretrain(2, saving, dataset), pretrain(1, saving, dataset)
    assert steps_of(first) | steps_of(second) == expected
    assert [r["example"] for r in second[0].last_step] == [r["example"] for r in whole[0].last_step]


def test_balanced_steps_have_the_same_rows_and_losses_through_a_ramp_and_a_resume(mixture, tmp_path):
    flags = f"{MASKING} --calculate-per-token-loss --micro-batch-size 1 --train-iters 5"
    flags += f" --step-batch-size-schedule 0:4,{8 * LENGTH}:8"
    (plain,) = pretrain(1, flags, mixture)
    steps = list(steps_of([plain]).values())
    whole = pretrain(2, flags, mixture, balance=True)
    corpus.check_balanced(list(steps_of(whole).values()), steps)
    assert whole[0].losses == pytest.approx(plain.losses, abs=1e-3)
    assert whole[0].state["paces"][-1]["balanced_width"] == 16
    pretrain(2, f"{flags} --save {tmp_path} --save-interval 9", mixture, balance=True)
    resumed = pretrain(1, f"{flags} --load {tmp_path}", mixture, balance=True)
    corpus.check_balanced(list(steps_of(resumed).values()), steps[2:])
    again = f"{MASKING} --micro-batch-size 1 --global-batch-size 4 --train-iters 3 --load {tmp_path}"
    rewound = pretrain(2, f"{again} --override-ckpt-iteration 1", mixture, balance=True)
    assert list(map(sorted, steps_of(rewound).values())) == [sorted(steps[1]), sorted(steps[2][:4])]


def test_exclusions_are_saved_and_can_be_given_on_resuming(saved, open_data, tmp_path):
    dataset = open_data("window")
    loader = dataset.loader(8, shuffle=True, seed=SEED, epochs=None)
    expected = {}
    for step, batch in zip(range(4), loader, strict=False):
        expected[step] = batch["input_ids"].tolist()
        loader.exclude(dataset.where("length > 10"))
    on = {"on_train_step_start": megatron_job.exclude_long_documents}
    assert steps_of(pretrain(2, f"--save {tmp_path} --save-interval 1", dataset, on=on)) == expected
    assert steps_of(pretrain(1, f"--load {tmp_path} --ckpt-step 2", dataset)) == since(2, expected)
    assert steps_of(pretrain(1, saved, dataset, exclude=dataset.where("length > 10"))) == since(2, expected)
    with pytest.raises(OptionError, match="on_train_step_start"):
        pretrain(1, "", dataset, on={"on_train_step_end": megatron_job.exclude_long_documents})


def test_a_forward_step_that_reads_more_than_megatron_counts_is_refused(open_data):
    with pytest.raises(OptionError, match="16 samples have been read, and Megatron has counted 8"):
        pretrain(1, "", open_data("window"), on={"on_train_start": megatron_job.take_an_extra_batch})


def test_full_validation_counts_each_label_once_on_any_number_of_ranks(open_data):
    dataset, flags = open_data("pack"), f"{MASKING} {FULL} --lr 0 --train-iters 1"
    sets = [open_data("pack", split="train[:21]"), open_data("pack", split="train[21:30]")]
    seen = read(flags, dataset, sets[:1], count=2, steps=8)
    labels = [labels_of(b) for rank in seen for b in rank.validation[: 2 * rank.eval_iters[0]]]
    expected = next(iter(sets[0].loader(99)))["shift_labels"]
    assert torch.equal(
        torch.cat(labels).flatten().sort().values[-len(expected.flatten()) :],
        expected.flatten().sort().values,
    )
    one, two = (pretrain(count, flags, dataset, sets)[0] for count in (1, 2))
    assert one.validation_losses == pytest.approx(two.validation_losses, abs=1e-5)
    assert one.validation_losses


def test_full_validation_that_megatron_would_crash_in_is_refused_at_the_start(open_data):
    dataset = open_data("window")
    with pytest.raises(OptionError, match="also give it --multiple-validation-sets"):
        pretrain(1, "--full-validation --train-iters 1", dataset, dataset)


def test_test_data_that_megatron_would_crash_on_is_refused_at_the_start(open_data):
    dataset = open_data("window")
    with pytest.raises(OptionError, match="add it to the validation sets"):
        pretrain(1, f"{FULL} --train-iters 1", dataset, [dataset], dataset)


def test_the_test_data_is_read_from_its_start(open_data, other_folder):
    dataset, test = open_data("window"), open_data("window", other_folder)
    seen = read("--eval-iters 1 --eval-micro-batch-size 4", dataset, dataset, test)
    assert seen.test[0]["tokens"].tolist() == corpus.rows_of(test, 4, seed=SEED)


@pytest.mark.parametrize("flags", ["", MASKING])
def test_the_example_learns_from_megatrons_own_files(tmp_path, flags):
    prefix = write_pair(tmp_path / "pair", [[3 + n % 9, 20, 21, 22, 23, EOS] for n in range(999)])
    (seen,) = pretrain(1, f"--data {prefix} --train-iters 10 --eval-iters 1 {flags}")
    assert seen.losses[-1] < seen.losses[0] - 1
    assert seen.validation_losses[0] < seen.losses[-1]


def test_the_manuals_snippet_and_flags(follow_manual):
    names = {"pretrain": lambda *args: None, "config": None, "ModelType": ModelType, "forward_step": None}
    follow = follow_manual("megatron", **names)
    flags = f"{MASKING} --seq-length 2048 --max-position-embeddings 2048 --eval-iters 1"
    seen = read(flags, follow["train"], follow["held_out"], **follow["provider"]._options)
    assert seen.train[0]["tokens"].shape == seen.validation[0]["tokens"].shape == (2, 2048)
    known = add_megatron_arguments(argparse.ArgumentParser())._option_string_actions
    named = re.findall(r"`(--[\w-]+)", (ranks.ROOT / "docs/reference/frameworks.md").read_text())
    assert set(named) - set(known) == set()
