"""Whole optimizer steps: their labels and their balance. test_laws.py has what holds for every layout."""

import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import counting, plain

import tokenfeed

seeded = settings(derandomize=True, deadline=None, max_examples=25, database=None)
EXAMPLES = counting(*np.ceil(np.random.default_rng(4).lognormal(2.5, 1, 400)).astype(int) + 1)
WORDS = ["the", "of", "and", "to", "in", "is", "that", "it", "was", "for", "on"]
SEPARATED = {"layout": "window", "max_length": 48, "separate_documents": True}


@pytest.fixture(scope="module")
def path(from_tokens):
    return from_tokens(EXAMPLES)


@pytest.fixture(scope="module")
def packed(path):
    return tokenfeed.Dataset(path, layout="pack", max_length=64)


def ranks_of(dataset, size, count, **options):
    return [dataset.loader(size, rank=rank, world_size=count, **options) for rank in range(count)]


def saved(loader):
    return json.loads(json.dumps(loader.state_dict()))


def rows_of(step):
    return sorted(tuple(row) for batch, _ in step for row in batch["input_ids"].tolist())


def check_counts(loaders, batches=None, accumulation=None):
    accumulation = accumulation or loaders[0].options.get("accumulation", 1)
    steps = reference.take_steps(loaders, accumulation, batches)
    assert steps
    for step in steps:
        assert {told for _, told in step} == {sum(reference.count_labels(batch) for batch, _ in step)}
    return steps


def record(number):
    words = [WORDS[(number + place) % len(WORDS)] for place in range(2 + number * 7 % 23)]
    tags = ["xyz"[place % 3] for place in range(len(words))]
    other = " " + " ".join(words[: 1 + number % 13])
    return {"text": " ".join(words), "other": other, "words": words, "tags": tags, "label": "xyz"[number % 3]}


REPLIES = {"prompt": "text", "completion": "other", "eos_token": "[SEP]"}
PACK = {"layout": "pack", "max_length": 24}
OBJECTIVES = {
    "documents, cut": ({}, {"layout": "pad", "max_length": 9}),
    "windows with no shift_labels": ({}, {"layout": "window", "max_length": 9, "keys": ["labels"]}),
    "separated with no shift_labels": ({}, SEPARATED | {"max_length": 9, "keys": ["labels"]}),
    "flattened": ({}, PACK | {"flatten": True}),
    "replies": (REPLIES, {"max_length": 20}),
    "replies, cut on the left": (REPLIES, {"max_length": 7, "truncation_side": "left"}),
    "packed replies": (REPLIES, PACK),
    "replies mixed with documents": (REPLIES, {"layout": "pad", "max_length": 20}),
    "packed replies mixed with documents": (REPLIES, PACK),
    "masks": ({"task": "mlm"}, {"layout": "pad", "max_length": 16}),
    "packed masks": ({"task": "mlm"}, PACK),
    "masked windows": ({"task": "mlm"}, SEPARATED),
    "tags": ({"words": "words", "tags": "tags"}, {"max_length": 12}),
    "seq2seq": ({"target": "other"}, {"max_length": 12, "max_target_length": 8}),
    "classes": ({"label": "label"}, {}),
}


@pytest.mark.filterwarnings("ignore:.*max_length=")
@pytest.mark.parametrize("name", OBJECTIVES)
def test_each_objective_is_counted_and_balanced(made, tmp_path, name):
    def build(out, **options):
        rows = map(record, range(70))
        tokenfeed.build(rows, out=tmp_path / out, tokenizer=made / "word_piece", quiet=True, **options)
        return tokenfeed.Dataset(tmp_path / out, **OBJECTIVES[name][1])

    dataset = own = build("own", **OBJECTIVES[name][0])
    if "mixed" in name:
        dataset = tokenfeed.Mixture({build("documents"): 1, own: 2}, rows=80)
    for balance in (False, "windows with" not in name):
        loaders = ranks_of(dataset, 2, 3, accumulation=2, shuffle=True, balance=balance)
        check_counts(loaders)
        for loader in loaders:
            loader.exclude(own.where("example % 3 == 0"))
        check_counts(loaders)


@pytest.mark.parametrize("name", ["blocks", "mixed blocks", "balanced view"])
def test_packed_rows_are_counted_in_any_order(packed, name):
    dataset = packed.where("length > 6").where("length < 12").balanced("length") if "view" in name else packed
    if "mixed" in name:
        dataset = tokenfeed.Mixture({packed: 2, packed.where("length > 9"): 1}, rows=50)
    blocks = {"shuffle": "block", "block_tokens": 200, "blocks_per_group": 3} if "blocks" in name else {}
    check_counts(ranks_of(dataset, 3, 2, accumulation=2, balance=True, **blocks))


