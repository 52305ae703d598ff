"""TLS, tokens on a network, metrics, logs and draining."""

import datetime
import json
import socket
import ssl
import time
import urllib.error

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from reference import counting

import tokenfeed
from tokenfeed._transport.servers import Servers
from tokenfeed.v1 import tokenfeed_pb2 as pb

# Reserved for documentation. Nothing is ever sent there.
ELSEWHERE = "192.0.2.1:7070"


@pytest.fixture(scope="module")
def path(from_tokens):
    return from_tokens(counting(*[2000] * 30))


def test_tls_trusts_only_the_given_authority_and_name(path, serve, authority, monkeypatch, hosts):
    tls = authority().issue("localhost")
    port = serve(path, *tls.flags, token="secret").address.split(":")[1]
    hosts["localhost"], hosts["other.test"] = ["127.0.0.1"], ["127.0.0.1"]

    def rows(host="localhost", **options):
        dataset = tokenfeed.Dataset(
            "data", server=f"{host}:{port}", token="secret", retry_seconds=0, **options
        )
        return sum(len(batch["input_ids"]) for batch in dataset.loader(7))

    assert rows(tls=tls.path) == 30
    for wrong in (
        {},
        {"tls": True},
        {"tls": authority("other").path},
        {"host": "other.test", "tls": tls.path},
    ):
        with pytest.raises(tokenfeed.ServerError, match="TLS"):
            rows(**wrong)
    for unusable, cause in [(tls.key, "no PEM certificate"), ("absent.pem", "cannot read")]:
        with pytest.raises(tokenfeed.OptionError, match=cause):
            rows(tls=unusable)
    monkeypatch.setenv("TOKENFEED_CA", str(tls.path))
    assert rows() == 30


def test_a_renewed_certificate_needs_no_restart(path, monitored, authority):
    tls = authority().issue("127.0.0.1")
    server = monitored(path, *tls.flags)
    batches = iter(tokenfeed.Dataset("data", server=server.address, tls=tls.path).loader(30, epochs=None))
    next(batches)

    def presented():
        context = ssl.create_default_context(cafile=tls.path)
        context.set_alpn_protocols(["h2"])
        host, port = server.address.split(":")
        with context.wrap_socket(socket.create_connection((host, port)), server_hostname=host) as connection:
            return connection.getpeercert()["serialNumber"]

    first, old_key = presented(), tls.key.read_bytes()
    expiry = datetime.datetime(2999, 1, 1, tzinfo=datetime.UTC)
    new_key = tls.issue("127.0.0.1", not_after=expiry).key.read_bytes()
    tls.key.write_bytes(old_key)
    assert presented() == first
    tls.key.write_bytes(new_key)
    assert presented() != first
    assert server.metric("tokenfeed_certificate_expiry_timestamp_seconds") == expiry.timestamp()
    assert server.metric("tokenfeed_streams") == 1


def test_a_client_reads_a_renewed_authority_once_the_old_one_fails(path, serve, authority):
    old, new = (authority(name).issue("127.0.0.1") for name in ("old", "new"))
    server = serve(path, *old.flags)
    dataset = tokenfeed.Dataset("data", server=server.address, tls=old.path, retry_seconds=1)
    want = dataset[0]["input_ids"].tolist()
    server.kill()
    server.wait()
    serve(path, *new.flags, listen=server.address)
    with pytest.raises(
        tokenfeed.ServerError, match=f"must name 127.0.0.1, and be signed by one in {old.path}"
    ):
        dataset[0]
    old.path.write_bytes(new.path.read_bytes())
    assert dataset[0]["input_ids"].tolist() == want


def test_bad_flags_are_explained(path, cli, authority, tmp_path):
    a, b = authority("a").issue("x"), authority("b").issue("x")
    for flags, cause in [
        (["--tls-cert", a.chain, "--tls-key", b.key], "does not match"),
        (["--tls-cert", a.chain], "tls-key"),
        (["--tls-cert=", "--tls-key="], "it is empty"),
        ([*a.flags, "--listen", "unix:socket"], "TLS is for ports"),
        (["--log-format", "xml"], "text or json"),
        (["--metrics", "9090"], "--metrics"),
    ]:
        assert cause in cli("serve", path, *flags, ok=False, timeout=30, cwd=tmp_path).stderr


@pytest.mark.parametrize("address", [":0", "0.0.0.0:0", "[::]:0", ELSEWHERE])
def test_a_server_takes_no_token_in_clear_from_a_network(path, cli, address):
    refusal = cli("serve", path, "--listen", address, ok=False, timeout=30, env={"TOKENFEED_TOKEN": "secret"})
    assert "--no-tls" in refusal.stderr


