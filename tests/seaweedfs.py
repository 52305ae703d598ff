"""A SeaweedFS S3 server on loopback, for the tests and the benchmarks."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.parse
import urllib.request
from collections.abc import Iterator
from pathlib import Path

WEED = Path(__file__).resolve().parents[1] / ".tools/seaweedfs/bin/weed"
INSTALL = Path(__file__).with_name("install-seaweedfs")
KEY_ID, SECRET = "testing", "not-a-real-secret"
# Anyone may read the second.
BUCKET, PUBLIC_BUCKET = "private", "public"

_IDENTITIES = [
    {"name": "owner", "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}], "actions": ["Admin"]},
    {"name": "anonymous", "actions": [f"Read:{PUBLIC_BUCKET}", f"List:{PUBLIC_BUCKET}"]},
]
_SERVICES = ["master", "volume", "filer", "s3"]
_open = urllib.request.build_opener(urllib.request.ProxyHandler({})).open


def environment(endpoint: str) -> dict[str, str]:
    """Variables that send a client to that endpoint alone, and hide the user's own credentials."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "S3_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_SESSION_TOKEN": "",
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]


class Server:
    """Its methods take s3:// addresses and go through the filer, which needs no signature."""

    def __init__(self, ports: dict[str, int], certificate: Path | None) -> None:
        self.port = ports["s3.port"]
        self.endpoint = f"http://127.0.0.1:{self.port}"
        self.variables = environment(self.endpoint)
        if certificate:
            trust = dict.fromkeys(["AWS_CA_BUNDLE", "SSL_CERT_FILE"], str(certificate))
            self.variables = environment(f"https://127.0.0.1:{ports['s3.port.https']}") | trust
        self._filer = f"http://127.0.0.1:{ports['filer.port']}/buckets/"
        self._metrics = f"http://127.0.0.1:{ports['metricsPort']}/metrics"

    def write(self, url: str, data: bytes) -> None:
        self._request("PUT", url, data=data)

    def read(self, url: str) -> bytes:
        return self._request("GET", url)

    def delete(self, url: str) -> None:
        self._request("DELETE", url, "?recursive=true")

    def names(self, url: str) -> list[str]:
        """The files at any depth in a folder."""
        found = []
        for entry in json.loads(self._request("GET", f"{url}/", "?limit=100000"))["Entries"] or []:
            name, is_folder = Path(entry["FullPath"]).name, entry["Mode"] >> 31
            found += [f"{name}/{inner}" for inner in self.names(f"{url}/{name}")] if is_folder else [name]
        return sorted(found)

    def upload(self, folder: Path, url: str) -> str:
        for file in sorted(folder.rglob("*")):
            if file.is_file():
                self.write(f"{url}/{file.relative_to(folder)}", file.read_bytes())
        return url

    def download(self, url: str, folder: Path) -> Path:
        for name in self.names(url):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(self.read(f"{url}/{name}"))
        return folder

    def bytes_sent(self) -> int:
        """Of objects, to S3 clients, since the start."""
        with _open(self._metrics, timeout=60) as reply:
            counts = re.findall(
                rb"^SeaweedFS_s3_bucket_traffic_sent_bytes_total\S* (\S+)", reply.read(), re.M
            )
        return round(sum(map(float, counts)))

    def _request(self, method: str, url: str, query: str = "", data: bytes | None = None) -> bytes:
        address = self._filer + urllib.parse.quote(url.removeprefix("s3://")) + query
        headers = {"Accept": "application/json", "Content-Type": "application/octet-stream"}
        with _open(urllib.request.Request(address, data, headers, method=method), timeout=120) as reply:
            return bytes(reply.read())


@contextlib.contextmanager
def running(parent: Path | None = None, tls: bool = False) -> Iterator[Server]:
    """Keeps its data in a temporary folder, within `parent` if given. A new server idles for 15 s."""
    names = ["metricsPort", *(f"{service}.port{kind}" for service in _SERVICES for kind in ("", ".grpc"))]
    names += ["s3.port.https"] if tls else []
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    folder = Path(tempfile.mkdtemp(prefix="seaweedfs-", dir=parent))
    (folder / "s3.json").write_text(json.dumps({"identities": _IDENTITIES}))
    certificate = _certify(folder) if tls else None
    command = [
        *(str(WEED), "-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
        *("-master.telemetry=false", "-master.peers=none"),
        *("-volume.max=64", "-volume.minFreeSpace=0", "-filer.localSocket=filer.sock"),
        *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock"),
        *(f"-{name}={port}" for name, port in ports.items()),
        *(["-s3.key.file=key.pem", "-s3.cert.file=certificate.pem"] if tls else []),
    ]
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(command, cwd=folder, env={"HOME": str(folder)}, stdout=log, stderr=log) as process,
    ):
        try:
            server, deadline = Server(ports, certificate), time.monotonic() + 120
            while not _ready(server):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"SeaweedFS did not start:\n{(folder / 'log').read_text()[-4000:]}")
                time.sleep(0.1)
            yield server
        finally:
            process.kill()
            process.wait()
            shutil.rmtree(folder)
            for service in _SERVICES:
                Path(f"/tmp/seaweedfs-{service}-grpc-{ports[f'{service}.port.grpc']}.sock").unlink(
                    missing_ok=True
                )


def _certify(folder: Path) -> Path:
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=127.0.0.1"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        " -keyout key.pem -out certificate.pem"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "certificate.pem"


def _ready(server: Server) -> bool:
    try:
        socket.create_connection(("127.0.0.1", server.port)).close()
        for bucket in BUCKET, PUBLIC_BUCKET:
            server.write(f"s3://{bucket}/ready", bytes(1 << 16))
        _open(f"{server.endpoint}/{PUBLIC_BUCKET}/ready", timeout=60).close()
    except OSError:
        return False
    return True
