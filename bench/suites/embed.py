"""Pairs with no duplicates through SentenceTransformerTrainer: the rate, the first batch and memory."""

from bench.harness import memory, page_cache
from bench.harness.remote import Remote
from bench.harness.report import Cell, Report, at_least, at_most, medians, ratio
from bench.harness.rounds import by_name, each, started
from bench.harness.settings import Settings
from bench.loaders.in_sentence_trainer import Pairs, store
from bench.workloads.pairs import pair_file

PAIRS = 20_000_000
OURS, OURS_SMALL = "tokenfeed, wrap", "tokenfeed, wrap, a tenth of the data"
# Each one's share of the pairs, whether it is wrapped, its batch sampler and its workers.
CONTENDERS = {
    OURS: (1, True, "no_duplicates", 0),
    OURS_SMALL: (0.1, True, "no_duplicates", 0),
    "sentence-transformers": (1, False, "no_duplicates", 0),
    "sentence-transformers, 2 workers": (1, False, "no_duplicates", 2),
    "sentence-transformers, hashed": (1, False, "no_duplicates_hashed", 0),
    "sentence-transformers, hashed, 2 workers": (1, False, "no_duplicates_hashed", 2),
}
TIMES_FASTEST_PEER, SHARE_OF_FIRST_BATCH = 50, 1 / 20
# A peer's batch takes a tenth of a second, so a turn is longer than in other suites.
TURNS_AT_ONCE = 6


def prepare(settings: Settings) -> None:
    for share, *_ in CONTENDERS.values():
        store(_count(settings, share))


def _count(settings: Settings, share: float) -> int:
    return round(PAIRS * settings.scale * share)


def run(settings: Settings, report: Report) -> None:
    def private(remote: Remote[Pairs]) -> float:
        return memory.private_of_family(remote.family())

    def start(remote: Remote[Pairs]) -> float:
        for share in 1, 0.1:
            page_cache.warm(store(_count(settings, share)))
        page_cache.warm(pair_file(_count(settings, 1)))
        return remote.call(Pairs.seconds_to_first_batch)

    def turn(remote: Remote[Pairs]) -> float:
        return remote.call(Pairs.rows_per_second, TURNS_AT_ONCE * settings.seconds)

    with started(
        (name, Remote("core", Pairs, _count(settings, share), wrapped, sampler, workers))
        for name, (share, wrapped, sampler, workers) in settings.chosen(CONTENDERS).items()
    ) as remotes:
        imports = each(remotes, private)
        firsts = each(remotes, start)
        samples = by_name(each(remotes, turn) for _ in settings.round_numbers())
        megabytes = {name: used - imports[name] for name, used in each(remotes, private).items()}

    rates, peers = medians(samples), [name for name in samples if name not in (OURS, OURS_SMALL)]
    fastest = max((rates[name] for name in peers), default=None)
    soonest = min((firsts[name] for name in peers), default=None)
    rows: list[list[Cell]] = []
    for name, rate in rates.items():
        times, share, is_judged = ratio(rate, fastest), ratio(firsts[name], soonest), name == OURS
        limit = memory.unchanged_limit(megabytes.get(OURS_SMALL)) if is_judged else None
        rows.append(
            [
                *(name, rate, times, at_least(times, TIMES_FASTEST_PEER if is_judged else None)),
                *(firsts[name], at_most(share, SHARE_OF_FIRST_BATCH if is_judged else None)),
                *(megabytes[name], at_most(megabytes[name], limit)),
            ]
        )
    columns = ["Loader", "Rows/s", "Over the fastest peer", "Target", "First batch, s"]
    columns += ["Share of the soonest peer's", "Private MB above imports", "Unchanged"]
    report.table("No duplicates in batches of 1,024", columns, rows, samples)
