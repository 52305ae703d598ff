"""Other tools' files are served in place. Where a tool installs, its own writer makes them."""

import gzip
import importlib.util
import json
import os
import shutil
import sys
import types

import numpy as np
import pytest
import reference
import torch
from reference import counting, plain

import tokenfeed

EOS = 999
DOCUMENTS = [[*tokens, EOS] for tokens in counting(4, 1, 9, 2, 6, 3)]
HALVES = [DOCUMENTS[:2], DOCUMENTS[2:]]


def joined(documents):
    return [token for document in documents for token in document]


def check(path, documents, **options):
    dataset = tokenfeed.Dataset(path, drop_shorter_than=0, **options)
    assert [dataset[number]["input_ids"].tolist() for number in range(len(dataset))] == documents
    windows = tokenfeed.Dataset(path, layout="window", max_length=5, **options)
    (batch,) = windows.loader(99, shuffle=True)
    assert plain(batch) == reference.collate_window(reference.window_rows(documents, 5, True, 0, 0), 5)
    (batch,) = windows.with_options(separate_documents=True).loader(99, shuffle=True)
    rows = reference.window_rows(reference.with_places(documents), 5, True, 0, 0)
    assert plain(batch) == reference.collate_separated(rows, 5)
    (batch,) = windows.without(windows.select([-1])).where("length > 2").loader(99, shuffle=True)
    kept = [document for document in documents[:-1] if len(document) > 2]
    assert plain(batch) == reference.collate_window(reference.window_rows(kept, 5, True, 0, 0), 5)


@pytest.fixture(scope="module")
def megatron():
    """Megatron's own reader and writer. The rest of its package needs a GPU stack, and is left out."""
    with pytest.MonkeyPatch.context() as patch:
        core = importlib.util.module_from_spec(importlib.util.find_spec("megatron.core"))
        patch.setitem(sys.modules, "megatron.core", core)
        patch.setitem(
            sys.modules, "megatron.core.utils", types.SimpleNamespace(log_single_rank=lambda *_: None)
        )
        return importlib.import_module("megatron.core.datasets.indexed_dataset")


def write_megatron(megatron, prefix, documents, dtype):
    builder = megatron.IndexedDatasetBuilder(f"{prefix}.bin", dtype=dtype)
    for document in documents:
        # Each document spans two sequences.
        builder.add_document(torch.tensor(document), [1, len(document) - 1])
    builder.finalize(f"{prefix}.idx")


@pytest.mark.parametrize("dtype", [np.uint16, np.int16, np.int32, np.int64])
def test_megatron(megatron, tmp_path, cli, dtype):
    for number, half in enumerate(HALVES):
        write_megatron(megatron, tmp_path / f"part{number}", half, dtype)
    for name in ("part1", "part1.bin", "part1.idx"):
        check(tmp_path / name, HALVES[1])
    check(tmp_path / "*", DOCUMENTS)
    cli("verify", tmp_path / "*.bin")

    index = bytearray((tmp_path / "part0.idx").read_bytes())
    index[34] += 1
    (tmp_path / "part0.idx").write_bytes(index)
    with pytest.raises(tokenfeed.DataError, match=r"part0\.idx is damaged"):
        tokenfeed.Dataset(tmp_path / "part0")[0]
    assert "part0.idx" in cli("verify", tmp_path / "part0", ok=False).stderr
    os.truncate(tmp_path / "part1.bin", 8)
    with pytest.raises(tokenfeed.DataError, match=r"part1\.bin has 8 bytes"):
        tokenfeed.Dataset(tmp_path / "part1")


def test_the_real_megatron_pair(megatron, public):
    prefix = public / "tokens" / "meg-gpt2-openwebtext_text_document"
    theirs, ours = megatron.IndexedDataset(str(prefix)), tokenfeed.Dataset(prefix)
    assert (len(ours), ours.num_tokens) == (1000, 1_361_845)
    for number, batch in enumerate(ours.loader(1)):
        assert np.array_equal(batch["input_ids"][0], theirs[number])


