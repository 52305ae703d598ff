import numpy as np
import pytest
from trainers import tiny
from trainers.tiny import ROWS, arguments, bert, llama
from transformers import Trainer

import tokenfeed

RANKS = 3
FILLING = 48 - ROWS
MANY_LABELS = np.random.default_rng(0).integers(3, size=408).tolist()


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("ranks")


@pytest.fixture(scope="module")
def ranks(data, out):
    rows = [{"text": tiny.text(0), "label": "xyz"[label]} for label in MANY_LABELS]
    tokenfeed.build(rows, out=out / "many", like=data / "classes", quiet=True)
    return tiny.launch(RANKS, "ranks_hugging_face.py", data, out)


def together(ranks, part, name):
    return tiny.interleave([rank[part][name] for rank in ranks], 4)


@pytest.mark.parametrize("name", ["wrap", "split"])
def test_ranks_share_out_one_order(ranks, classes, name):
    order = tiny.order(classes, 2)
    first, second = order[:ROWS], order[ROWS:]
    assert together(ranks, "train", name) == first + first[:FILLING] + second + second[:FILLING]


def test_an_evaluation_before_training_changes_no_weight(ranks):
    assert all(rank["train"]["same_after_scoring"] for rank in ranks)


def test_stock_trainer_shards_once(ranks):
    assert sorted(together(ranks, "train", "stock")[:ROWS]) == list(range(ROWS))


def test_tensor_parallel_peers_read_the_same_rows(ranks, classes):
    assert [rank["train"]["paired"] for rank in ranks] == [tiny.order(classes, 1)] * RANKS


def test_a_resumed_run_ends_on_the_same_weights(ranks):
    assert all(rank["train"]["same_weights"] for rank in ranks)


@pytest.mark.usefixtures("ranks")
def test_one_process_continues_the_run(classes, out, tmp_path):
    def resume(**changes):
        args = arguments(tmp_path, num_train_epochs=2, **changes)
        return tiny.train(
            tokenfeed.wrap(Trainer)(bert(), args, train_dataset=classes), out / "whole/checkpoint-5"
        )

    with pytest.raises(tokenfeed.StateError, match="set gradient_accumulation_steps=3"):
        resume()
    assert resume(gradient_accumulation_steps=3) == tiny.order(classes, 2)[ROWS + 12 :]


@pytest.mark.parametrize("count", [1, 5, 24, 37])
def test_predictions_are_those_of_one_process(ranks, classes, tmp_path, count):
    alone = Trainer(bert(), arguments(tmp_path)).predict(classes[:count])
    for rank in ranks:
        for name in ("wrap", "stock", "paired"):
            np.testing.assert_allclose(rank["evaluate"][f"{name} {count}"][0], alone.predictions, atol=1e-5)
        assert rank["evaluate"][f"wrap {count}"][1] == pytest.approx(alone.metrics["test_loss"], rel=1e-5)


@pytest.mark.parametrize("name", ["wrap", "stock", "paired"])
def test_compute_metrics_gets_each_row_once_in_order(ranks, name):
    assert [rank["evaluate"][f"{name} labels"] for rank in ranks] == [MANY_LABELS] * RANKS


def test_filling_is_no_part_of_a_language_models_loss(ranks, documents, tmp_path):
    alone = Trainer(llama(), arguments(tmp_path)).predict(documents[:10])
    assert ranks[0]["evaluate"]["documents"] == [
        list(range(10)),
        pytest.approx(alone.metrics["test_loss"], rel=1e-5),
    ]


@pytest.mark.filterwarnings("ignore:`return_outputs")
def test_every_kind_of_loss_and_metric_is_that_of_one_process(ranks, data, tmp_path):
    results = tiny.evaluate_objectives(data, tmp_path)
    assert "eval_rewards/margins" in results[-1][0]
    alone = [[pytest.approx(scores, rel=1e-5, abs=1e-6), rows] for scores, rows in results]
    assert [rank["objectives"] for rank in ranks] == [alone] * RANKS


def test_a_step_over_ranks_and_batches_is_that_of_one_batch(ranks, data, tmp_path):
    for name, whole in tiny.step_on_objectives(data, tmp_path, 36, 1).items():
        for step in "step", "balanced step":
            np.testing.assert_allclose(ranks[0][step][name], whole, atol=1e-5, err_msg=f"{step}: {name}")


def test_every_rank_tries_a_replicated_or_sharded_model_on_packed_rows(ranks):
    for rank in ranks:
        assert rank["pack"][::2] == ["trained"] * 2
        assert all("see each other" in refusal for refusal in rank["pack"][1::2])


def test_ranks_share_out_a_token_budgets_batches(ranks, classes):
    assert {number for rank in ranks for number in rank["budget"][0]} == set(range(ROWS))
    for number, rank in enumerate(ranks):
        options = {"shuffle": True, "seed": 42, "epochs": 2, "rank": number, "world_size": RANKS}
        first, *rest = map(tiny.numbers, classes.loader(max_tokens=32, **options))
        later = [number for batch in rest for number in batch]
        assert rank["budget"] == [first + later, later]


def test_accelerate(ranks):
    assert together(ranks, "accelerate", "split") == [*range(ROWS), *range(FILLING)]
    for rank in ranks:
        assert rank["accelerate"]["gathered"] == list(range(ROWS))
        assert "multiply its steps by accelerator.num_processes" in rank["accelerate"]["warning"]
        assert "even_batches=False cannot be honoured" in rank["accelerate"]["refusal"]
