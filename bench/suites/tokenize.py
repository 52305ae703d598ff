"""Text to ids, beside the tokenizer libraries."""

import json
import math
import sys
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from bench.encoders import libraries
from bench.encoders.encoder import Encoder
from bench.encoders.libraries import LibraryEncoder
from bench.encoders.ours import CommandEncoder
from bench.harness.remote import Remote
from bench.harness.report import Cell, Report, Samples, at_least, medians, ratio
from bench.harness.rounds import each, started
from bench.harness.settings import Settings
from bench.workloads import hub, texts
from bench.workloads.cache import cached

FAMILIES = {
    hub.GPT2: "BPE",
    hub.BERT: "WordPiece",
    hub.T5: "Unigram",
    "FacebookAI/xlm-roberta-base": "Unigram",
}
OURS, REFERENCE, RECORD_HOLDER = "tokenfeed", "tokenizers 0.23", "gigatoken"
LIBRARIES = {
    REFERENCE: ("core", libraries.tokenizers),
    "tokenizers 1.0": ("tokenizers", libraries.tokenizers),
    "tiktoken": ("tokenizers", libraries.tiktoken),
    RECORD_HOLDER: ("tokenizers", libraries.gigatoken),
}
GPT2_ONLY = ["tiktoken", RECORD_HOLDER]
LEADING_TARGET = 15


def prepare(settings: Settings) -> None:
    for _, model, corpus in _cases(settings):
        _reference_digests(model, corpus)


def run(settings: Settings, report: Report) -> None:
    speeds: list[list[Cell]] = []
    verdicts: list[list[Cell]] = []
    samples = {}
    for text, model, corpus in _cases(settings):
        case = f"{model.split('/')[1]} ({FAMILIES[model]})"
        print(f"{case}, {text}", file=sys.stderr)
        samples[f"{case}, {text}"], differences = _measure(model, corpus, settings)
        rates = {name: rate / 1e6 for name, rate in medians(samples[f"{case}, {text}"]).items()}
        size = corpus.stat().st_size / 1e6
        speeds.append(
            [case, text, size, *map(rates.get, [OURS, *LIBRARIES]), ", ".join(differences) or "equal"]
        )
        verdicts.append([case, text, *_judge(rates, _times_reference(model, text))])
    report.table("MB of text a second", ["Tokenizer", "Text", "MB", OURS, *LIBRARIES, "Ids"], speeds, samples)
    columns = [f"Over {REFERENCE}", "Target", f"Over the fastest but {RECORD_HOLDER}", "Target to lead"]
    report.table("Ratios", ["Tokenizer", "Text", *columns, f"Over {RECORD_HOLDER}"], verdicts)


def _times_reference(model: str, text: str) -> int:
    if text not in ("english", "code"):
        return 4
    return 8 if FAMILIES[model] == "Unigram" else LEADING_TARGET


def _judge(rates: dict[str, float], target: int) -> list[Cell]:
    times = ratio(rates.get(OURS), rates.get(REFERENCE))
    lead = ratio(rates.get(OURS), max(rates.get(name, 0) for name in LIBRARIES if name != RECORD_HOLDER))
    return [
        times,
        at_least(times, target),
        lead,
        at_least(lead, 1 if target == LEADING_TARGET else None),
        ratio(rates.get(OURS), rates.get(RECORD_HOLDER)),
    ]


def _cases(settings: Settings) -> Iterator[tuple[str, str, Path]]:
    for text in texts.NAMES:
        if models := [model for model in FAMILIES if settings.wants_case(f"{model}/{text}")]:
            with tempfile.TemporaryDirectory() as folder:
                corpus = Path(folder, f"{text}.jsonl")
                documents = texts.documents(text, settings.scale, settings.extra_text)
                corpus.write_text(
                    "".join(json.dumps({"text": it}, ensure_ascii=False) + "\n" for it in documents)
                )
                yield from ((text, model, corpus) for model in models)


def _measure(model: str, corpus: Path, settings: Settings) -> tuple[Samples, list[str]]:
    names = [name for name in [OURS, *LIBRARIES] if model == hub.GPT2 or name not in GPT2_ONLY]
    samples: Samples = {name: [] for name in names if settings.wants_contender(name)}
    differences = []
    for number in settings.round_numbers():
        with started((name, _start(name, model, corpus)) for name in samples) as remotes:
            rates = each(remotes, lambda remote: remote.call(Encoder.bytes_per_second, settings.seconds))
            for name, rate in rates.items():
                samples[name].append(rate)
            if number == 0:
                found = each(remotes, lambda remote: remote.call(Encoder.digests))
                differences = list(_differences(found, _reference_digests(model, corpus)))
    return samples, differences


def _differences(found: dict[str, list[int]], expected: list[int]) -> Iterator[str]:
    for name, digests in found.items():
        # A library may have been stopped by the clock. Our command never is.
        wrong = sum(one != other for one, other in zip(digests, expected, strict=name == OURS))
        if wrong:
            yield f"{name} DIFFERS on {wrong} of {len(digests)} documents"


def _start(name: str, model: str, corpus: Path) -> Remote[Encoder]:
    if name == OURS:
        return Remote("core", CommandEncoder, hub.tokenizer_file(model), corpus)
    environment, library = LIBRARIES[name]
    return Remote(environment, LibraryEncoder, library, hub.tokenizer_file(model), corpus)


def _reference_digests(model: str, corpus: Path) -> list[int]:
    def write(path: Path) -> None:
        with _start(REFERENCE, model, corpus) as remote:
            remote.call(Encoder.bytes_per_second, math.inf)
            path.write_text(json.dumps(remote.call(Encoder.digests)))

    name = f"digests/{model.split('/')[1]}-{corpus.stem}-{zlib.crc32(corpus.read_bytes()):08x}.json"
    return list(json.loads(cached(name, write).read_text()))