def test_the_real_nanogpt_file(public, cli):
    path = public / "tokens" / "shakespeare_char_val.bin"
    with pytest.raises(tokenfeed.DataError, match="give dtype"):
        tokenfeed.Dataset(path, layout="window", max_length=256)
    with pytest.raises(tokenfeed.Error, match="give eos_id"):
        tokenfeed.Dataset(path, dtype="uint16")
    batches = tokenfeed.Dataset(path, dtype=np.uint16, layout="window", max_length=256).loader(32)
    predicted = torch.cat([batch["shift_labels"].flatten() for batch in batches])
    assert np.array_equal(predicted[predicted != -100], np.fromfile(path, np.uint16)[1:])
    summary = json.loads(cli("inspect", path, "--dtype", "uint16", "--json").stdout)
    assert summary["splits"]["train"]["tokens"] == 111_539


def test_headerless_files_are_scanned_again_when_they_change(tmp_path):
    folder = tmp_path / "run[1]"
    folder.mkdir()
    np.array(joined(HALVES[0])[:-1], np.uint16).tofile(folder / "a.bin")
    (folder / "empty.bin").touch()
    np.array(joined(HALVES[1]), np.uint16).tofile(folder / "z.bin")
    check(folder / "*.bin", [DOCUMENTS[0], DOCUMENTS[1][:-1], *HALVES[1]], dtype="uint16", eos_id=EOS)
    np.array(joined(HALVES[1][::-1]), np.uint16).tofile(folder / "z.bin")
    check(folder / "*.bin", [DOCUMENTS[0], DOCUMENTS[1][:-1], *HALVES[1][::-1]], dtype="uint16", eos_id=EOS)
    with pytest.raises(tokenfeed.Error, match="the id 998 is nowhere"):
        tokenfeed.Dataset(folder / "*.bin", dtype="uint16", eos_id=998)


@pytest.mark.parametrize(("magic", "version", "dtype"), [(20240520, 1, np.uint16), (20240801, 7, np.uint32)])
def test_llm_c(tmp_path, magic, version, dtype):
    documents = [[EOS, *document[:-1]] for document in DOCUMENTS]
    for number, part in enumerate(np.array_split(np.array(joined(documents), dtype), 3)):
        header = np.array([magic, version, len(part)] + [0] * 253, np.int32)
        (tmp_path / f"train_{number}.bin").write_bytes(header.tobytes() + part.tobytes())
    check(tmp_path / "train_*.bin", documents, eos_id=EOS)
    with pytest.raises(tokenfeed.DataError, match="but dtype is int64"):
        tokenfeed.Dataset(tmp_path / "train_0.bin", dtype="int64")
    os.truncate(tmp_path / "train_0.bin", 1028)
    with pytest.raises(tokenfeed.DataError, match="its header says"):
        tokenfeed.Dataset(tmp_path / "train_0.bin")


@pytest.mark.parametrize("dtype", ["u2", "i2", "u4", "i4", "u8", "i8"])
def test_numpy(tmp_path, dtype):
    np.save(tmp_path / "flat.npy", np.array(joined(DOCUMENTS), dtype))
    check(tmp_path / "flat.npy", DOCUMENTS, eos_id=EOS)
    np.save(tmp_path / "rows.npy", np.array(counting(4, 4, 4), dtype))
    check(tmp_path / "rows.npy", counting(4, 4, 4))


@pytest.mark.parametrize(
    "array", [np.ones(9), np.ones(9, ">u2"), np.ones((3, 4), "u2", order="F"), np.ones((2, 2, 2), "u2")]
)
def test_arrays_that_would_be_misread_are_refused(tmp_path, array):
    np.save(tmp_path / "tokens.npy", array)
    with pytest.raises(tokenfeed.DataError, match="is not a little-endian"):
        tokenfeed.Dataset(tmp_path / "tokens.npy", layout="window", max_length=2)


@pytest.mark.parametrize(
    ("bad", "dtype"), [(-1, "i4"), (-7, "i2"), (2**31, "u4"), (2**40, "i8"), (500, "u2")]
)
def test_an_id_out_of_range_is_found_wherever_it_lies(tmp_path, bad, dtype):
    tokens = np.ones(400_000, dtype)
    tokens[3000] = bad
    np.save(tmp_path / "tokens.npy", tokens)
    dataset = tokenfeed.Dataset(tmp_path / "tokens.npy", layout="window", max_length=64, vocab_size=500)
    with pytest.raises(tokenfeed.DataError, match=f"the id {bad}"):
        list(dataset.loader(8))


