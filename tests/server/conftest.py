import contextlib
import socket
import urllib.request

import pytest
import trustme
from prometheus_client.parser import text_string_to_metric_families


class Authority:
    """A private CA, and the files of the latest certificate that it has issued."""

    def __init__(self, folder):
        folder.mkdir()
        self._ca = trustme.CA()
        self.path, self.chain, self.key = folder / "ca.crt", folder / "tls.crt", folder / "tls.key"
        self._ca.cert_pem.write_to_path(self.path)
        self.flags = ["--tls-cert", self.chain, "--tls-key", self.key]

    def issue(self, *names, **options):
        certificate = self._ca.issue_cert(*names, **options)
        certificate.cert_chain_pems[0].write_to_path(self.chain)
        certificate.private_key_pem.write_to_path(self.key)
        return self


@pytest.fixture
def authority(tmp_path):
    return lambda name="tls": Authority(tmp_path / name)


@pytest.fixture
def hosts(monkeypatch):
    """Stands in for a name server: names put here have these addresses."""
    table, real = {}, socket.getaddrinfo

    def look_up(host, *args, **options):
        if host in table and not table[host]:
            raise socket.gaierror(socket.EAI_NONAME, "no such name")
        return [info for ip in table.get(host, [host]) for info in real(ip, *args, **options)]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return table


@pytest.fixture
def free_port():
    def find():
        with contextlib.closing(socket.create_server(("127.0.0.1", 0))) as listener:
            return listener.getsockname()[1]

    return find


@pytest.fixture
def http():
    return urllib.request.build_opener(urllib.request.ProxyHandler({})).open


@pytest.fixture
def monitored(serve, http):
    """Starts a server with metrics. Its .metric(name, **labels) adds up the samples that match."""

    def start(*args, **options):
        server = serve(*args, "--metrics", "127.0.0.1:0", **options)
        server.url = server.stdout.readline().split()[-1]

        def metric(name, **labels):
            with http(server.url) as page:
                families = text_string_to_metric_families(page.read().decode())
            samples = (sample for family in families for sample in family.samples)
            return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

        server.metric = metric
        return server

    return start
