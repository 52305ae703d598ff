"""Who can call a server, and what they can make it hold."""

import itertools
import os
import signal
import stat
import threading
from pathlib import Path

import grpc
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from reference import counting

import tokenfeed
from tokenfeed.v1 import tokenfeed_pb2 as pb

SERVICE = "/tokenfeed.v1.LoaderService/"


@pytest.fixture(scope="module")
def path(from_tokens):
    return from_tokens(counting(*[2000] * 30))


def connect(server):
    return grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)])


def test_tcp_needs_a_token_even_on_loopback(path, cli):
    assert "--no-auth" in cli("serve", path, "--listen", "127.0.0.1:0", ok=False, timeout=30).stderr


def test_only_health_is_exempt_from_the_token(path, serve, monkeypatch):
    server = serve(path, token="secret")
    for token in (None, "secre", "secrets"):
        with pytest.raises(tokenfeed.ServerError, match="TOKENFEED_TOKEN"):
            tokenfeed.Dataset("data", server=server.address, token=token)
    with connect(server) as channel:
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert health.status == health_pb2.HealthCheckResponse.SERVING
        for refused in (
            lambda: ProtoReflectionDescriptorDatabase(channel).get_services(),
            lambda: channel.unary_unary(SERVICE + "Fetch")(b""),
            lambda: next(channel.unary_stream(SERVICE + "Stream")(b"")),
        ):
            with pytest.raises(grpc.RpcError) as error:
                refused()
            assert error.value.code() == grpc.StatusCode.UNAUTHENTICATED
    monkeypatch.setenv("TOKENFEED_TOKEN", "secret")
    assert len(tokenfeed.Dataset("data", server=server.address)) == 30


def test_the_default_socket_is_private_and_goes_with_the_server(path, serve, cli, tmp_path):
    server = serve(f"web={path}", listen=None, env={"TMPDIR": str(tmp_path.parent)})
    socket = server.address.removeprefix("unix:")
    assert stat.S_IMODE(os.stat(socket).st_mode) == 0o600
    assert stat.S_IMODE(os.stat(os.path.dirname(socket)).st_mode) == 0o700
    assert "another server" in cli("serve", path, "--listen", server.address, ok=False, timeout=30).stderr
    batches = iter(tokenfeed.Dataset("web", server=server.address, retry_seconds=0).loader(30, epochs=None))
    next(batches)
    server.send_signal(signal.SIGTERM)
    assert server.wait(30) == 0
    assert not os.path.exists(socket)


def test_clients_name_datasets_and_never_paths(path, serve):
    server = serve(path)
    for name in (str(path), "../data", "data/"):
        with pytest.raises(tokenfeed.DataError, match="no dataset named"):
            tokenfeed.Dataset(name, server=server.address)


def test_any_protobuf_client_reads_the_same_contract(path, serve):
    with connect(serve(path)) as channel:
        served = ProtoReflectionDescriptorDatabase(channel).FindFileByName(pb.DESCRIPTOR.name)
        assert {m.name: [(f.name, f.number, f.type) for f in m.field] for m in served.message_type} == {
            name: [(f.name, f.number, f.type) for f in message.fields]
            for name, message in pb.DESCRIPTOR.message_types_by_name.items()
        }
        request = pb.FetchRequest(selection=pb.Selection(dataset="data"), rows=[1])
        reply = pb.FetchResponse.FromString(
            channel.unary_unary(SERVICE + "Fetch")(request.SerializeToString())
        )
        assert reply.payload[reply.batches[0].tensors[0].offset :][:2] == (2001).to_bytes(2, "little")
        for oversized in (bytes(33 << 20), pb.FetchRequest(selection=request.selection, rows=[0] * 70_000)):
            with pytest.raises(grpc.RpcError, match=r"larger than max|must be from 1 to"):
                channel.unary_unary(SERVICE + "Fetch")(
                    oversized if isinstance(oversized, bytes) else oversized.SerializeToString()
                )


def test_streams_are_bounded(path, serve):
    server = serve(path, "--max-streams", 2)
    loader = tokenfeed.Dataset("data", server=server.address, retry_seconds=0.5).loader(30, epochs=None)
    streams = [iter(loader) for _ in range(3)]
    next(streams[0]), next(streams[1])
    with pytest.raises(tokenfeed.ServerError, match="--max-streams"):
        next(streams[2])
    streams[0].close()
    assert len(tokenfeed.Dataset("data", server=server.address)) == 30


def private_megabytes(process):
    return int(Path(f"/proc/{process.pid}/status").read_text().split("RssAnon:")[1].split()[0]) / 1024


@pytest.mark.skipif(not psutil.LINUX, reason="reads /proc")
def test_paused_clients_share_one_budget_and_give_it_back(path, serve):
    server = serve(path, "--buffer-mb", 16)
    options = '{"layout": "window", "max_length": 1000}'
    request = pb.StreamRequest(
        selection=pb.Selection(dataset="data", options_json=options),
        schedule_json='{"batch_size": 8, "epochs": null}',
    )
    dataset = tokenfeed.Dataset("data", server=server.address, layout="window", max_length=1000)
    for _ in range(4):
        options = [("grpc.enable_http_proxy", 0), ("grpc.http2.bdp_probe", 0)]
        with grpc.insecure_channel(server.address, options) as channel:
            calls = [
                channel.unary_stream(SERVICE + "Stream")(request.SerializeToString()) for _ in range(150)
            ]
            assert all(next(call) for call in calls)
            assert sum(1 for _ in dataset.loader(1, epochs=20)) == 1200
            assert private_megabytes(server) < 100
    # This batch needs nearly the whole budget.
    assert len(dataset.__getitems__([0] * 8000)) == 8000
    with pytest.raises(tokenfeed.OptionError, match="--buffer-mb"):
        dataset.__getitems__([0] * 9000)


def test_a_dropped_iterator_ends_its_thread(path):
    def threads():
        return {thread for thread in threading.enumerate() if thread.name == "tokenfeed-prefetch"}

    before = threads()
    batches = iter(tokenfeed.Dataset(path).loader(30, epochs=None))
    next(batches)
    (thread,) = threads() - before
    del batches
    thread.join(30)
    assert not thread.is_alive()


def test_cancelled_streams_give_their_buffers_back(path, serve):
    address = serve(path, "--buffer-mb", 16).address
    dataset = tokenfeed.Dataset("data", server=address, layout="window", max_length=1000, retry_seconds=0)
    loader = dataset.loader(64, epochs=None)
    for _ in range(1000):
        loader.set_epoch(loader.epoch)
        assert len(list(itertools.islice(loader, 3))) == 3
    assert len(dataset.__getitems__([0] * 8000)) == 8000
    with pytest.raises(tokenfeed.OptionError, match="too large"):
        dataset.where("x" * (33 << 20))
