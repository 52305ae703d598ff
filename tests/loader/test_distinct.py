"""no_duplicates and one_source. test_laws.py has what they share with every other order."""

import collections
import itertools
import random
import warnings

import numbered_words
import pytest
from numbered_words import spell

import tokenfeed
from tokenfeed._ranks import shares

pytestmark = pytest.mark.filterwarnings("ignore:no_duplicates replaces")


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    """Opens a dataset whose texts are each one token, or a list of such."""

    def make(rows, out=None, **options):
        def cell(ids):
            return [spell(id) for id in ids] if isinstance(ids, list) else spell(ids)

        out = out or tmp_path_factory.mktemp("pairs") / "data"
        records, names = (
            [dict(zip("abc", map(cell, row), strict=False)) for row in rows],
            "abc"[: len(rows[0])],
        )
        tokenfeed.build(
            records, out=out, tokenizer=numbered_words.tokenizer(), texts=list(names), quiet=True, **options
        )
        return tokenfeed.Dataset(out)

    return make


def rows_of(batch):
    return list(
        zip(*(ids[:, 0].tolist() for key, ids in batch.items() if key.endswith("input_ids")), strict=True)
    )


def steps_of(dataset, size, world_size=1, limit=None, prepare=lambda loader: None, **options):
    """The rows of all ranks in each optimizer step."""
    options = {"shuffle": True, "no_duplicates": True, **options}
    loaders = [
        dataset.loader(size, rank=rank, world_size=world_size, **options) for rank in range(world_size)
    ]
    for loader in loaders:
        prepare(loader)
    batches = list(itertools.islice(itertools.zip_longest(*loaders, fillvalue={}), limit))
    accumulation = options.get("accumulation", 1)
    return [
        [row for ranks in batches[first : first + accumulation] for batch in ranks for row in rows_of(batch)]
        for first in range(0, len(batches), accumulation)
    ]


def check_distinct(steps):
    assert steps
    for step in steps:
        texts = [text for row in step for text in set(row)]
        assert len(texts) == len(set(texts))


def zipf_rows(count, seed=0):
    """Both columns draw on one pool of texts, of which a few are in many rows."""
    draw = random.Random(seed)
    return [tuple(int(3000 ** draw.random()) for _ in range(2)) for _ in range(count)]


ENDINGS = [
    {},
    {"last_step": "even"},
    {"last_step": "exact"},
    {"drop_last": True},
    {"epochs": 3},
    {"epochs": 3, "drop_last": True},
    {"epochs": None},
    {"shuffle": False},
    {"shuffle": "block", "block_tokens": 50, "blocks_per_group": 4},
    {"balance": True},
]


@pytest.mark.parametrize("ending", ENDINGS, ids=str)
@pytest.mark.parametrize(("size", "world_size", "accumulation"), [(16, 1, 1), (5, 3, 1), (3, 2, 4)])
def test_no_text_is_twice_in_a_step(pairs, ending, size, world_size, accumulation):
    rows = zipf_rows(1003)
    steps = steps_of(pairs(rows), size, world_size, 700, accumulation=accumulation, **ending)
    check_distinct(steps)
    assert {row for step in steps for row in step} <= set(rows)
    if ending.get("epochs", 1) == 1:
        assert len(steps) == len(
            steps_of(pairs(rows), size, world_size, accumulation=accumulation, **ending, no_duplicates=False)
        )


