"""From files to datasets in one call. The binary builds into the cache, or finds its earlier work there."""

import contextlib
import json
import subprocess
from typing import Any

from tokenfeed import _options
from tokenfeed._building.arguments import Source, as_flags, make_plain, with_keywords
from tokenfeed._building.rows import is_table, send
from tokenfeed._building.running import open_inputs, running
from tokenfeed._dataset import Dataset
from tokenfeed._errors import OptionError
from tokenfeed._transport.hold import Hold

# Dataset uses these itself, so the binary does not know them.
_CLIENT_OPTIONS = ("transport", "retry_seconds", "check_packing")
_CUT_OPTIONS = ("layout", "max_length", "truncation_side")


def load(source: Source, **options: Any) -> Any:
    """Build a dataset into the cache unless it is there, and return a dict of a `Dataset` for each split.

    `source` is as for `build`. `options` are those of `build`, such as `tokenizer`, `label` and
    `split={"test": 0.1}`, and those of `Dataset`, such as `layout` and `max_length`. A split's name,
    as in `split="train[:1000]"`, returns that one `Dataset`.

    A changed file or build option builds anew. Every rank may call it: one builds, and the others wait.
    """
    names_one = isinstance(options.get("split"), str) and "=" not in options["split"]
    only = options.pop("split") if names_one else None
    if isinstance(like := options.get("like"), Dataset) and not options.keys() & {"layout", "max_length"}:
        # A model should get new texts cut as those were that it learnt from.
        options = {name: like._given[name] for name in _CUT_OPTIONS if name in like._given} | options
    chosen = {name: options.pop(name) for name in _CLIENT_OPTIONS if name in options}
    reply, _hold = _find_or_build(source, options)  # it lasts until the datasets have their own
    chosen |= {name: options[name] for name in reply["for_dataset"]}
    if names_one:
        return Dataset(reply["folder"], only, **chosen)
    return {split: Dataset(reply["folder"], split, **chosen) for split in reply["splits"]}


def _find_or_build(source: Source, options: dict[str, Any]) -> tuple[dict[str, Any], Hold | None]:
    with contextlib.ExitStack() as stack:
        if saved := make_plain(options, stack):
            options["tokenizer"] = saved
        inputs, pipes = open_inputs(source, stack)
        request = {
            "inputs": inputs,
            "repeatable": [pipe.place for pipe in pipes if is_table(pipe.rows)],
            "keywords": {name: _both_forms(name, value) for name, value in options.items()},
        }
        by_name = {pipe.name: pipe for pipe in pipes}
        with running(["load"], pipes, stdin=subprocess.PIPE) as process:
            assert process.stdin is not None
            assert process.stdout is not None
            print(json.dumps(request), file=process.stdin, flush=True)
            while "send" in (reply := json.loads(process.stdout.readline() or "{}")):
                send(by_name[reply["send"]].rows, by_name[reply["send"]].writer)
            hold = Hold(reply["hold_file"]) if reply.get("hold_file") else None
            if reply.get("folder"):
                process.terminate()  # it has held the dataset until now
    if "refusal" in reply:
        raise OptionError(with_keywords(reply["refusal"]))
    return reply, hold


def _both_forms(name: str, value: Any) -> dict[str, Any]:
    forms = {"flags": list(as_flags({name: value})), "value": type(value).__name__}
    with contextlib.suppress(OptionError):  # a build takes more than JSON can hold
        forms["value"] = json.loads(_options.encode({name: value}))[name]
    return forms