def test_labels_that_cannot_be_counted_are_refused(packed):
    loader = packed.with_options(keys=["input_ids"]).loader(2)
    batches = iter(loader)
    next(batches)
    with pytest.raises(tokenfeed.OptionError, match="these batches have neither"):
        loader.step_labels  # noqa: B018
    assert len(list(batches)) == len(loader) - 1


def test_a_count_comes_after_a_batch_and_then_with_each(packed, monkeypatch):
    loader, calls = packed.loader(2, accumulation=3), []
    describe = loader._describe
    monkeypatch.setattr(loader, "_describe", lambda request: calls.append(request) or describe(request))
    for _ in range(2):
        with pytest.raises(tokenfeed.OptionError, match="after taking a step's first batch"):
            loader.step_labels  # noqa: B018
        next(iter(loader))
        assert not loader._latest[0].step_labels  # nobody has asked yet
        loader.seek(0)
    check_counts([loader])
    assert sum(request.count_labels for request in calls) == 1


@settings(seeded, max_examples=15)
@given(data=st.data(), epochs=st.sampled_from([1, 2, None]), balance=st.booleans())
def test_steps_count_from_where_a_loop_would_count_them(packed, data, epochs, balance):
    """That is a loaded state's own step, or else the start of the epoch that was sought or begun afresh."""
    options = {"shuffle": True, "epochs": epochs, "accumulation": 3}
    earlier = packed.loader(7, shuffle=True, epochs=epochs)
    earlier.seek(data.draw(st.integers(0, 30)))
    loaders, twins = ranks_of(packed, 4, 2, balance=balance, **options), ranks_of(packed, 4, 2, **options)
    for loader in loaders + twins:
        loader.load_state_dict(saved(earlier))
    for move in data.draw(st.lists(st.sampled_from(["afresh", "seek", "reload"]), min_size=1, max_size=3)):
        steps = check_counts(loaders, 6)
        assert list(map(rows_of, steps)) == list(map(rows_of, reference.take_steps(twins, 3, 6)))
        epoch, batches = data.draw(st.integers(0, 3)), 3 * data.draw(st.integers(0, 4))
        for loader in loaders + twins:
            if move == "seek":
                loader.seek(batches, epoch=epoch)
            elif move == "reload":
                loader.load_state_dict(saved(loader))
            else:
                loader.set_epoch(loader.epoch)
    last = check_counts(loaders, 3)[0]
    step = loaders[0].exclude([])["step"] - 1
    held = {(r["rank"], r["batch"], r["row"], r["example"]) for r in loaders[0].records(step, ["length"])}
    owner = {token: number for number, example in enumerate(EXAMPLES) for token in example}
    by_rank = len(last) // 2
    assert held == {
        (*divmod(nth, by_rank), row, owner[token])
        for nth, (batch, _) in enumerate(last)
        for row, tokens in enumerate(batch["input_ids"].tolist())
        for token in filter(None, tokens)
    }


@seeded
@given(
    separated=st.booleans(),
    size=st.integers(1, 4),
    count=st.integers(1, 4),
    accumulation=st.integers(1, 4),
    width=st.sampled_from([1, 4096]),
)
def test_balance_deals_as_the_reference_does(path, separated, size, count, accumulation, width):
    if separated:
        dataset = tokenfeed.Dataset(path, **SEPARATED)
        rows = reference.window_rows(reference.with_places(EXAMPLES), 48, True, 0, 0)
        edges = (reference.collate_separated([row], 48)["cu_seq_lens_q"] for row in rows)
        lengths = [np.diff(own).tolist() for own in edges]
    else:
        dataset = tokenfeed.Dataset(path, layout="pad", max_length=48)
        rows = reference.pad_rows(EXAMPLES, True, 0, 0)
        lengths = [[min(len(tokens), 48)] for _, tokens in rows]
    costs = [reference.cost(own, width) for own in lengths]
    rows = reference.balance(rows, costs, size, count, accumulation, not separated, reference.epoch_key(0, 0))
    loaders = ranks_of(
        dataset, size, count, accumulation=accumulation, shuffle=True, balance=True, model_width=width
    )
    for rank, loader in enumerate(loaders):
        for batch, (picked, _) in zip(loader, reference.deal(rows, size, rank, count, False), strict=True):
            if loader.real_rows == size:  # the rest are filled from the plain order
                want = (
                    reference.collate_separated(picked, 48)
                    if separated
                    else reference.collate_pad(picked, 48)
                )
                assert batch["input_ids"].tolist() == want["input_ids"]


