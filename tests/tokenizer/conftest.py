import os
import subprocess
import sys
from pathlib import Path

import pytest

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
sys.path.insert(0, str(Path(__file__).parent))
pytest.register_assert_rewrite("tokenizer_driver")

from tokenizer_driver import ROOT, Driver  # noqa: E402


@pytest.fixture(scope="session")
def driver_binary(tmp_path_factory):
    binary = tmp_path_factory.mktemp("driver") / "driver"
    subprocess.run(["go", "build", "-o", binary, "./tests/tokenizer/driver"], cwd=ROOT, check=True)
    return binary


@pytest.fixture
def ours(driver_binary, tmp_path):
    with subprocess.Popen([driver_binary], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Driver(process, tmp_path)
        process.kill()
