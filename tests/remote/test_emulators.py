"""Runs the Go contract of remote/store against fake-gcs-server and Azurite, where they are installed."""

import base64
import contextlib
import hashlib
import hmac
import socket
import subprocess
import time
import urllib.request
from email.utils import formatdate
from pathlib import Path

import pytest
from seaweedfs import free_ports

EMULATORS = Path(__file__).parents[2] / ".tools/emulators"


@contextlib.contextmanager
def emulating(port, program, *arguments, **options):
    if not (EMULATORS / program).exists():
        pytest.skip(f"{program} is not installed; tests/install-emulators installs it")
    with subprocess.Popen([EMULATORS / program, *arguments], stdout=subprocess.DEVNULL, **options) as process:
        try:
            while not listening(port):
                assert process.poll() is None
                time.sleep(0.1)
            yield
        finally:
            process.kill()


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def send(method, url, headers, data=b""):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    direct.open(urllib.request.Request(url, data or None, headers, method=method)).close()


def test_google(go_test):
    [port] = free_ports(1)
    host = f"127.0.0.1:{port}"
    arguments = ["-scheme=http", "-host=127.0.0.1", f"-port={port}", f"-public-host={host}"]
    with emulating(port, "fake-gcs-server", *arguments, "-backend=memory", "-log-level=error"):
        send(
            "POST", f"http://{host}/storage/v1/b", {"Content-Type": "application/json"}, b'{"name": "bucket"}'
        )
        go_test("TestRealBucket", "gs://bucket/data", STORAGE_EMULATOR_HOST=host)


def test_azure(go_test, tmp_path, monkeypatch):
    [port] = free_ports(1)
    key = b"not-a-real-secret"
    monkeypatch.setenv("AZURITE_ACCOUNTS", f"account:{base64.b64encode(key).decode()}")
    endpoint = f"http://127.0.0.1:{port}/account"
    arguments = ["--blobHost=127.0.0.1", f"--blobPort={port}", "--disableTelemetry", "--skipApiVersionCheck"]

    def connection(key):
        text = f"AccountName=account;AccountKey={base64.b64encode(key).decode()};BlobEndpoint={endpoint}"
        return {"AZURE_STORAGE_CONNECTION_STRING": text}

    with emulating(port, "node_modules/.bin/azurite-blob", *arguments, "--inMemoryPersistence", cwd=tmp_path):
        headers = {"x-ms-date": formatdate(usegmt=True), "x-ms-version": "2021-08-06"}
        signed = "PUT" + "\n" * 12 + "".join(f"{name}:{value}\n" for name, value in headers.items())
        signed += "/account/account/container\nrestype:container"
        signature = base64.b64encode(hmac.digest(key, signed.encode(), hashlib.sha256)).decode()
        headers["Authorization"] = f"SharedKey account:{signature}"
        send("PUT", f"{endpoint}/container?restype=container", headers)
        go_test("TestRealBucket", "az://container/data", **connection(key))
        go_test("TestRealDenial", "az://container/data", **connection(b"wrong-secret"))