@pytest.mark.parametrize(
    ("options", "count", "size"),
    [
        (SEPARATED, 8, 1),
        (SEPARATED, 4, 3),
        ({"layout": "pack"}, 4, 3),
        ({"layout": "pack", "flatten": True}, 8, 1),
        ({"layout": "pack"}, 130, 1),  # so many ranks are sorted in another way
    ],
)
def test_ranks_wait_far_less(from_tokens, options, count, size):
    lengths = np.random.default_rng(0).lognormal(3, 1.2, 30 * count * size).astype(int) + 2
    dataset = tokenfeed.Dataset(from_tokens([[1] * n for n in lengths]), **options | {"max_length": 128})
    waits = []
    for chosen in ({}, {"balance": True, "model_width": 1}):
        loaders = ranks_of(dataset, size, count, accumulation=8, shuffle=True, **chosen)
        steps = (itertools.islice(loader, 8) for loader in loaders)
        costs = np.array(
            [[reference.cost(b["cu_seq_lens_q"].diff().tolist(), 1) for b in own] for own in steps]
        )
        waits.append((costs.max(0).sum() - costs.mean(0).sum(), costs.sum(1).max() - costs.sum(1).mean()))
    assert (np.array(waits[1]) < 0.5 * np.array(waits[0])).all()


def test_preference_pairs_are_balanced_by_their_longer_half(made, tmp_path):
    names = {"prompt": "text", "chosen": "other", "rejected": "label", "eos_token": "[SEP]"}
    tokenfeed.build(map(record, range(48)), out=tmp_path / "pairs", tokenizer=made / "word_piece", **names)
    loader = tokenfeed.Dataset(tmp_path / "pairs").loader(4, accumulation=12, balance=True)
    lengths = [batch["attention_mask"].sum(1).view(2, -1).amax(0).tolist() for batch in loader]
    assert all(min(first) >= max(second) for first, second in itertools.pairwise(lengths))


def test_the_middle_of_a_balanced_step_resumes_only_as_it_was(packed):
    options = {"batch_size": 2, "rank": 1, "world_size": 2, "accumulation": 4, "balance": True}
    mixture = tokenfeed.Mixture({packed: 1}, rows=20)
    whole = mixture.then({packed: 1}, rows=40).loader(**options)
    batches = iter(whole)
    states = [saved(whole) for _ in itertools.islice(batches, 5)]
    resumed = whole.dataset.loader(**options)
    resumed.load_state_dict(states[4])
    assert list(map(plain, resumed)) == list(map(plain, batches))
    changes = (
        {"batch_size": 4},
        {"world_size": 3},
        {"accumulation": 2},
        {"balance": False},
        {"model_width": 8},
    )
    others = [whole.dataset.loader(**options | change) for change in changes]
    others.append(mixture.then({packed.where("example > 9"): 1}, rows=40).loader(**options))
    for other in others:
        with pytest.raises(tokenfeed.StateError, match=r"after 1 of the 4 batches.*\n.*world_size=2, acc"):
            other.load_state_dict(states[4])
        other.load_state_dict(states[3])
        assert other.records(0) == whole.records(0)


def test_flatten_moves_no_row(from_tokens):
    """A state does not hold it, so it may change in the middle of a step, and `show` goes without it."""
    padded = tokenfeed.Dataset(
        from_tokens(counting(*range(22, 32), *range(44, 65))), layout="pack", max_length=64
    )
    loaders = (
        dataset.loader(1, accumulation=32, balance=True, model_width=1)
        for dataset in (padded, padded.with_options(flatten=True))
    )
    first, second = ([batch["input_ids"][0, 0].item() for batch in loader] for loader in loaders)
    assert first == second


@pytest.mark.parametrize("balance", [False, True])
def test_a_seek_to_a_step_of_a_later_epoch_goes_on_as_the_whole_run(path, balance):
    def read(loader):
        return [(plain(batch), loader.step_labels) for batch in loader]

    dataset, options = tokenfeed.Dataset(path), {"epochs": 2, "accumulation": 4, "balance": balance}
    whole = read(dataset.loader(40, **options))  # an epoch has 10 batches
    for done in 2, 3, 6:
        resumed = dataset.loader(40, **options)
        resumed.seek(done, epoch=1)
        assert read(resumed) == whole[10 + done :]


