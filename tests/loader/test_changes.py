"""A run can be traced and changed, under the same laws for every layout and order.

Tokens equal their place, so plain batches say which examples they hold.
"""

import collections
import itertools
import json
import re

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from reference import counting, plain

import tokenfeed

seeded = settings(derandomize=True, deadline=None, max_examples=4, database=None)
RANDOM = np.random.default_rng(5)
DATA = [counting(*RANDOM.integers(2, 30, 120)), counting(*RANDOM.integers(2, 9, 40), first=70_000)]
OWNER = {token: (data, n) for data in (0, 1) for n, example in enumerate(DATA[data]) for token in example}
BLOCKS = {"shuffle": "block", "block_tokens": 40, "blocks_per_group": 3}
WINDOW, PACK = {"layout": "window", "max_length": 12}, {"layout": "pack", "max_length": 20}
SEPARATED = WINDOW | {"separate_documents": True}

WAYS = {
    "pad": ({}, {}),
    "in order": ({"split": "train[5:]"}, {"shuffle": False}),
    "window": (WINDOW, {}),
    "window in order": (WINDOW | {"split": "train[5:]"}, {"shuffle": False}),
    "separated": (SEPARATED, {}),
    "pack": (PACK, {}),
    "spread": (PACK | {"packing": "spread", "max_length": 64}, {}),
    "group_by_length": ({}, {"group_by_length": True}),
    "max_tokens": ({"drop_shorter_than": 4}, {"max_tokens": 90}),
    "blocks": ({}, BLOCKS),
    "blocks of windows": (WINDOW, BLOCKS),
    "packed blocks": (PACK, BLOCKS),
    "blocks by max_tokens": ({}, BLOCKS | {"max_tokens": 90}),
    "view of windows": (WINDOW, {}),
    "selected windows": (WINDOW, {}),
    "selected, packed blocks": (PACK, BLOCKS),
    "balanced": ({}, {}),
    "balanced windows": (WINDOW, {}),
    "balanced, packed": (PACK, {}),
    "mixed": ({}, {"group_by_length": True}),
    "mixed view of windows": (WINDOW, BLOCKS),
    "mixed, selected and separated": (SEPARATED, BLOCKS),
    "mixed, packed": (PACK, {}),
}


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("changes")
    for name, examples in zip("ab", DATA, strict=True):
        rows = [{"input_ids": ids, "kind": min(n % 7, 2)} for n, ids in enumerate(examples)]
        tokenfeed.build(rows, out=folder / name, tokens="input_ids", keep=["kind"], quiet=True)
    return folder / "a", folder / "b"


class Way:
    def __init__(self, name, paths):
        options, self.schedule = WAYS[name]
        self.layout, self.whole = options.get("layout", "pad"), tokenfeed.Dataset(paths[0])
        self.separates = "separate_documents" in options
        self.dataset = tokenfeed.Dataset(paths[0], **options)
        if "view" in name:
            self.dataset = self.dataset.where("example % 3 > 0")
        if "selected" in name:
            self.dataset = self.dataset.select([*range(110, 20, -2), 30, 31, 32, 30])
        if "balanced" in name:
            self.dataset = self.dataset.balanced("kind", rows=130)
        if "mixed" in name:
            other = tokenfeed.Dataset(paths[1], **options)
            first = tokenfeed.Mixture({self.dataset: 2, other: 1}, rows=90)
            self.dataset = first.then({self.dataset: 1, other: 1}, rows=30)

    def ranks(self, size=4, count=1, **options):
        sizes = {} if "max_tokens" in self.schedule else {"batch_size": size}
        options = {"shuffle": True, **sizes, **self.schedule, **options}
        return [self.dataset.loader(rank=rank, world_size=count, **options) for rank in range(count)]

    def rows(self, batch):
        """Each row's tokens, with the one after a window, and 0 for any that is not there."""
        ids, shifted = batch["input_ids"].tolist(), batch["shift_labels"].tolist()
        extra = [[max(row[-1], 0)] if self.layout == "window" else [] for row in shifted]
        return [row + last for row, last in zip(ids, extra, strict=True)]

    def positions(self, loaders, steps=None):
        """What each position holds, in the run's order: a row, or under max_tokens a batch of them."""
        found = []
        for batches in itertools.islice(zip(*loaders, strict=True), steps):
            for loader, batch in zip(loaders, batches, strict=True):
                rows = self.rows(batch)[: loader.real_rows]
                rows = [[token for token in row if token or self.layout != "pad"] for row in rows]
                found += [rows][: len(rows)] if "max_tokens" in self.schedule else [[row] for row in rows]
        return found