@pytest.mark.parametrize("shuffle", [True, False])
def test_clashes_that_can_be_moved_lose_no_example(pairs, shuffle):
    # Each passage answers 8 queries. There are several runs, and the last is short.
    rows = [(1 + n, 50_000 + n // 8) for n in range(20_011)]
    with warnings.catch_warnings(action="error"):
        loader = pairs(rows).loader(32, shuffle=shuffle, no_duplicates=True)
    epochs = [[rows_of(batch) for batch in loader] for _ in range(2)]
    for steps in epochs:
        check_distinct(steps)
        assert sorted(row for step in steps for row in step) == rows
        assert [len(step) for step in steps] == [32] * 625 + [11]
    assert loader.stats()["substitutes"] == 0
    assert (epochs[0] != epochs[1]) or not shuffle


def test_rows_that_do_not_clash_stay_where_they_were(pairs):
    dataset = pairs([(1 + n, 50_000 + n) for n in range(500)])
    assert steps_of(dataset, 7, 2)[:-1] == steps_of(dataset, 7, 2, no_duplicates=False)[:-1]


def test_a_row_that_cannot_be_moved_is_replaced_and_counted(pairs):
    # One text is in 100 rows, and there are 10 steps.
    dataset = pairs([(1 + n, 50_000 + n * (n >= 100)) for n in range(1000)])
    with pytest.warns(UserWarning, match="replaces 90 of the first 1000 rows"):
        loader = dataset.loader(100, shuffle=True, no_duplicates=True)
    steps = [rows_of(batch) for batch in loader]
    check_distinct(steps)
    assert loader.stats()["substitutes"] == 90
    assert sum(record["substitute"] for step in range(10) for record in loader.records(step)) == 90
    assert {a for step in steps for a, _ in step} >= set(range(101, 1001))

    counts = collections.Counter(a - 1 for step in steps for a, _ in step)
    repeated, times = counts.most_common(1)[0]
    assert len(loader.steps_of([{"example": repeated}], epoch=0)) == times > 1


def test_a_step_may_need_every_text_and_no_more(pairs):
    dataset = pairs([(1 + n, 50_000 + int(n**0.5)) for n in range(40 * 40)])
    check_distinct(steps_of(dataset, 40))
    with pytest.raises(tokenfeed.OptionError, match=r"cannot fill a step of 41 rows.*beside 40 rows"):
        dataset.loader(41, shuffle=True, no_duplicates=True)


def test_an_example_may_repeat_its_own_text(pairs):
    rows = [(n, n) for n in range(1, 50)]
    assert sorted(row for step in steps_of(pairs(rows), 7) for row in step) == rows


def test_only_the_texts_that_are_drawn_count(pairs):
    # Every list has the text 9, so one row in each step may draw it.
    dataset = pairs([(10 + n, 1000 + n, [9, *range(2000 + 20 * n, 2019 + 20 * n)]) for n in range(400)])
    steps = steps_of(dataset.with_options(negatives=2), 4, epochs=2)
    check_distinct(steps)
    assert sorted(row[0] for step in steps for row in step) == sorted([*range(10, 410)] * 2)
    assert 40 < sum(9 in row for step in steps for row in step) < 130


def test_a_prompt_hides_no_duplicate(tmp_path):
    records = [{"q": spell(10 + n), "p": spell(11 + n)} for n in range(200)]
    options = {"tokenizer": numbered_words.tokenizer(), "texts": {"a": "{q} w1", "b": "{p} w2 w3"}}
    tokenfeed.build(records, out=tmp_path / "data", quiet=True, **options)
    check_distinct(steps_of(tokenfeed.Dataset(tmp_path / "data"), 20))


def test_substitutes_for_exclusions_are_distinct_too(pairs):
    rows = zipf_rows(900)
    dataset = pairs(rows)
    steps = steps_of(dataset, 10, 2, prepare=lambda loader: loader.exclude(dataset[:600]))
    check_distinct(steps)
    assert {row for step in steps for row in step} <= set(rows[600:])
    with pytest.raises(tokenfeed.OptionError, match="cannot fill a step"):
        dataset.loader(10, no_duplicates=True).exclude(dataset[5:])


@pytest.fixture(scope="module")
def sources(pairs):
    """The hundreds of a row's first text name its source."""
    return [pairs([(10_000 * s + n, 10_000 * s + 5000 + n // 3) for n in range(900)]) for s in (1, 2, 3)]


def source_of_steps(steps):
    found = [{row[0] // 10_000 for row in step} for step in steps]
    assert all(len(step) == 1 for step in found)
    return [step.pop() for step in found]


@pytest.mark.parametrize("no_duplicates", [False, True])
@pytest.mark.parametrize("ending", [{}, {"epochs": None}, ENDINGS[8], ENDINGS[9]], ids=str)
def test_each_step_has_one_source_in_exact_shares(sources, no_duplicates, ending):
    mix = tokenfeed.Mixture(dict(zip(sources, (5, 3, 2), strict=True)), rows=1190).then(
        {sources[1]: 1}, rows=100
    )
    steps = steps_of(mix, 3, 2, 216, accumulation=2, one_source=True, no_duplicates=no_duplicates, **ending)
    found = source_of_steps(steps)
    assert {len(step) for step in steps} == {12}
    assert collections.Counter(found[:100]) == {1: 50, 2: 30, 3: 20}
    assert found[100:] == [2] * 8
    assert len({row for step in steps for row in step}) == 108 * 12
    assert all(abs(found[:n].count(1) - n / 2) <= 2 for n in range(100))
    if no_duplicates:
        check_distinct(steps)


@pytest.mark.parametrize(
    "options",
    [{"one_source": True}, {"no_duplicates": True}, {"one_source": True, "no_duplicates": True}],
    ids=str,
)
def test_new_weights_repeat_and_skip_no_row(pairs, options):
    first, second = (
        pairs([(10_000 * s + n, 10_000 * s + 5000 + n // 2) for n in range(3000)]) for s in (1, 2)
    )
    mix = tokenfeed.Mixture({first: 3, second: 1}, rows=3600)
    loader, steps = mix.loader(2, accumulation=2, shuffle=False, **options), []
    for number, batch in enumerate(loader):
        if number % 2 == 0:
            steps.append([])
        steps[-1] += rows_of(batch)
        if number == 100:
            start = loader.change(weights={first: 1, second: 3})["step"]
    assert start == (256 if "no_duplicates" in options else 51)
    for source, (before, after) in {1: (0.75, 0.25), 2: (0.25, 0.75)}.items():
        own = sorted(a % 10_000 for step in steps for a, _ in step if a // 10_000 == source)
        assert own == list(range(len(own)))
        assert len(own) == pytest.approx(4 * (before * start + after * (900 - start)), abs=8)
    if "one_source" in options:
        source_of_steps(steps)
    if "no_duplicates" in options:
        check_distinct(steps)
    (place,) = loader.steps_of([{"source": 1, "example": 1500}], epoch=0)
    assert 21_500 in [a for a, _ in steps[place["step"]]]


@pytest.mark.parametrize("option", ["no_duplicates", "one_source"])
def test_a_step_keeps_its_size_until_the_epoch_ends(sources, option):
    mix = tokenfeed.Mixture(dict.fromkeys(sources, 1), rows=120)

    def resume(state, size, **options):
        loader = mix.loader(size, **{option: True}, **options)
        loader.load_state_dict(state)
        return [row for batch in loader for row in rows_of(batch)]

    loader, states, rows = mix.loader(4, accumulation=3, **{option: True}), [], []
    for batch in loader:
        states.append(loader.state_dict())
        rows += rows_of(batch)
    assert resume(states[2], 12) == rows[12:]
    assert resume(states[3], 4, accumulation=3) == rows[16:]
    with pytest.raises(tokenfeed.StateError, match=f"under {option}.*were 12 and are now 8"):
        resume(states[2], 8)
    with pytest.raises(
        tokenfeed.StateError, match=r"(?s)in the middle of a step.*batch_size=4, world_size=1, accumulation=3"
    ):
        resume(states[3], 6, accumulation=2)
    with pytest.raises(tokenfeed.StateError, match=option):
        mix.loader(12).load_state_dict(states[2])
    assert len(resume(states[-1], 8)) == 120


def test_an_epoch_ends_on_the_data_that_it_knew(pairs, tmp_path):
    rows = zipf_rows(300)
    loader = pairs(rows, tmp_path / "data").loader(8, shuffle=True, no_duplicates=True)
    batches = iter(loader)
    next(batches)
    state, rest = loader.state_dict(), [rows_of(batch) for batch in batches]
    grown = pairs([(5000 + n, 6000 + n // 2) for n in range(100)], tmp_path / "data", append=True)
    loader = grown.loader(8, shuffle=True, no_duplicates=True)
    loader.load_state_dict(state)
    assert [rows_of(batch) for batch in loader] == rest
    steps = [rows_of(batch) for batch in loader]
    check_distinct(steps)
    assert len(steps) == 50


def test_what_cannot_be_honoured_is_refused(pairs, sources, from_tokens):
    few = pairs([(n, 9) for n in range(10, 60)])
    cases = [
        (sources[0], {"one_source": True}, "applies to a mixture"),
        (sources[0], {"no_duplicates": True, "group_by_length": True}, "leave one of them out"),
        (sources[0], {"no_duplicates": True, "world_size": 70_000, "rank": 0}, "at most 524288 texts"),
        (tokenfeed.Dataset(from_tokens([[1, 2]])), {"no_duplicates": True}, "built with --texts"),
        (
            tokenfeed.Mixture({sources[0]: 99, few: 1}, rows=100),
            {"one_source": True},
            "never draw from source 1",
        ),
        (
            tokenfeed.Mixture({sources[0]: 1}, rows=100_000).then({few: 1}, rows=40),
            {"no_duplicates": True},
            "cannot fill a step",
        ),
    ]
    for dataset, options, message in cases:
        with pytest.raises(tokenfeed.OptionError, match=message):
            dataset.loader(4, **options)


def test_rows_that_fill_the_last_step_displace_none_of_a_short_last_phase(pairs):
    dataset = pairs([(1 + n, 50_000 + n % 14) for n in range(280)])
    mix = tokenfeed.Mixture({dataset: 1}, rows=13).then({dataset: 1}, rows=5)
    for seed in range(10):
        alone, shared = steps_of(mix, 12, seed=seed), steps_of(mix, 3, 4, seed=seed)
        check_distinct(shared)
        assert alone[1] == shared[1][:6]


@pytest.mark.parametrize("option", ["no_duplicates", "one_source"])
def test_a_seek_from_before_the_ranks_were_known_is_refused(sources, option, monkeypatch):
    loader = tokenfeed.Mixture(dict.fromkeys(sources, 1), rows=120).loader(4, **{option: True})
    loader.seek(1)
    monkeypatch.setattr(shares, "find_rank", lambda *_: {"rank": 0, "world_size": 2})
    with pytest.raises(tokenfeed.OptionError, match="stands where none of its batches starts"):
        next(iter(loader))


def test_new_weights_that_cannot_fill_a_step_are_refused_at_once(pairs, sources):
    few = pairs([(n, 9) for n in range(10, 60)])
    loader = tokenfeed.Mixture({sources[0]: 1, few: 0}, rows=120).loader(4, no_duplicates=True)
    with pytest.raises(tokenfeed.OptionError, match="cannot fill a step"):
        loader.change(weights={sources[0]: 0, few: 1})
    assert len(list(loader)) == 30


def test_drop_last_says_how_many_rows_a_whole_step_needs(sources):
    with pytest.raises(tokenfeed.OptionError, match=r"it has 900 rows.*needs 1000 .* x accumulation"):
        sources[0].loader(100, accumulation=10, epochs=2, drop_last=True, no_duplicates=True)
