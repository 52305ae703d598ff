import os
import subprocess
from pathlib import Path

import pytest
from object_store import bucket, proxy, s3  # noqa: F401


@pytest.fixture(scope="session")
def go_test(tmp_path_factory):
    """Runs one test of remote/store on the folder at an address."""
    program = tmp_path_factory.mktemp("go") / "store.test"
    subprocess.run(
        ["go", "test", "-c", "-o", program, "./remote/store"], cwd=Path(__file__).parents[2], check=True
    )

    def run(name, url, **variables):
        env = os.environ | variables | {"TOKENFEED_TEST_STORE": url}
        done = subprocess.run(
            [program, "-test.v", f"-test.run=^{name}$"], env=env, capture_output=True, text=True
        )
        assert f"--- PASS: {name} " in done.stdout, done.stdout + done.stderr

    return run
