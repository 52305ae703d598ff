import pytest
from trainers import tiny
from trainers.tiny import ROWS


@pytest.fixture(scope="module")
def ranks(data, tmp_path_factory):
    return tiny.launch(4, "ranks_torch.py", data, tmp_path_factory.mktemp("ranks"))


@pytest.fixture
def two_epochs(classes):
    order = tiny.order(classes, 2)
    return order[:32] + order[ROWS:][:32]


def test_the_launchers_variables_give_the_rank(ranks):
    assert [rank["before the group"] for rank in ranks] == [[number, 4] for number in range(4)]


def test_lightning_shards_once_and_resumes(ranks, two_epochs):
    assert tiny.interleave([rank["ddp"] for rank in ranks], 4) == two_epochs
    assert tiny.interleave([rank["ddp resumed"] for rank in ranks], 4) == two_epochs[48:]


def test_lightnings_mesh_is_found(ranks, two_epochs):
    seen = [rank["model parallel"] for rank in ranks]
    assert tiny.interleave(seen[::2], 4) == tiny.interleave(seen[1::2], 4) == two_epochs


def test_accelerates_mesh_is_found(ranks):
    assert [rank["accelerate"] for rank in ranks] == [[0, 2], [0, 2], [1, 2], [1, 2]]


@pytest.mark.parametrize(
    ("name", "shares"),
    [
        ("dp tp", [0, 0, 1, 1]),
        ("cp dp", [0, 1, 0, 1]),
        ("hybrid", [0, 1, 2, 3]),
        ("peers", [0, 0, 0, 0]),
        ("part", [0, 0, 1, 1]),
        ("reordered", [0, 1, 0, 1]),
    ],
)
def test_a_mesh_folds_to_its_data_dimensions(ranks, name, shares):
    assert [rank["meshes"][name] for rank in ranks] == [[share, max(shares) + 1] for share in shares]


def test_an_unclear_mesh_is_refused(ranks):
    meshes = ranks[0]["meshes"]
    assert "do not say which ranks" in meshes["unnamed"]
    assert "do not say which ranks" in meshes["unknown"]
    assert "pass the whole mesh" in meshes["no data"]


@pytest.mark.parametrize("name", ["ddp", "fsdp"])
def test_ranks_learn_what_one_process_does(ranks, name):
    assert ranks[0]["learned"][name] == pytest.approx(ranks[0]["learned"]["alone"], abs=1e-5)
