"""Builds on a local Ray cluster, and prints what came of it. test_ray.py sets its environment."""

import json
import sys
from pathlib import Path

import ray
from tokenizers import Tokenizer, models, pre_tokenizers

import tokenfeed

ray.init(
    address="local",
    num_cpus=2,
    num_gpus=0,
    resources={"TPU": 0},  # finding one would ask a metadata server for its type
    include_dashboard=False,
    object_store_memory=80 << 20,
    _node_ip_address="127.0.0.1",
    _temp_dir=sys.argv[1],
)
tokenizer = Tokenizer(models.WordLevel({str(number): number for number in range(100)}, "0"))
tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
options = {"tokenizer": tokenizer, "label": "label", "split": {"test": 0.2}, "quiet": True}
results = {"address": ray.util.get_node_ip_address()}
try:
    tokenfeed.build("rows.jsonl", out="on-ray", engine="ray", parts=4, **options)
except tokenfeed.Error as error:
    results["error"] = str(error)
options["on_error"] = "skip"
Path("armed").touch()
results["ray"] = tokenfeed.build("rows.jsonl", out="on-ray", engine="ray", parts=4, **options)
results["default parts"] = tokenfeed.build("rows.jsonl", out="two", engine="ray", **options)
results["again"] = tokenfeed.build("rows.jsonl", out="on-ray", engine="ray", **options)
results["local"] = tokenfeed.build("rows.jsonl", out="local", **options)
ray.shutdown()
Path("results.json").write_text(json.dumps(results))
