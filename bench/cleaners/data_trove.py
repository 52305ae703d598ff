"""Each case as datatrove's pipelines."""

import collections
from collections.abc import Callable, Iterator
from typing import Any

from datatrove.pipeline.dedup import exact_dedup, minhash
from datatrove.pipeline.filters import LambdaFilter
from datatrove.pipeline.filters.gopher_repetition_filter import find_duplicates
from datatrove.pipeline.formatters import PIIFormatter
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter
from datatrove.utils.text import TextNormConfig
from datatrove.utils.word_tokenizers import WordTokenizer
from loguru import logger

from bench.cleaners import steps
from bench.harness.settings import CORES

logger.remove()
_EMAILS = PIIFormatter(remove_ips=False, email_replacement="<EMAIL>")


def run_task(job: tuple[str, str, str, str], stage: int, rank: int) -> None:
    tasks, pipeline = stages(*job)[stage]
    steps.forget_words()  # as a new run would have
    documents = None
    for step in pipeline:
        documents = step(documents, rank, tasks)
    collections.deque(documents or [], maxlen=0)


class _Words(WordTokenizer):  # type: ignore[misc]
    """Cuts as tokenfeed does, and far more quickly than the default, spaCy."""

    word_tokenize = sent_tokenize = span_tokenize = staticmethod(steps.shingle_units)


def _changing(change: Callable[[str], str]) -> Any:
    def step(documents: Iterator[Any], *_: int) -> Iterator[Any]:
        for document in documents:
            document.text = change(document.text)
            yield document

    return step


def _repair(text: str) -> str:
    text = steps.before_emails(text)
    return steps.after_emails(_EMAILS.format(text) if "@" in text else text)


def _text(document: Any) -> bytes:
    return bytes(document.text, "utf-8")


def _passes(document: Any) -> bool:
    text = document.text
    _, repeated = find_duplicates(text.split("\n"))
    return len(text) >= 200 and steps.is_mostly_letters(text) and repeated <= 0.2 * len(text)


def stages(case: str, source: str, out: str, work: str) -> list[tuple[int, list[Any]]]:
    """Each stage's number of tasks, and its pipeline."""
    read, write = JsonlReader(source, add_file_path=False), JsonlWriter(out, compression=None)
    repair = [read, _changing(_repair), LambdaFilter(_passes)]
    if case == "repair and filter":
        return [(CORES, [*repair, write])]
    if case.endswith("MinHash"):
        first = [read]
        if case != "MinHash":  # the last stage reads what the first has cleaned
            first = [*repair, JsonlWriter(f"{work}/cleaned", compression=None)]
            read = JsonlReader(f"{work}/cleaned", add_file_path=False)
        config = minhash.MinhashConfig(
            norm_config=TextNormConfig(
                norm_numbers=False, norm_unicode_diacritics=False, norm_whitespace=False
            )
        )
        return [
            (CORES, [*first, minhash.MinhashDedupSignature(f"{work}/keys", config, language=_Words())]),
            (
                config.num_buckets,
                [minhash.MinhashDedupBuckets(f"{work}/keys", f"{work}/pairs", config=config)],
            ),
            (1, [minhash.MinhashDedupCluster(f"{work}/pairs", f"{work}/drops", config)]),
            (CORES, [read, minhash.MinhashDedupFilter(f"{work}/drops"), write]),
        ]
    if case == "exact duplicates":
        exact = exact_dedup.ExactDedupConfig(content_getter=_text)
        return [
            (CORES, [read, exact_dedup.ExactDedupSignature(f"{work}/keys", exact)]),
            (1, [exact_dedup.ExactFindDedups(f"{work}/keys", f"{work}/drops", exact)]),
            (CORES, [read, exact_dedup.ExactDedupFilter(f"{work}/drops", exact), write]),
        ]
    return [(CORES, [read, _changing(steps.normalise_words), write])]
