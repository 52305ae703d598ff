"""Every layout and order obeys the same laws. Tokens equal their place, so each names its example."""

import collections
import itertools
import json
import math
import random

import numbered_words
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numbered_words import spell
from reference import count_labels, counting, plain, take_steps

import tokenfeed

seeded = settings(derandomize=True, deadline=None, max_examples=12, database=None)
EXAMPLES = counting(*np.random.default_rng(1).integers(2, 40, 150))
OTHERS = counting(*np.random.default_rng(2).integers(2, 12, 30), first=70_000)

WAYS = {
    "pad": ({}, {}),
    "filtered": ({"drop_shorter_than": 5, "drop_longer_than": 30, "split": "train[7:]"}, {}),
    "window": ({"layout": "window", "max_length": 16}, {}),
    "separated": ({"layout": "window", "max_length": 16, "separate_documents": True}, {}),
    "pack": ({"layout": "pack", "max_length": 16}, {}),
    "spread": ({"layout": "pack", "max_length": 50, "packing": "spread"}, {}),
    "filtered pack": (
        {"layout": "pack", "max_length": 32, "drop_shorter_than": 5, "split": "train[:99]"},
        {},
    ),
    "group_by_length": ({}, {"group_by_length": True}),
    "max_tokens": ({"drop_shorter_than": 5}, {"max_tokens": 100}),
    "view": ({"drop_shorter_than": 5}, {"group_by_length": True}),
    "view by max_tokens": ({}, {"max_tokens": 100}),
    "view of windows": ({"layout": "window", "max_length": 16}, {}),
    "view, packed": ({"layout": "pack", "max_length": 16}, {}),
    "balanced": ({}, {}),
    "balanced windows": ({"layout": "window", "max_length": 2}, {}),
    "mixed view": ({"layout": "window", "max_length": 16}, {}),
    "mixed view, separated": ({"layout": "window", "max_length": 16, "separate_documents": True}, {}),
    "mixed pad": ({}, {"group_by_length": True}),
    "mixed window": ({"layout": "window", "max_length": 16}, {}),
    "mixed pack": ({"layout": "pack", "max_length": 16}, {}),
    "mixed pack by source": ({"layout": "pack", "max_length": 16}, {"one_source": True}),
    "unpaired": ({}, {}),
    "view of unpaired": ({}, {"group_by_length": True}),
    "texts": ({"negatives": 2}, {}),
    "view of texts": ({}, {}),
    "distinct texts": ({"negatives": 2}, {"no_duplicates": True}),
    "view of distinct texts": ({}, {"no_duplicates": True}),
    "mixed distinct texts": ({}, {"no_duplicates": True}),
    "mixed distinct texts by source": ({}, {"no_duplicates": True, "one_source": True}),
}
# The rows in a step, for the orders that depend on them.
STEP_ROWS = 12


