"""A lost server is reached again at the same position. If it stays lost, the loop gets an error."""

import itertools
import multiprocessing
import signal

import psutil
import pytest
from reference import counting

import tokenfeed

WINDOWS = {"layout": "window", "max_length": 500, "keys": ["input_ids"]}
# Far more than the buffers between server and loop can hold.
STEPS = 1500


@pytest.fixture(scope="module")
def path(from_tokens):
    return from_tokens(counting(*[2000] * 30))


def sums(dataset):
    loader = dataset.loader(32, shuffle=True, epochs=None)
    return (int(batch["input_ids"].sum()) for batch in itertools.islice(loader, STEPS))


@pytest.fixture(scope="module")
def want(path):
    return list(sums(tokenfeed.Dataset(path, **WINDOWS)))


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_a_restarted_server_continues_the_stream(path, serve, want, stop):
    server = serve(path)
    dataset = tokenfeed.Dataset("data", server=server.address, **WINDOWS)
    stream = sums(dataset)
    got = list(itertools.islice(stream, 10))
    server.send_signal(stop)
    server.wait()
    serve(path, listen=server.address)
    assert [*got, *stream] == want
    assert dataset[0]["input_ids"][0] == 1


def test_a_killed_private_server_is_replaced(path, want):
    stream = sums(tokenfeed.Dataset(path, **WINDOWS))
    got = [next(stream)]
    (server,) = (child for child in psutil.Process().children() if "--private" in child.cmdline())
    server.kill()
    assert [*got, *stream] == want


def test_a_restarted_server_with_other_data_is_refused(path, serve, from_tokens):
    server = serve(path)
    stream = sums(tokenfeed.Dataset("data", server=server.address, **WINDOWS))
    next(stream)
    server.kill()
    server.wait()
    serve(from_tokens(counting(*[2000] * 30, first=2)), listen=server.address)
    with pytest.raises(tokenfeed.DataError, match="other data"):
        list(stream)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGSTOP])
def test_a_server_that_stays_lost_is_an_error_and_the_state_is_exact(path, serve, stop):
    server = serve(path)
    loader = tokenfeed.Dataset("data", server=server.address, retry_seconds=0.5, **WINDOWS).loader(
        7, epochs=None
    )
    steps = []

    def train():
        for _ in loader:
            server.send_signal(stop)
            steps.append(1)

    with pytest.raises(tokenfeed.ServerError, match=server.address):
        train()
    state = loader.state_dict()
    assert state["epoch"] * 120 + state["position"] == 7 * len(steps)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_streams_and_reconnects(path, serve, want):
    server = serve(path, token="secret")
    dataset = tokenfeed.Dataset("data", server=server.address, token="secret", **WINDOWS)
    mine = sums(dataset)
    first = next(mine)
    context = multiprocessing.get_context("fork")
    parent, child = context.Pipe()

    def work():
        stream = sums(dataset)
        child.send(next(stream))
        child.recv()
        child.send((list(stream), tokenfeed.Dataset(path)[0]["input_ids"][:2].tolist()))

    process = context.Process(target=work, daemon=True)
    process.start()
    assert parent.poll(60)
    assert parent.recv() == first
    server.kill()
    server.wait()
    serve(path, listen=server.address, token="secret")
    parent.send("go on")
    assert parent.poll(60)
    assert parent.recv() == (want[1:], [1, 2])
    assert list(mine) == want[1:]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forking_in_mid_stream_runs_none_of_grpcios_handlers(path, capfd):
    dataset = tokenfeed.Dataset(path, **WINDOWS)
    for _ in range(20):
        stream = sums(dataset)
        next(stream)
        child = multiprocessing.get_context("fork").Process(target=dataset.__getitem__, args=[0], daemon=True)
        child.start()
        child.join(60)
        assert child.exitcode == 0
    assert capfd.readouterr().err == ""