@pytest.fixture(scope="module", params=WAYS)
def way(request, paths):
    return Way(request.param, paths)


def as_set(places):
    return {tuple(map(place.get, ("source", "example", "step", "batch", "rank", "row"))) for place in places}


def saved(loader):
    return json.loads(json.dumps(loader.state_dict()))


@seeded
@given(
    size=st.integers(2, 6),
    ranks=st.integers(1, 3),
    accumulation=st.integers(1, 3),
    last=st.sampled_from([{}, {"last_step": "even"}, {"drop_last": True}]),
    excludes=st.booleans(),
)
@example(size=2, ranks=3, accumulation=3, last={"balance": True}, excludes=True)
def test_records_and_steps_of_say_what_the_batches_hold(way, size, ranks, accumulation, last, excludes):
    if "balance" in last and way.layout == "window" and not way.separates:
        last = {}
    loaders = way.ranks(size, ranks, accumulation=accumulation, seed=size, **last)
    steps = -(-len(loaders[0]) // accumulation)
    held = set()
    for rank, loader in enumerate(loaders):
        if excludes:
            loader.exclude(way.whole.where("example % 5 < 2"))
        loader.set_epoch(1)
        for number, batch in enumerate(loader):
            step, nth = divmod(number, accumulation)
            for row, tokens in enumerate(way.rows(batch)):
                held |= {(*OWNER[token], steps + step, nth, rank, row) for token in tokens if token}
    records = [record for step in range(steps, 2 * steps) for record in loader.records(step, ["input_ids"])]
    assert as_set(records) == held
    assert all(record["input_ids"] == DATA[record["source"]][record["example"]] for record in records)
    assert any(record["substitute"] for record in records) == excludes
    asked = [record for record in records if record["example"] % 4 == 0]
    assert as_set(loader.steps_of(asked, epoch=1)) == as_set(asked)
    assert as_set(loader.steps_of(way.whole[::], epoch=1)) == {place for place in held if place[0] == 0}


@seeded
@given(data=st.data(), by_condition=st.booleans())
def test_an_exclusion_alters_no_earlier_batch_and_no_other_token(way, data, by_condition):
    (plain_run,), (loader,) = way.ranks(epochs=2), way.ranks(epochs=2)
    before = way.positions([plain_run])
    view = way.whole.where("example % 3 == 1") if by_condition else way.whole.select(range(30, 60))
    gone = {token for number in view.column("example") for token in DATA[0][number]}
    batches, done = iter(loader), data.draw(st.integers(0, len(loader) // 2 - 1))
    for _ in range(done):
        next(batches)
    place = loader.exclude(view)
    assert place["step"] == done
    rest = list(map(plain, batches))
    loader.seek(0, epoch=0)
    assert list(map(plain, loader))[done:] == rest
    loader.seek(0, epoch=0)
    after = way.positions([loader])
    assert (len(after), after[: place["position"]]) == (len(before), before[: place["position"]])
    for old, new in zip(
        *(itertools.chain(*run[place["position"] :]) for run in (before, after)), strict=True
    ):
        blanked = [0 if token in gone else token for token in old]
        assert not gone & set(new)
        if way.layout == "pad":
            assert new == old if blanked == old else len(new) <= len(old) and OWNER[new[0]][0] == 0
        elif way.layout == "pack" or way.separates:
            owners = collections.Counter(
                OWNER[token] for token in blanked[: 12 if way.separates else None] if token
            )
            assert new == blanked or (max(owners.values(), default=0) < 2 and blanked != old)
        else:
            assert new == blanked or (not any(blanked[1:-1]) and blanked != old)
    for batch in rest:
        for ids, labels, shifted in zip(
            batch["input_ids"], batch["labels"], batch["shift_labels"], strict=True
        ):
            assert all(label in (-100, id) and label != 0 for id, label in zip(ids, labels, strict=True))
            assert shifted[:-1] == labels[1:]
            assert max(labels) > 0 or way.layout == "window"


@seeded
@given(data=st.data(), size=st.integers(1, 5), ranks=st.integers(2, 3))
def test_a_changed_run_resumes_from_any_step_on_any_world_size(way, data, size, ranks):
    (loader,) = way.ranks()
    first, done = sorted(data.draw(st.integers(0, len(loader) - 1)) for _ in range(2))
    loader.seek(first)
    loader.exclude(way.whole.select(range(0, 120, 3)))
    if isinstance(way.dataset, tokenfeed.Mixture) and (first == 0 or "group_by_length" not in way.schedule):
        loader.change(weights={use["dataset"]: 1 + n for n, use in enumerate(way.dataset.report())})
    loader.seek(0)
    before = way.positions([loader], done)
    state, records = saved(loader), loader.records(max(done - 1, 0))
    loader.seek(0)
    whole = way.positions([loader]), way.positions([loader])
    resumed = way.ranks(size, ranks)
    for other in resumed:
        other.load_state_dict(state)
    assert done == 0 or resumed[0].records(done - 1) == records
    assert (before + way.positions(resumed), way.positions(resumed)) == whole


@pytest.fixture(scope="module")
def sources(paths):
    keys = ["input_ids", "source_ids", "example_ids"]
    first, second = (tokenfeed.Dataset(path, keys=keys) for path in paths)
    return first.where("example < 70"), second, first.where("example >= 70")


def draws(batches):
    pairs = (
        zip(batch["source_ids"].tolist(), batch["example_ids"].tolist(), strict=True) for batch in batches
    )
    return list(itertools.chain(*pairs))


@settings(seeded, max_examples=15)
@given(
    changes=st.lists(
        st.tuples(st.integers(0, 25), st.lists(st.integers(0, 4), min_size=3, max_size=3)), max_size=5
    ),
    order=st.sampled_from([{}, {"shuffle": False}, BLOCKS | {"blocks_per_group": 2}]),
    phases=st.integers(1, 2),
)
def test_no_source_repeats_or_skips_a_row_across_changes(sources, changes, order, phases):
    mixture = tokenfeed.Mixture(dict(zip(sources, (1, 1, 0), strict=True)), rows=100)
    mixture = mixture.then({sources[0]: 1}, rows=20) if phases == 2 else mixture
    loader = mixture.loader(4, epochs=None, **order)
    batches, drawn = iter(loader), []
    for steps, weights in changes:
        drawn += draws(itertools.islice(batches, steps))
        place = loader.change(weights=dict(zip(sources, [w + 0.25 for w in weights], strict=True)))
        assert place["step"] * 4 == len(drawn)
    drawn += draws(itertools.islice(batches, 60))
    for number in range(3):
        only = tokenfeed.Mixture({source: int(n == number) for n, source in enumerate(sources)}, rows=800)
        own = [draw for draw in drawn if draw[0] == number]
        assert own == draws(only.loader(800, **order))[: len(own)]
    replay = mixture.loader(8, epochs=None, **order)
    replay.load_state_dict(saved(loader))
    replay.seek(0, epoch=0)
    assert draws(itertools.islice(replay, len(drawn) // 8)) == drawn[: len(drawn) // 8 * 8]
    second = loader.steps_of(sources[1], epoch=1)
    assert all(
        drawn[4 * p["step"] + p["row"]] == (1, p["example"]) for p in second if 4 * p["step"] < len(drawn)
    )


def shares(drawn):
    return np.bincount([source for source, _ in drawn], minlength=3).tolist()


def test_new_weights_last_for_the_phase_or_with_one_phase_for_good(sources):
    a, b, c = sources
    one = tokenfeed.Mixture({a: 1, b: 1}, rows=100)
    for mixture, later in ((one, [[0, 25, 75]]), (one.then({a: 1}, rows=20), [[70, 50, 0]])):
        loader = mixture.loader(10)
        loader.seek(6)
        assert loader.change(weights={b: 0.1, c: 0.3}) == {"step": 6, "epoch": 0, "position": 60}
        first = draws(loader)
        assert (shares(first[:40]), shares(first[40:])[1:]) == ([0, 10, 30], [0, 0])
        assert [shares(draws(loader))] == later
    with pytest.raises(tokenfeed.StateError, match="weight of 0"):
        mixture.loader(10).load_state_dict(saved(loader))
    again = tokenfeed.Mixture({a: 1, b: 1, c: 0}, rows=100).then({a: 1}, rows=20).loader(10)
    again.load_state_dict(saved(loader))
    again.seek(6, epoch=0)
    assert draws(again) == first


def test_a_change_waits_for_the_next_optimizer_step_or_sorted_run(sources):
    mixture = tokenfeed.Mixture(dict.fromkeys(sources, 1), rows=20_000)
    loader = mixture.loader(10, accumulation=4)
    loader.seek(5)
    assert loader.exclude(sources[0][:3]) == {"step": 2, "epoch": 0, "position": 80}
    loader = mixture.loader(16, group_by_length=True)
    loader.seek(5)
    assert loader.change(weights={sources[1]: 1}) == {"step": 1024, "epoch": 0, "position": 16_384}


def test_changes_before_a_load_apply_at_its_place_and_repeats_do_nothing(sources):
    mixture = tokenfeed.Mixture(dict.fromkeys(sources, 1), rows=100)
    first, state = mixture.loader(10), None
    for step in (3, 5, 7):
        loader = mixture.loader(10)
        loader.exclude(sources[0].select([1, 2]))
        loader.exclude(sources[1].where("length > 6"))
        loader.change(weights={sources[0]: 1, sources[1]: 3})
        first.seek(step)
        loader.load_state_dict(state or saved(first))
        loader.exclude([{"source": 0, "example": 2}])
        loader.seek(step)
        state = saved(loader)
        assert [change["position"] for change in state["changes"]] == [30, 30, 30]


def test_phases_that_have_not_begun_may_be_edited(sources):
    a, b, c = sources
    start = tokenfeed.Mixture({a: 1}, rows=40)
    loader = start.then({b: 1}, rows=40).then({a: 1, b: 1}, rows=9).loader(10)
    for steps, fits in ((4, True), (5, False)):
        loader.seek(steps)
        edited = start.then({c: 1, a: 1}, rows=20).loader(10)
        if fits:
            edited.load_state_dict(saved(loader))
            assert shares(draws(edited)) == [10, 10, 0]
        else:
            with pytest.raises(tokenfeed.StateError, match="each phase draws"):
                edited.load_state_dict(saved(loader))


def test_a_large_exclusion_stays_a_condition(from_tokens):
    examples = counting(*[2, 3, 4] * 4000)
    gone = {token for example in examples if len(example) != 3 for token in example}
    for options in ({}, {"layout": "window", "max_length": 5}):
        data = tokenfeed.Dataset(from_tokens(examples), **options)
        loader = data.loader(4096, shuffle=True)
        loader.exclude(data.where("length != 3"))
        assert len(json.dumps(loader.state_dict()["changes"])) < 200
        tokens = {token for batch in loader for token in batch["input_ids"].flatten().tolist()}
        assert not tokens & gone
        assert len(tokens) > 11_000  # a token is no input if it only ends or starts a window of blanks


def test_an_epoch_from_before_an_append_is_traced_while_the_state_knows_it(from_tokens):
    path = from_tokens(DATA[0][:50])
    loader = tokenfeed.Dataset(path).loader(4, shuffle=True)
    loader.exclude([{"example": number} for number in range(20)])
    loader.seek(3, epoch=1)
    state, records, batches = saved(loader), loader.records(20), list(map(plain, loader))
    from_tokens(DATA[0][50:], out=path, append=True)
    grown = tokenfeed.Dataset(path).loader(4, shuffle=True)
    grown.load_state_dict(state)
    assert (grown.records(20), list(map(plain, grown))) == (records, batches)
    assert [record["example"] for record in grown.records(26)] == [
        OWNER[row[0]][1] for row in next(iter(grown))["input_ids"].tolist()
    ]
    with pytest.raises(tokenfeed.OptionError, match="before an append"):
        grown.records(0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda loader, a, b: loader.exclude([1, 2]), "a view, or records"),
        (lambda loader, a, b: loader.exclude([{"example": 120}]), "from 0 to 119"),
        (lambda loader, a, b: loader.exclude(b), "does not read"),
        (lambda loader, a, b: loader.exclude(a), "nearly all"),
        (lambda loader, a, b: loader.change(weights={a: 1}), "only a mixture"),
        (lambda loader, a, b: loader.records(-1), "step is -1"),
        (
            lambda loader, a, b: tokenfeed.Mixture({a: 1}, rows=9).loader(1).change(weights={a: np.nan}),
            "weights",
        ),
        (
            lambda loader, a, b: tokenfeed.Mixture({a: 1, b: 1}, rows=9).loader(1).exclude(a.records()),
            "no source",
        ),
    ],
)
def test_mistakes_are_named_and_change_nothing(sources, call, message):
    loader = sources[0].loader(4)
    with pytest.raises(tokenfeed.OptionError, match=message):
        call(loader, *sources[:2])
    assert "changes" not in loader.state_dict()


def test_a_shared_server_traces_and_changes_and_show_replays_the_state(paths, serve, cli, tmp_path):
    address = serve(f"a={paths[0]}", f"b={paths[1]}").address
    a, b = (tokenfeed.Dataset(name, server=address) for name in "ab")
    loader = tokenfeed.Mixture({a.where("length > 9"): 1}, rows=50).loader(
        2, rank=1, world_size=2, accumulation=2
    )
    loader.exclude(a.select([record["example"] for record in loader.records(3)]))
    loader.change(weights={b: 1, a.where("length > 9"): 3})
    (tmp_path / "state.json").write_text(json.dumps(loader.state_dict()))
    shown = cli("show", paths[1], paths[0], "--state", tmp_path / "state.json", "--step", 3).stdout
    firsts = [DATA[record["source"]][record["example"]][0] for record in loader.records(3)]
    assert len(firsts) == 8
    assert [token for token in map(int, re.findall(r"⟫\s*(\d+)", shown)) if token in firsts] == firsts
    assert (
        "none of the datasets" in cli("show", paths[0], "--state", tmp_path / "state.json", ok=False).stderr
    )


def test_no_example_stands_in_for_all_the_short_ones(from_tokens):
    data = tokenfeed.Dataset(from_tokens(counting(*range(2, 202))), keys=["example_ids"])
    loader = data.loader(200, shuffle=True)
    loader.exclude(data.where("example < 80"))
    counts = collections.Counter(next(iter(loader))["example_ids"].tolist())
    assert min(counts) == 80
    assert max(counts.values()) < 9


def test_a_load_carries_over_only_the_weights_that_still_hold(sources):
    a, b, c = sources
    loader = tokenfeed.Mixture({a: 1, b: 1}, rows=40).then({c: 1}, rows=40).loader(10)
    batches, start = iter(loader), saved(loader)
    for _ in range(3):
        next(batches)
        loader.change(weights={a: 1})
    loader.load_state_dict(start)
    assert shares(draws(itertools.islice(loader, 6))) == [40, 0, 20]
    loader.load_state_dict(saved(loader))
    assert shares(draws(loader)) == [0, 0, 20]


def test_a_change_after_a_peek_applies_where_the_next_iteration_starts(sources):
    loader = tokenfeed.Mixture({sources[0]: 1, sources[1]: 1}, rows=60).loader(10)
    first = draws([next(iter(loader))])
    loader.exclude(loader.records(0))
    loader.change(weights={sources[0]: 1})
    drawn = draws(loader)
    assert shares(drawn) == [60, 0, 0]
    assert not set(first) & set(drawn)


def test_weights_that_hold_already_move_no_row_and_earlier_ones_replace_later(sources):
    a, b, _ = sources
    mixture = tokenfeed.Mixture({a: 1, b: 3}, rows=100)
    loader = mixture.loader(10)
    loader.change(weights={a: 0.25, b: 0.75})
    assert draws(loader) == draws(mixture.loader(10))
    for step, source in (6, a), (2, b):
        loader.seek(step, epoch=0)
        loader.change(weights={source: 1})
    loader.exclude(mixture.where("example < 3"))
    loader.exclude(a)  # it is drawn from no more
    assert shares(draws(loader)) == [0, 80, 0]


def test_a_growing_list_stores_each_example_once(sources):
    loader = sources[0].loader(4)
    for count in range(1, 5):
        loader.exclude([{"example": number} for number in range(count)])
    assert [change["exclude"]["examples"] for change in saved(loader)["changes"]] == [[0], [1], [2], [3]]


def test_an_edit_may_not_cut_a_source_in_use_into_other_blocks(sources):
    mixture = tokenfeed.Mixture({sources[0]: 1, sources[1]: 0}, rows=40)
    options = {"shuffle": "block", "block_tokens": 1, "blocks_per_group": 128}
    loader = mixture.loader(4, **options)
    loader.change(weights={sources[1]: 1})
    with pytest.raises(tokenfeed.StateError, match="first phase that names it"):
        mixture.then({sources[1]: 1}, rows=9).loader(4, **options).load_state_dict(saved(loader))


def test_an_exclusion_by_origin_is_refused_once_it_names_others(tmp_path):
    def build(name):
        (tmp_path / name).write_text('{"ids": [1, 2]}\n')
        (tmp_path / "z.jsonl").write_text('{"ids": [3, 4]}\n')
        out = tmp_path / f"{name}.data"
        tokenfeed.build([tmp_path / name, tmp_path / "z.jsonl"], out=out, tokens="ids", quiet=True)
        return tokenfeed.Dataset(out)

    data = build("bad.jsonl")
    loader = data.loader(2)
    loader.exclude(data.where("file == 'bad.jsonl'"))
    with pytest.raises(tokenfeed.StateError, match="now gives other examples"):
        build("renamed.jsonl").loader(2).load_state_dict(saved(loader))


def test_a_kept_column_named_source_is_not_taken_for_a_sources_number(tmp_path, sources):
    rows = [{"ids": [n, n], "source": 1} for n in range(1, 9)]
    tokenfeed.build(rows, out=tmp_path / "data", tokens="ids", keep=["source"], quiet=True)
    data = tokenfeed.Dataset(tmp_path / "data", keys=["input_ids", "source_ids", "example_ids"])
    loader = data.with_options(keys=["example_ids"]).loader(2)
    assert [(record["source"], record["kept_source"]) for record in loader.records(0)] == [(0, 1)] * 2
    loader.exclude(loader.records(0))
    loader.exclude(data[2:4].records())
    assert min(number for batch in loader for number in batch["example_ids"].tolist()) == 4
    with pytest.raises(tokenfeed.OptionError, match="no source"):
        tokenfeed.Mixture({data: 1, sources[1]: 1}, rows=9).loader(1).exclude(data[:1].records())


def test_what_could_not_take_effect_is_refused(paths, sources):
    data = tokenfeed.Dataset(paths[0], keys=["input_ids"], **WINDOW)
    with pytest.raises(tokenfeed.OptionError, match="no labels"):
        data.loader(2).exclude(data.select([0]))
    loader = (
        tokenfeed.Mixture({sources[0]: 1}, rows=40)
        .then({sources[1]: 1}, rows=9)
        .loader(4, group_by_length=True)
    )
    loader.seek(1)
    with pytest.raises(tokenfeed.OptionError, match="the phase ends first"):
        loader.change(weights={sources[1]: 1})


def test_weights_that_change_at_every_step_favour_no_source(sources):
    loader = tokenfeed.Mixture(dict.fromkeys(sources, 1), rows=10**6).loader(2)
    batches, drawn = iter(loader), []
    for step in range(400):
        loader.change(weights=dict(zip(sources, [0.6 + step % 2 / 1000, 0.37, 0.03], strict=True)))
        drawn += draws([next(batches)])
    assert np.allclose(shares(drawn), [480, 296, 24], atol=[25, 25, 12])


def test_a_script_that_changes_and_then_loads_may_be_run_again(sources):
    a, b, c = sources

    def run(weights, state):
        loader = tokenfeed.Mixture({a: 1, b: 1}, rows=40).then({c: 1}, rows=40).loader(10)
        loader.change(weights=weights)
        loader.load_state_dict(state or saved(loader))
        return loader

    first = run({a: 1}, None)
    first.seek(5)
    assert shares(draws(run({a: 1}, saved(first)))) == [0, 0, 30]
    assert shares(draws(run({b: 1}, saved(first)))) == [0, 30, 0]


def test_records_of_other_data_are_refused(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.jsonl").write_text('{"ids": [1, 2]}\n' * 3)
        tokenfeed.build(tmp_path / f"{name}.jsonl", out=tmp_path / name, tokens="ids", quiet=True)
    loader = tokenfeed.Dataset(tmp_path / "a").loader(1)
    with pytest.raises(tokenfeed.OptionError, match="not of this run's data"):
        loader.exclude(tokenfeed.Dataset(tmp_path / "b")[:1].records())
    assert "changes" not in loader.state_dict()