@pytest.fixture(scope="module")
def paths(from_tokens, tmp_path_factory):
    def from_words(records, **options):
        out = tmp_path_factory.mktemp("words") / "data"
        tokenfeed.build(records, out=out, tokenizer=numbered_words.tokenizer(), quiet=True, **options)
        return out

    def texts(examples):
        """Neighbours share their second text."""
        records = [
            {
                "a": spell(*e),
                "b": spell(60_000 + n // 2, len(examples)),
                "c": [spell(e[0], i) for i in (1, 2, 3)],
            }
            for n, e in enumerate(examples)
        ]
        return from_words(records, texts=["a", "b", "c"])

    replies = [{"p": spell(e[0]), "c": " " + spell(*e[1:]), "good": e[0] % 2 == 0} for e in EXAMPLES]
    return {
        "texts": (texts(EXAMPLES), texts(OTHERS)),
        "unpaired": (from_words(replies, prompt="p", completion="c", label="good"),),
        "": (from_tokens(EXAMPLES), from_tokens(OTHERS)),
    }


class Way:
    def __init__(self, name, paths):
        self.name, (self.options, self.schedule) = name, WAYS[name]
        self.kind = next(kind for kind in paths if kind in name)
        self.key, paths = "a_input_ids" if self.kind == "texts" else "input_ids", paths[self.kind]
        self.fixes_steps = bool(self.schedule.keys() & {"no_duplicates", "one_source"})
        self.dataset = tokenfeed.Dataset(paths[0], **self.options)
        self.examples = {"train[7:]": EXAMPLES[7:], "train[:99]": EXAMPLES[:99]}.get(
            self.options.get("split"), EXAMPLES
        )
        if "view" in name:
            view = self.dataset.select(range(len(self.dataset.column("example")) - 1, 9, -1))
            self.dataset = view.where("length != 20").train_test_split(0.2)["train"]
            self.examples = [EXAMPLES[number] for number in self.dataset.column("example")]
        if name.startswith("balanced"):
            self.dataset = self.dataset.where("length > 25").balanced("length", rows=50)
        if name.startswith("mixed"):
            other = tokenfeed.Dataset(paths[1], **self.options)
            self.dataset = tokenfeed.Mixture({self.dataset: 2, other: 1}, rows=60).then({other: 1}, rows=7)

    def loader(self, size, **options):
        sizes = {} if "max_tokens" in self.schedule else {"batch_size": size}
        if self.fixes_steps:
            each = STEP_ROWS // options.get("world_size", 1)
            size = math.gcd(size, each)
            sizes, options = {"batch_size": size}, {**options, "accumulation": each // size}
        return self.dataset.loader(shuffle=True, **sizes, **self.schedule, **options)

    def units(self, loader):
        """For each step, the real tokens of each position that it took."""
        for batch in loader:
            rows = [[token for token in row if token] for row in batch[self.key][: loader.real_rows].tolist()]
            yield [list(itertools.chain(*rows))][: len(rows)] if "max_tokens" in self.schedule else rows

    def order(self, loaders):
        steps = zip(*map(self.units, loaders), strict=True)
        return [unit for step in steps for units in step for unit in units]


@pytest.fixture(scope="module", params=WAYS)
def way(request, paths):
    return Way(request.param, paths)


@seeded
@given(seed=st.integers(0, 99))
def test_each_token_comes_once_an_epoch_in_a_new_order(way, seed):
    loader = way.loader(5, seed=seed)
    steps = len(loader)
    epochs = [list(way.units(loader)) for _ in range(2)]
    assert len(epochs[0]) == len(epochs[1]) == steps
    assert epochs[0] != epochs[1]
    for epoch in epochs:
        tokens = [token for step in epoch for unit in step for token in unit]
        if way.name.startswith("mixed"):
            # The first source is large enough not to repeat within the mixture's first epoch.
            first = [token for token in tokens if token < 70_000]
            assert epoch is epochs[1] or len(first) == len(set(first))
        elif way.name.startswith("balanced"):
            length_of = {token: len(example) for example in EXAMPLES for token in example}
            rows = collections.Counter(length_of[unit[0]] for step in epoch for unit in step)
            assert sorted(rows) == list(range(26, 40))
            assert set(rows.values()) == {3, 4}
        elif way.options.get("layout") == "window":
            own = {token for example in way.examples for token in example}
            assert len(own & set(tokens)) == len(tokens) == (len(own) - 1) // 16 * 16
        else:
            least, most = way.options.get("drop_shorter_than", 0), way.options.get("drop_longer_than", 99)
            assert sorted(tokens) == sorted(
                token for e in way.examples if least <= len(e) <= most for token in e
            )


@seeded
@given(size=st.integers(1, 9), world_size=st.integers(2, 5))
def test_the_global_order_is_the_same_on_any_world_size(way, size, world_size):
    assume(STEP_ROWS % world_size == 0 or not way.fixes_steps)
    ranks = [way.loader(size, rank=rank, world_size=world_size) for rank in range(world_size)]
    assert way.order(ranks) == way.order([way.loader(4)])


@seeded
@given(data=st.data(), size=st.integers(1, 6), world_size=st.integers(1, 3))
def test_a_run_resumes_from_any_step_on_any_world_size(way, data, size, world_size):
    whole = way.loader(4)
    whole.set_epoch(1)
    done = data.draw(st.integers(0, len(whole) - 1))
    done -= done % whole.options.get("accumulation", 1)
    before = [unit for step in itertools.islice(way.units(whole), done) for unit in step]
    state = json.loads(json.dumps(whole.state_dict()))
    ranks = [way.loader(size, rank=rank, world_size=world_size) for rank in range(world_size)]
    for loader in ranks:
        loader.load_state_dict(state)
    whole.set_epoch(1)
    assert before + way.order(ranks) == way.order([whole])
    whole.seek(len(whole) + done, epoch=0)
    assert whole.state_dict() == state


@pytest.mark.parametrize("world_size", [1, 3])
@pytest.mark.parametrize(
    "way", [name for name, (options, _) in WAYS.items() if "layout" not in options], indirect=True
)
def test_records_name_the_rows_of_a_step_and_an_exclusion_moves_no_other(way, world_size):
    first_token = {
        (source, n): e[0] for source, data in enumerate([EXAMPLES, OTHERS]) for n, e in enumerate(data)
    }

    def run(excluded):
        loaders = [way.loader(2, rank=rank, world_size=world_size) for rank in range(world_size)]
        for loader in loaders:
            loader.exclude(excluded)
        accumulation, found = loaders[0].options.get("accumulation", 1), []
        batches = list(zip(*loaders, strict=True))
        for number, first in enumerate(range(0, len(batches), accumulation)):
            step = batches[first : first + accumulation]
            records = loaders[0].records(number, ["example"])
            rows = [row[0] for ranks in step for batch in ranks for row in batch[way.key].tolist()]
            assert [first_token[r.get("source", 0), r["example"]] for r in records] == rows
            found += records
        return loaders[0], found

    _, before = run([])
    excluded = [{"source": r.get("source", 0), "example": r["example"]} for r in before[3:40:9]]
    names = {(r["source"], r["example"]) for r in excluded}
    loader, after = run(excluded)
    for was, now in zip(before, after, strict=True):
        assert (now.get("source", 0), now["example"]) not in names
        assert now["substitute"] if (was.get("source", 0), was["example"]) in names else now == was
    asked = after[len(after) // 2]
    places = [(r["step"], r["rank"], r["row"]) for r in loader.steps_of([asked], epoch=0)]
    is_asked = [
        r for r in after if (r.get("source"), r["example"]) == (asked.get("source"), asked["example"])
    ]
    assert places == [(r["step"], r["rank"], r["row"]) for r in is_asked]


ENDINGS = [
    {},
    {"last_step": "even"},
    {"last_step": "exact"},
    {"drop_last": True},
    {"epochs": 2},
    {"epochs": None},
]


@pytest.mark.parametrize("ending", range(len(ENDINGS)))
@pytest.mark.parametrize(
    "way", [name for name in WAYS if "texts" not in name and "unpaired" not in name], indirect=True
)
def test_a_step_counts_its_labels_and_keeps_its_rows_under_balance(way, ending):
    draw = random.Random(f"{way.name} {ending}").randint
    size, world_size, accumulation, excluded = draw(2, 5), draw(1, 3), draw(1, 4), 150 * draw(0, 1)

    def steps(**options):
        options |= {"world_size": world_size, "accumulation": accumulation, **ENDINGS[ending]}
        loaders = [way.loader(size, rank=rank, **options) for rank in range(world_size)]
        for loader in loaders:
            loader.exclude([{"source": 0, "example": number} for number in range(0, excluded, 3)])
        for step in take_steps(
            loaders, loaders[0].options["accumulation"], None if options.get("epochs", 1) else 60
        ):
            assert {told for _, told in step} == {sum(count_labels(batch) for batch, _ in step)}
            keys = "input_ids", "shift_labels"
            rows = (
                row for batch, _ in step for row in zip(*(batch[key].tolist() for key in keys), strict=True)
            )
            yield sorted([pair for pair in zip(*row, strict=True) if pair[0]] for row in rows)

    unbalanced = list(steps())
    assert unbalanced
    if way.options.get("layout") != "window" or "separated" in way.name:
        assert list(steps(balance=True)) == unbalanced


@pytest.mark.parametrize("packing", ["best_fit", "spread"])
@pytest.mark.parametrize("flatten", [False, True])
@pytest.mark.parametrize("length", [1, 16, 3000])
def test_packed_keys_follow_from_the_examples(from_tokens, packing, flatten, length):
    examples = counting(2500, 4000, 700, 1800, 3000) if length == 3000 else EXAMPLES[:40]
    dataset = tokenfeed.Dataset(
        from_tokens(examples), layout="pack", max_length=length, packing=packing, flatten=flatten
    )
    pieces = {e[i]: e[i : i + length] for e in examples for i in range(0, len(e), length)}
    for batch in dataset.loader(3, shuffle=True):
        segments = []
        for row in batch["input_ids"].tolist():
            while row:
                segments.append(pieces.pop(row[0]) if row[0] else [0] * len(row))
                row = row[len(segments[-1]) :]
        ends = [0, *itertools.accumulate(map(len, segments))]
        assert (
            len(batch["input_ids"]) == 1 and all(map(any, segments))
            if flatten
            else batch["labels"].shape[1] == length
        )
        assert plain(
            {key: value.flatten() if hasattr(value, "shape") else value for key, value in batch.items()}
        ) == {
            "input_ids": [token for s in segments for token in s],
            "labels": [token or -100 for s in segments for token in [0, *s[1:]]],
            "shift_labels": [token or -100 for s in segments for token in [*s[1:], 0]],
            "position_ids": [place for s in segments for place in range(len(s))],
            "cu_seq_lens_q": ends,
            "cu_seq_lens_k": ends,
            "max_length_q": max(map(len, segments)),
            "max_length_k": max(map(len, segments)),
            "use_cache": False,
        }
        assert (str(batch["cu_seq_lens_q"].dtype), type(batch["max_length_q"])) == ("torch.int32", int)
        assert batch["use_cache"] is False
    assert not pieces

    (joined,) = dataset.__getitems__([0, 1])
    assert list(joined) == ["input_ids", "labels", "shift_labels", "position_ids", "use_cache"]
    for key in ("input_ids", "labels", "position_ids"):
        assert joined[key].tolist() == dataset[0][key].tolist() + dataset[1][key].tolist()
