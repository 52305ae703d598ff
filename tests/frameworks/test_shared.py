"""What the adapters share, which needs none of their frameworks."""

import pytest
import torch
from frameworks import corpus
from frameworks.corpus import LENGTH

import tokenfeed
from tokenfeed import OptionError
from tokenfeed._trainers.frameworks import fitting, tensors
from tokenfeed._trainers.frameworks.loader import FrameworkLoader


def endless(dataset, batch_size, **options):
    return FrameworkLoader(dataset, role="training", options=options, batch_size=batch_size, epochs=None)


def next_rows(loader):
    return next(iter(loader))["input_ids"].tolist()


@pytest.mark.parametrize("layout", ["separated", "pack"])
def test_segments_of_a_filled_batch(open_data, layout):
    batch = next(iter(fitting.fit(open_data(layout), "it", None).loader(5, shuffle=True)))
    starts = [*map(corpus.starts_of, batch["input_ids"]), [0], [0]]
    tensors.fill_rows(batch, real_rows=4, rows=7)
    segments = tensors.Segments.of(batch)
    assert list(zip(*segments[:3], strict=True)) == [
        (row, place, start) for row, own in enumerate(starts) for place, start in enumerate(own)
    ]
    assert segments.longest.tolist() == [torch.tensor([*own, LENGTH]).diff().max() for own in starts]
    assert (batch["shift_labels"] != -100).any(dim=1).tolist() == [True] * 4 + [False] * 3


@pytest.mark.parametrize("count", [1, 2])
def test_a_pass_of_whole_steps_has_each_label_once(mixture, count):
    dataset, labels = fitting.fit(mixture, "it", None), []
    for rank in range(count):
        sizes = {"batch_size": 2, "accumulation": 4, "rank": rank, "world_size": count}
        batches = list(FrameworkLoader(dataset, role="validation", options={}, **sizes)._whole_steps())
        assert len(batches) == {1: 12, 2: 8}[count]
        assert {(batch["input_ids"].shape, int(batch["cu_seq_lens_q"][-1])) for batch in batches} == {
            ((2, LENGTH), 2 * LENGTH)
        }
        labels += [label for batch in batches for label in batch["shift_labels"].flatten().tolist()]
    expected = next(iter(dataset.loader(21, shuffle=True)))["shift_labels"]
    assert sorted(label for label in labels if label != -100) == sorted(expected[expected != -100].tolist())


def test_passing_over_rows_and_resizing_keep_the_order(mixture):
    loader, rows = endless(mixture, 4), corpus.rows_of(mixture, 60)
    loader._pass_over(45)
    assert next_rows(loader) == rows[45:49]
    loader._resize(loader.state_dict(), batch_size=11)
    assert next_rows(loader) == rows[49:]


def test_data_that_a_framework_would_misread_is_refused(open_data, folder, from_tokens):
    refused = {
        "takes a tokenfeed.Dataset": str(folder),
        "needs rows of one length": tokenfeed.Dataset(folder),
        "is for 'classify'": tokenfeed.Dataset(from_tokens([[3, 4], [5, 6]], labels=[0, 1])),
        "leave keys out": open_data("pack", keys=["input_ids", "source_ids"]),
        "leave flatten out": open_data("pack", flatten=True),
        "leave fixed_edges out": tokenfeed.Mixture({open_data("pack", fixed_edges=True): 1}, rows=5),
        "the vocabulary has only 999": open_data("window"),
    }
    for message, dataset in refused.items():
        with pytest.raises(OptionError, match=message):
            fitting.fit(dataset, "it", 999)


@pytest.mark.parametrize("name", ["batch_size", "rank", "epochs", "device", "transform"])
def test_options_that_the_framework_decides_are_refused(open_data, name):
    with pytest.raises(OptionError, match=f"the framework decides {name}"):
        FrameworkLoader(open_data("pack"), role="training", options={name: 1}, batch_size=2)


def test_a_seek_is_refused(open_data):
    with pytest.raises(OptionError, match="the framework decides the place"):
        endless(open_data("pack"), 2).set_epoch(1)


def test_vocabularies_are_compared_as_far_as_the_data_uses_them(open_data, texts):
    dataset = open_data("pack", texts)
    own = {id: token for token, id in dataset.tokenizer.get_vocab().items()}
    fitting.check_vocabulary(dataset, own | {len(own): "<added>"}, "theirs", "")
    fitting.check_vocabulary(tokenfeed.Mixture({dataset: 1}, rows=5), own, "theirs", "")
    fitting.check_vocabulary(open_data("pack"), {}, "theirs", "")
    with pytest.raises(OptionError, match=r"(?s)the id 300 is .* but '\?' in theirs"):
        fitting.check_vocabulary(tokenfeed.Mixture({dataset: 1}, rows=5), own | {300: "?"}, "theirs", "")