@pytest.mark.parametrize("options", [{}, {"epochs": 2, "accumulation": 2, "balance": True}])
def test_rows_that_a_larger_batch_drops_at_a_resume_take_no_step(path, options):
    dataset, options = tokenfeed.Dataset(path, keys=["example_ids"]), options | {"drop_last": True}
    before, per_step = dataset.loader(30, **options), options.get("accumulation", 1)
    before.seek(12)  # 40 rows are left
    for loader in dataset.loader(50, **options), dataset.loader(50, **options):
        loader.load_state_dict(saved(before))
        before = loader
        assert loader.exclude([])["step"] == 12 // per_step
        assert loader.steps_of([{"example": 370}], epoch=0) == []
    first = [n for batch in itertools.islice(loader, per_step) for n in batch["example_ids"].tolist()]
    assert [record["example"] for record in loader.records(12 // per_step)] == first


def test_steps_on_which_the_ranks_would_not_agree_are_refused(packed):
    """A rank that passes over an epoch's last batch would start its later steps one batch early."""
    options = {"rank": 0, "world_size": 2, "accumulation": 2, "epochs": 2, "last_step": "exact"}
    loader = packed.loader(2, **options)
    next(iter(loader))
    for ask in lambda: loader.step_labels, lambda: packed.loader(2, balance=True, **options):
        with pytest.raises(tokenfeed.OptionError, match="ranks would not agree"):
            ask()


def test_a_source_may_join_in_a_step_that_was_resumed(packed):
    mixture, options = tokenfeed.Mixture({packed: 1}, rows=80), {"accumulation": 4, "balance": True}
    whole, resumed = mixture.loader(2, **options), mixture.loader(2, **options)
    whole.seek(5)
    resumed.load_state_dict(saved(whole))
    assert resumed.change(weights={packed.where("example < 9"): 1})["step"] == 2
    assert resumed.records(1) == whole.records(1)
    assert all(record["example"] < 9 for record in resumed.records(2))
    assert list(map(plain, itertools.islice(resumed, 3))) == list(map(plain, itertools.islice(whole, 3)))


def test_an_epoch_from_before_an_append_keeps_its_steps(from_tokens):
    path = from_tokens(EXAMPLES[:250])
    options = {"accumulation": 3, "balance": True, "shuffle": True, "epochs": None}
    before = ranks_of(tokenfeed.Dataset(path, **SEPARATED, fixed_edges=True), 2, 2, **options)
    want = check_counts(before, 12)[2:]
    before[0].seek(6)
    from_tokens(EXAMPLES[250:], out=path, append=True)
    after = ranks_of(tokenfeed.Dataset(path, **SEPARATED, fixed_edges=True), 2, 2, **options)
    for loader in after:
        loader.load_state_dict(saved(before[0]))
    assert list(map(rows_of, check_counts(after, 90)[:2])) == list(map(rows_of, want))


def test_steps_are_not_misnumbered_after_a_seek_back_over_an_append(from_tokens):
    path, options = from_tokens(EXAMPLES[:200]), {"batch_size": 10, "accumulation": 2}
    before = tokenfeed.Dataset(path).loader(**options)
    before.seek(4, epoch=1)
    from_tokens(EXAMPLES[200:], out=path, append=True)
    loader = tokenfeed.Dataset(path).loader(**options)
    loader.load_state_dict(saved(before))
    loader.seek(0, epoch=0)
    assert [len(list(loader)) for _ in range(2)] == [40, 20]
    assert loader.records(19)[-1]["example"] == 399
    with pytest.raises(tokenfeed.OptionError, match="went back over an append"):
        loader.records(30)


def test_ranks_that_share_a_server_get_the_same_steps(path, packed, serve):
    shared = tokenfeed.Dataset(path.name, server=serve(path).address, layout="pack", max_length=64)
    options = {"accumulation": 2, "balance": True, "shuffle": True}

    def read(loader):
        return [(plain(batch), loader.step_labels) for batch in loader]

    with ThreadPoolExecutor(8) as pool:
        loaders = [*ranks_of(shared, 1, 4, **options), *ranks_of(shared, 1, 4, seed=1, **options)]
        got = list(pool.map(read, loaders))
    assert got[:4] == list(map(read, ranks_of(packed, 1, 4, **options)))
    assert got[4:] == list(map(read, ranks_of(packed, 1, 4, seed=1, **options)))


def test_show_decodes_a_balanced_step_of_a_saved_run(path, cli, tmp_path):
    loader = tokenfeed.Dataset(path).loader(1, rank=1, world_size=2, accumulation=2, balance=True)
    (tmp_path / "state.json").write_text(json.dumps(loader.state_dict()))
    shown = cli("show", path, "--state", tmp_path / "state.json", "--step", 1, "--rank", 1).stdout
    want = [record["example"] for record in loader.records(1) if record["rank"] == 1]
    assert [int(part.split()[0]) for part in shown.split("example ")[1:]] == want


@pytest.mark.parametrize(
    ("options", "schedule", "message"),
    [
        ({"layout": "window", "max_length": 8}, {"balance": True}, "plain windows all cost the same"),
        ({"layout": "pad", "max_length": 8, "padding": "max_length"}, {"balance": True}, "all rows cost"),
        ({}, {"model_width": 8}, "only with balance=True"),
        ({}, {"balance": True, "model_width": 0}, "model_width is 0"),
        ({}, {"balance": True, "accumulation": 2**16, "rank": 0, "world_size": 9}, "at most 1048576"),
    ],
)
def test_a_balance_that_cannot_be_had_is_refused(path, options, schedule, message):
    with pytest.raises(tokenfeed.OptionError, match=message):
        tokenfeed.Dataset(path, **options).loader(2, **schedule)
