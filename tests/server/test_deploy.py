"""The files in deploy/, as far as they can be checked with no cluster and no Docker engine."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import psutil
import pytest
import yaml
from reference import counting

import tokenfeed
from tokenfeed._binary import binary

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


@pytest.fixture
def container(tmp_path, authority, http):
    """Runs a container's command here, with its folders in tmp_path and its ports on loopback."""
    tls = authority().issue("127.0.0.1")

    def run(program, arguments, env, dataset, probe):
        def local(text):
            text = re.sub(r"(?:^|(?<==))/(data|tls|cache)\b", rf"{tmp_path}/\1", text)
            return text.replace("=:7070", "=127.0.0.1:0").replace("=:9090", "=127.0.0.1:0")

        env = {name: local(value) for name, value in env.items()}
        with subprocess.Popen(
            [program, *map(local, arguments)], env=env, stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                address, url = (server.stdout.readline().split()[-1] for _ in range(2))
                assert http(url.replace("/metrics", probe)).status == 200
                options = {
                    "layout": "pack",
                    "max_length": 4,
                    "token": env["TOKENFEED_TOKEN"],
                    "tls": tls.path,
                }
                assert len(list(tokenfeed.Dataset(dataset, server=address, **options).loader(1))) == 2
            finally:
                server.terminate()
        assert server.returncode == 0

    return run


def test_the_dockerfile_builds_a_server_that_takes_its_arguments(tmp_path, container, from_tokens):
    steps = [
        line.split(" ", 1) for line in (DEPLOY / "Dockerfile").read_text().splitlines() if line[:1].isupper()
    ]
    last = dict(steps)
    go_version = re.search(r"^go (\d+\.\d+)", (ROOT / "go.mod").read_text(), re.MULTILINE)[1]
    assert steps[0] == ["FROM", f"golang:{go_version} AS build"]
    source = tmp_path / "src"
    source.mkdir()
    for line in (DEPLOY / "Dockerfile.dockerignore").read_text().splitlines():
        if line.startswith("!"):
            (shutil.copytree if (ROOT / line[1:]).is_dir() else shutil.copy)(
                ROOT / line[1:], source / line[1:]
            )
    subprocess.run(last["RUN"].replace("/out/", f"{tmp_path}/out/"), shell=True, cwd=source, check=True)
    _, built, installed = last["COPY"].split()
    assert json.loads(last["ENTRYPOINT"]) == [installed]
    from_tokens(counting(4, 4), out=tmp_path / "data")
    env = {"TOKENFEED_TOKEN": "secret", "HOME": str(tmp_path)}
    container(f"{tmp_path}{built}", json.loads(last["CMD"]), env, "data", "/healthz")


def test_the_manifest_is_valid_and_its_container_serves(tmp_path, container, from_tokens):
    service, deployment, budget = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
    for resource in (service, deployment, budget):
        kubernetes_validate.validate(resource, "1.37", strict=True)
    pod = deployment["spec"]["template"]
    selectors = [
        service["spec"]["selector"],
        *(r["spec"]["selector"]["matchLabels"] for r in (deployment, budget)),
    ]
    assert selectors == [pod["metadata"]["labels"]] * 3
    (server,) = pod["spec"]["containers"]
    assert {mount["name"] for mount in server["volumeMounts"]} == {v["name"] for v in pod["spec"]["volumes"]}
    ports, probe = (
        {p["name"]: p["containerPort"] for p in server["ports"]},
        server["readinessProbe"]["httpGet"],
    )
    # A headless service maps no ports.
    assert f"--listen=:{service['spec']['ports'][0]['port']}" in server["args"]
    assert f"--metrics=:{ports[probe['port']]}" in server["args"]
    (tmp_path / "data").mkdir()
    (tmp_path / "cache").mkdir()
    from_tokens(counting(4, 4), out=tmp_path / "data/web")
    env = {variable["name"]: variable.get("value", "secret") for variable in server["env"]}
    container(binary(), server["args"], env, "web", probe["path"])


STAND_INS = {
    "scontrol": 'printf "%s\\n" localhost',
    "srun": 'while [[ $1 == --* ]]; do shift; done; exec "$@"',
}
TRAIN = """
import os, sys, tokenfeed
dataset = tokenfeed.Dataset("data", server=os.environ["TOKENFEED_SERVERS"])
print("rows", sum(len(batch["input_ids"]) for batch in dataset.loader(1)))
sys.exit(3)
"""


@pytest.mark.skipif(not psutil.LINUX, reason="Slurm runs on Linux")
def test_the_slurm_script_serves_its_job_and_leaves_nothing(tmp_path, from_tokens, free_port):
    script = DEPLOY / "train.sbatch"
    subprocess.run([Path(sys.executable).with_name("shellcheck"), script], check=True)
    for name, body in STAND_INS.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{body}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "tokenfeed").symlink_to(binary())
    env = {"SLURM_JOB_ID": "1", "SLURM_JOB_NODELIST": "localhost", "SLURM_CPUS_ON_NODE": "2"}
    env |= {
        "INTERFACE": "127.0.0.1",
        "PORT": str(free_port()),
        "JOB_HOME": str(tmp_path),
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
    }
    command = [script, from_tokens(counting(4, 4)), sys.executable, "-c", TRAIN]
    # This returns only once the server, which shares the pipes, has ended too.
    job = subprocess.run(command, env=os.environ | env, capture_output=True, text=True, check=False)
    assert (job.returncode, job.stdout.splitlines()[-1]) == (3, "rows 2"), job.stderr
    assert "tls=true auth=true" in job.stderr
    assert not list(tmp_path.glob(".tokenfeed-job-*"))
