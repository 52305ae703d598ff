"""Windows that keep their documents apart, and edges of one shape."""

import itertools

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import counting, plain

import tokenfeed

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
LENGTHS = np.random.default_rng(3).integers
SEPARATED = {"layout": "window", "separate_documents": True}
BLOCKS = {"shuffle": "block", "block_tokens": 60, "blocks_per_group": 3}


@pytest.fixture(scope="module")
def corpora(from_tokens):
    # Labels travel written out, with their gaps listed, and as runs.
    made = [
        counting(*LENGTHS(0, 9, 90), first=65_400),
        counting(*LENGTHS(1, 90, 40)),
        counting(*LENGTHS(1, 2500, 9)),
    ]
    return [(examples, from_tokens(examples)) for examples in made]


@seeded
@given(data=st.data(), shuffle=st.booleans(), size=st.integers(1, 5), epoch=st.integers(0, 2))
def test_a_view_gives_the_batches_of_the_reference(corpora, data, shuffle, size, epoch):
    examples, path = data.draw(st.sampled_from(corpora))
    places = data.draw(st.lists(st.integers(0, len(examples) - 1), max_size=9))
    places[len(places) // 2 :] += range(data.draw(st.integers(0, len(examples) - 4)), len(examples))
    kept = [examples[place] for place in places]
    tokens = sum(map(len, kept))
    length = data.draw(st.integers(max(1, tokens // 40), tokens - 1))
    view = tokenfeed.Dataset(path, max_length=length, **SEPARATED).select(places)
    rows = reference.window_rows(reference.with_places(kept), length, shuffle, 0, epoch)
    loader = view.loader(size, shuffle=shuffle)
    loader.set_epoch(epoch)
    steps = reference.deal(rows, size, 0, 1, False)
    assert list(map(plain, loader)) == [reference.collate_separated(picked, length) for picked, _ in steps]


@pytest.mark.parametrize("corpus", range(3))
def test_rows_by_index_come_joined(corpora, corpus):
    examples, path = corpora[corpus]
    length = sum(map(len, examples)) // 4 + 1
    dataset = tokenfeed.Dataset(path, max_length=length, **SEPARATED)
    rows = reference.window_rows(reference.with_places(examples), length, False, 0, 0)
    want = reference.collate_separated([rows[2], rows[3], rows[0]], length)
    (joined,) = dataset.__getitems__([2, 3, 0])
    keys = ["input_ids", "labels", "shift_labels", "position_ids"]
    assert plain(joined) == {key: list(itertools.chain(*want[key])) for key in keys} | {"use_cache": False}


def test_a_mixture_has_the_tokens_of_plain_windows_and_each_sources_edges(corpora, tmp_path):
    ended = [[*example, 99_999] for example in counting(*LENGTHS(1, 50, 30), first=80_000)]
    np.array(list(itertools.chain(*ended)), np.uint32).tofile(tmp_path / "ids.bin")
    firsts = {example[0] for example in [*corpora[1][0], *ended]}
    own = {"layout": "window", "max_length": 32, "keys": ["input_ids", "source_ids"]}
    sources = [
        tokenfeed.Dataset(corpora[1][1], **own).where("example % 4 > 0"),
        tokenfeed.Dataset(tmp_path / "ids.bin", dtype="uint32", eos_id=99_999, **own),
    ]
    mixture = tokenfeed.Mixture(dict.fromkeys(sources, 1), rows=100)
    separated = mixture.with_options(separate_documents=True, keys=[*own["keys"], "position_ids"])
    for before, batch in zip(mixture.loader(7), separated.loader(7), strict=True):
        assert plain(before).items() <= plain(batch).items()
        starts = np.isin(batch["input_ids"], list(firsts))
        assert np.array_equal(batch["position_ids"][:, 1:] == 0, starts[:, 1:])


def test_each_document_gets_masks_of_its_own(made, tmp_path):
    rows = [{"text": "the same few words again and again and again"}] * 40
    tokenfeed.build(rows, out=tmp_path / "data", tokenizer=made / "word_piece", task="mlm", quiet=True)
    batch = next(iter(tokenfeed.Dataset(tmp_path / "data", max_length=256, **SEPARATED).loader(1)))
    edges, masked = batch["cu_seq_lens_q"].tolist(), (batch["labels"][0] != -100).tolist()
    patterns = [tuple(masked[first:end]) for first, end in itertools.pairwise(edges[:-1])]
    assert all(map(any, patterns))
    assert len(set(patterns)) > len(patterns) / 2


@pytest.mark.parametrize(("corpus", "length"), [(1, 400), (2, 4000)])
def test_an_excluded_document_keeps_its_segment(corpora, corpus, length):
    examples, path = corpora[corpus]
    dataset = tokenfeed.Dataset(path, max_length=length, **SEPARATED)
    loader = dataset.loader(2, shuffle=True)
    loader.exclude(dataset.select([1, 2, 7]))
    gone = examples[1] + examples[2] + examples[7]
    for before, batch in zip(dataset.loader(2, shuffle=True), loader, strict=True):
        for key, blank in {"input_ids": 0, "labels": -100, "shift_labels": -100}.items():
            before[key][np.isin(before[key], gone)] = blank
        assert plain(batch) == plain(before)


def test_a_row_whose_documents_leave_no_label_gives_way(from_tokens):
    """Without its first document, the first row has only a token that nothing may predict."""
    dataset = tokenfeed.Dataset(from_tokens(counting(3, 1, 20)), max_length=4, **SEPARATED)
    loader = dataset.loader(1)
    loader.exclude([{"example": 0}])
    assert [(record["example"], record["substitute"]) for record in loader.records(0)][-1] == (2, True)
    assert all((batch["labels"] > 0).any() for batch in loader)


def test_show_names_each_document_once(from_tokens, cli):
    path = from_tokens(counting(3, 4, 9))
    flags = ["--layout", "window", "--max-length", 9, "--separate-documents", "--batch-size", 1]
    shown = cli("show", path, *flags).stdout
    assert [shown.count(f"example {number}") for number in range(3)] == [1, 1, 1]
    assert "4⟦ 5 6 7⟧" in shown


FIXED = {
    "window": (SEPARATED, {}),
    "window in order": (SEPARATED, {"shuffle": False}),
    "balanced windows": (SEPARATED, {}),
    "pack": ({"layout": "pack"}, {}),
    "spread": ({"layout": "pack", "packing": "spread"}, {}),
    "packed blocks": ({"layout": "pack"}, BLOCKS),
    "balanced, packed": ({"layout": "pack"}, {}),
    "mixed windows": (SEPARATED, BLOCKS),
    "mixed, packed": ({"layout": "pack"}, {}),
}


@pytest.mark.parametrize("name", FIXED)
@pytest.mark.parametrize("length", [1, 2, 23])
def test_fixed_edges_have_just_the_room_that_the_fullest_row_needs(corpora, name, length):
    options, schedule = FIXED[name]
    options = options | {
        "max_length": length,
        "drop_shorter_than": 0 if "pack" in options["layout"] else None,
    }
    dataset = tokenfeed.Dataset(corpora[0][1], **options).where("example != 50")
    if "balanced" in name:
        dataset = dataset.where("length > 3").balanced("length")
    if "mixed" in name:
        dataset = tokenfeed.Mixture({tokenfeed.Dataset(corpora[1][1], **options): 1, dataset: 9}, rows=99)
    schedule = {"shuffle": True, "epochs": None} | schedule
    loaders = (each.loader(1, **schedule) for each in (dataset, dataset.with_options(fixed_edges=True)))
    sizes, most = set(), 0
    for free, fixed in itertools.islice(zip(*(map(plain, loader) for loader in loaders), strict=True), 1000):
        edges, size = free["cu_seq_lens_q"], len(fixed["cu_seq_lens_q"])
        filled = dict.fromkeys(["cu_seq_lens_q", "cu_seq_lens_k"], edges + [length] * (size - len(edges)))
        assert fixed == free | filled | {"max_length_q": length, "max_length_k": length}
        sizes, most = sizes | {size}, max(most, len(edges))
    # Neither has every row that a substitute could be.
    assert sizes == {most} or (name in ("window in order", "packed blocks") and len(sizes) == 1)


def test_fixed_edges_may_change_at_a_resume_and_separation_may_not(corpora):
    dataset = tokenfeed.Dataset(corpora[1][1], max_length=40, **SEPARATED)
    state = dataset.loader(2).state_dict()
    fixed = dataset.with_options(fixed_edges=True).loader(3)
    fixed.load_state_dict(state)
    assert len({len(batch["cu_seq_lens_k"]) for batch in itertools.islice(fixed, 9)}) == 1
    with pytest.raises(tokenfeed.StateError, match="separate_documents was true and is now not set"):
        dataset.with_options(separate_documents=False).loader(2).load_state_dict(state)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layout": "pack", "separate_documents": True}, "separate_documents does not apply"),
        ({"layout": "pad", "fixed_edges": True}, "fixed_edges does not apply"),
        ({"layout": "window", "fixed_edges": True}, "add separate_documents=True"),
        ({"layout": "pack", "fixed_edges": True, "flatten": True}, "cannot give it one shape"),
    ],
)
def test_options_that_do_not_fit_are_refused(corpora, options, message):
    with pytest.raises(tokenfeed.OptionError, match=message):
        tokenfeed.Dataset(corpora[0][1], max_length=8, **options)


def test_a_mixture_names_the_option_in_which_its_sources_differ(corpora):
    windows = tokenfeed.Dataset(corpora[0][1], layout="window", max_length=8)
    with pytest.raises(tokenfeed.OptionError, match="separate_documents is not set in one"):
        tokenfeed.Mixture({windows: 1, windows.with_options(separate_documents=True): 1}, rows=9)


def test_files_that_mark_no_documents_are_refused(tmp_path):
    np.arange(99, dtype=np.uint16).tofile(tmp_path / "ids.bin")
    with pytest.raises(tokenfeed.OptionError, match="give eos_id"):
        tokenfeed.Dataset(tmp_path / "ids.bin", dtype="uint16", max_length=8, **SEPARATED)