def test_the_user_may_allow_a_token_in_clear(path, cli):
    # This host does not have the address, so getting as far as binding it shows that it was allowed.
    flags = ["--listen", ELSEWHERE, "--no-tls"]
    assert (
        "bind" in cli("serve", path, *flags, ok=False, timeout=30, env={"TOKENFEED_TOKEN": "secret"}).stderr
    )
    for token, tls in [("secret", False), ("", None)]:
        (endpoint,) = Servers.parse(ELSEWHERE, token, tls).endpoints(True)
        assert (endpoint.token, endpoint.tls_name) == (token, "")


def test_a_client_sends_no_token_in_clear_over_a_network(monkeypatch, hosts):
    monkeypatch.setattr(
        "tokenfeed._transport.source._connect", lambda endpoint: pytest.fail(f"called {endpoint}")
    )
    monkeypatch.setenv("TOKENFEED_TOKEN", "secret")
    hosts["mixed.test"] = ["127.0.0.1", "192.0.2.1"]
    for server in (ELSEWHERE, "[2001:db8::1]:7070", "mixed.test:7070", ["127.0.0.1:1", ELSEWHERE]):
        with pytest.raises(tokenfeed.OptionError, match="in clear"):
            tokenfeed.Dataset("data", server=server)


def test_metrics_count_what_was_served(path, monitored):
    server = monitored(path, token="secret")
    dataset = tokenfeed.Dataset("data", server=server.address, token="secret", transport="socket")
    assert len(list(dataset.loader(7))) == 5
    dataset.__getitems__([0, 1])
    for name, token in [("data", "wrong"), ("absent", "secret")]:
        with pytest.raises(tokenfeed.Error):
            tokenfeed.Dataset(name, server=server.address, token=token)
    assert server.metric("tokenfeed_batches_total", dataset="data") == 6
    assert server.metric("tokenfeed_rows_total", dataset="data") == 32
    assert server.metric("tokenfeed_payload_bytes_total", transport="socket") >= 32 * 4000
    assert server.metric("tokenfeed_calls_total", method="Fetch", code="OK") == 1
    assert server.metric("tokenfeed_calls_total", code="NotFound") == 1
    assert server.metric("tokenfeed_refused_tokens_total") == 1
    assert server.metric("tokenfeed_collate_seconds_count") > 1
    assert server.metric("go_goroutines") > 0


@pytest.mark.parametrize("form", ["text", "json"])
def test_logs_hold_no_secret_and_users_text_stays_text(path, serve, capfd, form):
    name = "we\x1b[2J\x9b\u202eb\nlevel:ERROR"
    server = serve(f"{name}={path}", "--log-format", form, "--drain=0", token="s3cret")
    list(tokenfeed.Dataset(name, server=server.address, token="s3cret").loader(7))
    with pytest.raises(tokenfeed.ServerError):
        tokenfeed.Dataset("data", server=server.address, token="s3cret too")
    with grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel:
        for asked in (name + "?", "https://store.test/web?signature=s3cret"):
            request = pb.DescribeRequest(selection=pb.Selection(dataset=asked)).SerializeToString()
            with pytest.raises(grpc.RpcError):
                channel.unary_unary("/tokenfeed.v1.LoaderService/Describe")(
                    request, metadata=[("authorization", "Bearer s3cret")]
                )
    server.terminate()
    server.wait()
    lines = capfd.readouterr().err.splitlines()
    events = ["serving", "listening", "stream started", "stream ended", "token refused"]
    events += ["call failed", "call failed", "draining", "stopped"]
    assert len(lines) == len(events)
    assert all(line.isprintable() and "s3cret" not in line for line in lines)
    if form == "json":
        assert sorted(json.loads(line)["msg"] for line in lines) == sorted(events)


def test_a_draining_server_fails_its_health_checks_but_serves(path, monitored, http):
    server = monitored(path, "--drain=1h")
    health_url = server.url.replace("/metrics", "/healthz")
    assert http(health_url).status == 200
    with grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel:
        states = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest())
        assert next(states).status == health_pb2.HealthCheckResponse.SERVING
        server.terminate()
        assert next(states).status == health_pb2.HealthCheckResponse.NOT_SERVING
    with pytest.raises(urllib.error.HTTPError, match="503"):
        http(health_url)
    assert len(list(tokenfeed.Dataset("data", server=server.address).loader(7))) == 5
    # A second signal ends it at once.
    while server.poll() is None:
        server.terminate()
        time.sleep(0.05)


def test_neither_a_paused_nor_a_silent_client_holds_up_a_stop(path, serve):
    server = serve(path, "--drain=0")
    batches = iter(
        tokenfeed.Dataset("data", server=server.address, transport="socket").loader(30, epochs=None)
    )
    next(batches)
    with socket.create_connection(server.address.split(":")):
        server.terminate()
        # The silent one would be dropped after 20 seconds.
        assert server.wait(15) == 0
