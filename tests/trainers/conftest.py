import gc

import pytest
from trainers import tiny

import tokenfeed


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    tiny.build_all(folder)
    return folder


@pytest.fixture
def classes(data):
    return tokenfeed.Dataset(data / "classes")


@pytest.fixture
def documents(data):
    return tokenfeed.Dataset(data / "documents")


@pytest.fixture(autouse=True)
def quick_collections():
    """Each train() collects garbage, which is slow while that has to walk every imported module."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture(autouse=True)
def fresh_accelerate():
    """Accelerate keeps its settings in globals."""
    yield
    from accelerate.state import AcceleratorState, GradientState

    AcceleratorState._reset_state(reset_partial_state=True)
    GradientState._reset_state()
