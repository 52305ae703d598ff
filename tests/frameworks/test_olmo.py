import itertools
import os
import re
import subprocess
import sys

import pytest
import torch
from frameworks import corpus, olmo_job, ranks
from frameworks.corpus import LAYOUTS, LENGTH, PAD
from olmo_core.data.utils import get_cumulative_document_lengths, get_labels, split_batch
from olmo_core.train import TrainerConfig

from tokenfeed import OptionError, StateError
from tokenfeed.olmo import DataLoader


def build(dataset, rows=4, module=None, **options):
    loader = DataLoader(dataset, module, global_batch_size=int(rows * LENGTH), **options)
    loader.reshuffle(1)
    return loader


def take(loader, count=None):
    return [row for batch in itertools.islice(loader, count) for row in batch["input_ids"].tolist()]


def epoch_of(dataset, epoch, **options):
    loader = dataset.loader(1, shuffle=True, **options)
    loader.set_epoch(epoch)
    return take(loader)


def train(count, data, out, **options):
    return ranks.launch(count, olmo_job.train, data, out, **options)


def steps_of(seen):
    return [[row for batch in step for row in batch] for step in zip(*(s.batches for s in seen), strict=True)]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_labels_and_attention_stay_within_documents(open_data, layout):
    loader = build(open_data(layout))
    mock = loader.get_mock_batch()
    for batch in loader:
        corpus.check_labels(batch["input_ids"], batch["labels"], layout)
        assert list(batch) == list(mock)
        assert ("doc_lens" in batch) == (layout != "window")
        for part in split_batch(batch, 1) if "doc_lens" in batch else ():
            edges = get_cumulative_document_lengths(part["doc_lens"])
            assert edges.tolist() == [*corpus.starts_of(part["input_ids"][0]), LENGTH]
            assert part["max_doc_lens"] == [edges.diff().max()]
    assert loader.batches_processed == len(loader) > 0


def test_a_windows_labels_are_olmos_own_and_one_more(open_data):
    batch = next(iter(build(open_data("window"))))
    assert torch.equal(batch["labels"][:, :-1], get_labels(batch)[:, :-1])


def test_prompts_and_padding_get_the_train_modules_own_ignored_label(open_data, chats):
    loader = build(open_data("pack", chats), 1, olmo_job.make_module(label_ignore_index=-1))
    labels = torch.cat([batch["labels"] for batch in loader]).flatten()
    assert sorted(labels[labels != -1].tolist()) == [500 + n for n in range(40) for _ in range(1 + n % 5)]


def test_an_evaluator_can_read_the_first_epoch_again(open_data):
    loader = build(open_data("pack"))
    first = take(loader, 3)
    loader.reset()
    loader.reshuffle(epoch=1, in_memory=True)
    assert take(loader, 3) == first
    loader.reset()
    loader.reshuffle()
    assert take(loader, 3) == epoch_of(open_data("pack"), 1)[:12]


