"""Documents of real paragraphs in four languages, with the faults of a crawl mixed in."""

import json
import random
from pathlib import Path

from bench.harness.settings import CORES
from bench.workloads import texts
from bench.workloads.cache import cached

LANGUAGES = {"english": 7, "chinese": 1, "japanese": 1, "korean": 1}
COPIES, NEAR_COPIES, MARKED_UP = 0.05, 0.1, 0.2
NEAR_COPY_MARK = "\nposted as entry"
_FAULTS = [
    "<p>{}</p>",
    '<div class="note">{} &amp; more&hellip;</div>',
    "{}  (see https://example.org/page?id=7)",
    "{}\tWrite to editor@example.org.",
]


def crawl(megabytes: float) -> Path:
    """A folder with a file for each core, since that is how datatrove shares work."""

    def write(folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        rng = random.Random(0)
        pools = [texts.paragraphs(name) for name in LANGUAGES]
        recent: list[str] = []
        number = 0
        for part in range(CORES):
            with open(folder / f"{part:03}.jsonl", "wb") as file:
                while file.tell() < megabytes * 1e6 / CORES:
                    (pool,) = rng.choices(pools, list(LANGUAGES.values()))
                    text = _document(rng, pool, recent)
                    file.write(
                        json.dumps({"id": str(number), "text": text}, ensure_ascii=False).encode() + b"\n"
                    )
                    number += 1

    return cached(f"crawl-{megabytes:g}-{CORES}", write)


def _document(rng: random.Random, pool: list[str], recent: list[str]) -> str:
    if recent and (draw := rng.random()) < COPIES + NEAR_COPIES:
        original = rng.choice(recent)
        return original if draw < COPIES else f"{original}{NEAR_COPY_MARK} {rng.randrange(10**6)}"
    paragraphs, size = [], rng.randrange(1000, 5000)
    while size > 0:
        paragraphs.append(rng.choice(pool))
        size -= len(paragraphs[-1].encode())
    if rng.random() < MARKED_UP:
        paragraphs[0] = rng.choice(_FAULTS).format(paragraphs[0])
    recent.append("\n".join(paragraphs))
    del recent[:-1000]
    return recent[-1]
