"""The cache that Go writes is the one that huggingface_hub reads."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from huggingface_hub import constants, scan_cache_dir, try_to_load_from_cache
from tokenizer_sources import published


@pytest.mark.skipif(constants.HF_HUB_OFFLINE, reason="HF_HUB_OFFLINE is set")
def test_python_reads_our_download(driver_binary, tmp_path):
    name = "google-bert/bert-base-uncased"
    theirs = published(name)
    reply = subprocess.run(
        [driver_binary],
        input=json.dumps({"load": name}).encode(),
        env=os.environ | {"HF_HUB_CACHE": str(tmp_path)},
        capture_output=True,
        check=True,
    )
    assert "error" not in json.loads(reply.stdout)
    ours = Path(try_to_load_from_cache(name, "tokenizer.json", cache_dir=tmp_path))
    assert ours.read_bytes() == theirs.read_bytes()
    assert ours.resolve().name == theirs.resolve().name
    assert not scan_cache_dir(tmp_path).warnings