@pytest.mark.parametrize(("before", "after"), [(4, 3), (3, 8), (8, 1)])
def test_a_state_goes_on_with_any_other_batch_size(open_data, before, after):
    dataset = open_data("pack")
    rows = epoch_of(dataset, 0, seed=5)
    for steps in (0, 1, 5, len(rows) // before):
        loader, resumed = build(dataset, before, seed=5), build(dataset, after)
        done = len(take(loader, steps))
        resumed.load_state_dict(loader.state_dict())
        resumed.reshuffle(1)
        left = (len(rows) - done) // after
        assert resumed.total_batches - resumed.batches_processed == left
        assert take(resumed) == rows[done:][: left * after]


@pytest.mark.parametrize("steps", [2, None])
def test_an_epoch_ends_on_the_data_from_before_an_append(open_data, from_tokens, steps):
    folder = from_tokens(corpus.documents(40, seed=1))
    old = open_data("pack", folder)
    loader, whole = build(old), take(build(old))
    done = len(take(loader, steps))
    state = loader.state_dict()
    from_tokens(corpus.documents(40, seed=2), out=folder, append=True)
    resumed = build(open_data("pack", folder))
    resumed.load_state_dict(state)
    assert take(resumed) == whole[done:]
    resumed.reset()
    resumed.reshuffle(2)
    assert len(take(resumed)) == len(resumed) * 4 > len(whole) + 4


def test_an_exclusion_outlasts_a_change_of_size_and_applies_where_a_state_is_loaded(open_data):
    dataset = open_data("pack")
    long = dataset.where("length > 10")
    loader, resumed = build(dataset), build(dataset, 2, exclude=long)
    take(loader, 2)
    resumed.global_batch_size = 4 * LENGTH
    resumed.load_state_dict(loader.state_dict())
    loader.loader.exclude(long)
    rows = take(resumed)
    assert rows == take(loader)
    assert max(len(piece) for row in rows for piece in re.findall(r"x+", as_text(row))) <= 8


def test_a_state_from_between_two_epochs_keeps_the_first_as_it_was(mixture, open_data, other_folder):
    """A run of whole epochs saves its last checkpoint there."""
    loader, resumed = build(mixture), build(mixture, 2)
    take(loader)
    loader.reset()
    resumed.load_state_dict(loader.state_dict())
    resumed.global_batch_size = 3 * LENGTH
    assert resumed.loader.records(4, columns=["example"]) == loader.loader.records(4, columns=["example"])
    place = resumed.loader.change(weights={open_data("pack", other_folder): 1})
    assert place == {"step": 5, "epoch": 1, "position": 0}
    resumed.reshuffle(2)
    assert len(take(resumed)) == 21


def as_text(row):
    return "".join("x" if id > corpus.EOS else " " for id in row)


def test_what_does_not_fit_is_refused(open_data, from_tokens):
    with pytest.raises(OptionError, match="make it a multiple of 32"):
        build(open_data("pack"), 1.5)
    with pytest.raises(OptionError, match="max_sequence_length only 16"):
        build(open_data("pack"), 4, olmo_job.make_module(max_sequence_length=16))
    with pytest.raises(OptionError, match="the id 1000, but the vocabulary has only 1000"):
        build(open_data("pack", from_tokens([[1000, PAD]] * 9)), 1, olmo_job.make_module())
    loader = build(open_data("pack"))
    loader.batches_processed = 2
    with pytest.raises(OptionError, match="tokens_processed does not match"):
        take(loader)
    with pytest.raises(StateError, match="load_trainer_state=False"):
        build(open_data("pack")).load_state_dict({"dataset_fingerprint": "", "epoch": 1})


def test_olmos_own_attention_refuses_documents_that_it_cannot_keep_apart(open_data):
    module = olmo_job.make_module()
    batch = next(iter(build(open_data("pack"), 2, module)))
    with pytest.raises(RuntimeError, match="intra-document masking"):
        module.model(**batch)


def test_ranks_that_disagree_are_refused(open_data):
    with pytest.raises(OptionError, match=r"seed is \d here and \d there"):
        ranks.launch(2, olmo_job.read_with_seed_of_rank, open_data("pack"))


def test_the_trainer_resumes_on_other_ranks_with_the_same_steps_and_losses(open_data, tmp_path):
    dataset = open_data("window")
    whole = train(2, dataset, tmp_path / "a", steps=5)
    assert steps_of(whole) == corpus.cut(corpus.rows_of(dataset, 40), 8)
    resumed = train(4, dataset, tmp_path / "b", steps=5, resume=tmp_path / "a/step2")
    assert steps_of(resumed) == steps_of(whole)[2:]
    assert resumed[0].losses == pytest.approx(whole[0].losses[2:], abs=1e-3)


def test_the_trainer_resumes_at_an_epochs_end_and_within_the_next(mixture, tmp_path):
    whole = train(2, mixture, tmp_path / "a", epochs=3)
    assert steps_of(whole) == [step for n in range(3) for step in corpus.cut(epoch_of(mixture, n)[:16], 8)]
    assert whole[0].max_steps == [6] * 6
    for step in (2, 3):
        resumed = train(1, mixture, tmp_path / f"b{step}", epochs=3, resume=tmp_path / f"a/step{step}")
        assert steps_of(resumed) == steps_of(whole)[step:]
        assert resumed[0].epochs == whole[0].epochs[step:]
        assert [r["example"] for r in resumed[0].last_step] == [r["example"] for r in whole[0].last_step]


@pytest.mark.parametrize(
    ("ramp", "sizes"), [({0: 2, 2: 4, 5: 8}, [2, 2, 4, 4, 4, 8, 8]), ({0: 8, 2: 2}, [8, 8] + [2] * 5)]
)
def test_a_ramp_of_the_batch_size_repeats_and_skips_no_row(open_data, tmp_path, ramp, sizes):
    dataset, options = open_data("separated"), {"steps": 7, "ramp": ramp, "rows": ramp[0]}
    whole = train(2, dataset, tmp_path / "a", **options)
    assert list(map(len, steps_of(whole))) == sizes
    assert list(itertools.chain(*steps_of(whole))) == corpus.rows_of(dataset, sum(sizes))
    resumed = train(1, dataset, tmp_path / "b", resume=tmp_path / "a/step3", **options)
    assert steps_of(resumed) == steps_of(whole)[3:]
    assert [r["example"] for r in resumed[0].last_step] == [r["example"] for r in whole[0].last_step]


def test_balanced_steps_have_the_same_rows_through_a_ramp_and_a_resume(open_data, tmp_path):
    dataset, options = open_data("separated"), {"steps": 4, "rows": 4, "ramp": {0: 4, 2: 8}, "balance": True}
    rows = corpus.rows_of(dataset, 24)
    plain = [rows[:4], rows[4:8], rows[8:16], rows[16:]]
    whole = train(2, dataset, tmp_path / "a", **options)
    corpus.check_balanced(steps_of(whole), plain)
    resumed = train(1, dataset, tmp_path / "b", resume=tmp_path / "a/step1", **options)
    corpus.check_balanced(steps_of(resumed), plain[1:])
    assert whole[0].options["model_width"] == 32


def test_a_change_before_a_batch_is_loaded_is_made_wherever_the_run_resumes(open_data, tmp_path):
    dataset = open_data("separated")
    options = {"steps": 4, "exclusions": {2: dataset.where("length > 10")}}
    whole = steps_of(train(2, dataset, tmp_path / "a", **options))
    plain = corpus.cut(corpus.rows_of(dataset, 32), 8)
    assert [step == unchanged for step, unchanged in zip(whole, plain, strict=True)] == [1, 1, 0, 0]
    for step in (2, 3):
        resumed = train(1, dataset, tmp_path / f"b{step}", resume=tmp_path / f"a/step{step}", **options)
        assert steps_of(resumed) == whole[step:]


def test_other_data_starts_from_a_checkpoint_and_then_resumes(open_data, other_folder, tmp_path):
    train(1, open_data("window"), tmp_path / "a", steps=1)
    other, options = open_data("window", other_folder), {"resume": tmp_path / "a/step1", "afresh": True}
    first, second = (train(1, other, tmp_path / "b", steps=steps, **options) for steps in (1, 2))
    assert steps_of(first) + steps_of(second) == corpus.cut(corpus.rows_of(other, 16), 8)


def test_a_balanced_batch_has_its_dearest_rows_first(open_data):
    for batch in build(open_data("separated"), 8, balance=True):
        corpus.check_labels(batch["input_ids"], batch["labels"], "separated")
        lengths = [torch.tensor([*corpus.starts_of(row), LENGTH]).diff() for row in batch["input_ids"]]
        assert [own.tolist() for own in lengths] == [row[row > 0].tolist() for row in batch["doc_lens"]]
        assert batch["max_doc_lens"] == [own.max() for own in lengths]
        assert (batch["doc_lens"].square().sum(dim=1).diff() <= 0).all()


def test_the_trainer_refuses_other_data(open_data, other_folder, tmp_path):
    train(1, open_data("window"), tmp_path, steps=1)
    with pytest.raises(StateError, match="the data was 120 examples"):
        train(1, open_data("window", other_folder), tmp_path, steps=2)


def test_tensor_parallel_ranks_read_the_same_rows(open_data, tmp_path):
    seen = train(4, open_data("window"), tmp_path, steps=2, tensor_parallel=2)
    assert (
        steps_of(seen[::2]) == steps_of(seen[1::2]) == corpus.cut(corpus.rows_of(open_data("window"), 16), 8)
    )


def test_the_example_learns_and_resumes(texts, tmp_path):
    def run(count, steps):
        command = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
        command += [
            f"--nproc-per-node={count}",
            ranks.ROOT / "examples/olmo_llama.py",
            texts,
            f"--out={tmp_path}",
        ]
        command += ["--vocab-size=1000", f"--steps={steps}"]
        command += ["--length=32", "--width=32", "--layers=1", "--rows=8", "--learning-rate=0.01"]
        environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return [float(loss) for loss in re.findall(r"CE loss=(\S+)", done.stdout + done.stderr)]

    first, resumed = run(2, 10), run(1, 20)
    assert resumed[-1] < first[-1] < first[0]


def test_the_manuals_snippet(follow_manual, tmp_path):
    module = olmo_job.make_module(max_sequence_length=2048, rank_microbatch_size=2048)
    config = TrainerConfig(save_folder=str(tmp_path / "out"))
    assert follow_manual("olmo", train_module=module, trainer_config=config)["trainer"].steps_per_epoch == 1
