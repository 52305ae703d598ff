"""Tokenizer files, fetched into the standard cache before anything is timed."""

import functools
import os
import subprocess
import sys
from pathlib import Path

BERT = "google-bert/bert-base-uncased"
GPT2 = "openai-community/gpt2"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
T5 = "google-t5/t5-small"


@functools.cache
def tokenizer_file(model: str) -> Path:
    from huggingface_hub import try_to_load_from_cache

    if not isinstance(try_to_load_from_cache(model, "tokenizer.json"), str):
        # Every other process runs offline, so that no peer reports to the hub or waits for it.
        download = "import sys, transformers; transformers.AutoTokenizer.from_pretrained(sys.argv[1])"
        subprocess.run(
            [sys.executable, "-c", download, model], env=os.environ | {"HF_HUB_OFFLINE": "0"}, check=True
        )
    return Path(str(try_to_load_from_cache(model, "tokenizer.json")))