def test_olmo(tmp_path):
    for number, half in enumerate(HALVES):
        np.array(joined(half), np.uint32).tofile(tmp_path / f"part-{number}.npy")
    check(tmp_path / "*.npy", DOCUMENTS, dtype="uint32", eos_id=EOS)
    for number, half in enumerate(HALVES):
        ends = np.cumsum([0, *map(len, half)])
        lines = [f'{ends[i]},{ends[i + 1]},id{i},"a,b.json.gz",{i}\n' for i in range(len(half))]
        (tmp_path / f"part-{number}.csv.gz").write_bytes(gzip.compress("".join(lines).encode()))
    check(tmp_path / "part-*", DOCUMENTS, dtype="uint32")
    with pytest.raises(tokenfeed.Error, match=r"part-0\.csv\.gz: its documents end at token 7 of 14"):
        tokenfeed.Dataset(tmp_path / "*.npy", dtype="uint16")


@pytest.mark.parametrize("width", [2, 4])
def test_datatrove(tmp_path, width):
    from datatrove.pipeline.tokens.tokenizer import TokenizedFile

    def write(name, documents, masked=False):
        file = TokenizedFile(str(tmp_path), name, True, masked, None, f"gpt2|{width}", True, width)
        for document in documents:
            file.write(document, np.array(document) % 2 if masked else None)
        file.close()

    for number, half in enumerate(HALVES):
        write(f"part{number}.ds", half)
    check(tmp_path / "part*", DOCUMENTS)
    write("masked.ds", DOCUMENTS, masked=True)
    row = plain(tokenfeed.Dataset(tmp_path / "masked.ds")[0])
    assert (row["labels"], row["shift_labels"]) == ([-100, -100, 3, -100, EOS], [-100, 3, -100, EOS, -100])
    with pytest.raises(tokenfeed.DataError, match="are not alike"):
        tokenfeed.Dataset(tmp_path / "*.ds")
    os.truncate(tmp_path / "part0.ds", 8)
    with pytest.raises(tokenfeed.DataError, match="ends at token 7"):
        tokenfeed.Dataset(tmp_path / "part0.ds")


def test_more_files_than_the_kernel_maps(tmp_path):
    tokens = np.arange(140_000, dtype=np.uint32)
    for number, pair in enumerate(tokens.reshape(-1, 2)):
        (tmp_path / f"{number:05}.bin").write_bytes(pair.tobytes())
    dataset = tokenfeed.Dataset(tmp_path / "*.bin", dtype="uint32", layout="window", max_length=139_999)
    assert np.array_equal(dataset[0]["shift_labels"], tokens[1:])


def test_tokens_past_four_gigabytes(tmp_path):
    with (tmp_path / "sparse.bin").open("wb") as file:
        file.seek(2**34)
        file.write(np.arange(1, 10, dtype=np.uint16).tobytes())
    dataset = tokenfeed.Dataset(tmp_path / "sparse.bin", dtype="uint16", layout="window", max_length=8)
    assert dataset[2**30]["shift_labels"].tolist() == list(range(2, 10))


def test_a_file_edited_between_epochs_is_an_error_but_its_copy_resumes(tmp_path):
    def load(name):
        return tokenfeed.Dataset(tmp_path / name, dtype="uint16", layout="window", max_length=1000).loader(
            500
        )

    np.ones(4_000_000, np.uint16).tofile(tmp_path / "a.bin")
    os.utime(tmp_path / "a.bin", (1, 1))
    shutil.copy(tmp_path / "a.bin", tmp_path / "b.bin")
    loader = load("a.bin")
    assert len(list(loader)) == 8
    load("b.bin").load_state_dict(loader.state_dict())
    with (tmp_path / "a.bin").open("r+b") as file:
        file.seek(20_000)  # between the blocks that the fingerprint samples
        file.write(b"\7\0")
    with pytest.raises(tokenfeed.DataError, match="modified"):
        list(loader)
