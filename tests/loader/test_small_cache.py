"""Data in a real S3 server that is larger than the cache."""

import warnings

import numpy as np
import pytest
from object_store import bucket, proxy, s3  # noqa: F401

import tokenfeed

DOCUMENTS, CACHE_BYTES = 4000, 3_000_000
BLOCKS = {"shuffle": "block", "block_tokens": 1 << 17, "blocks_per_group": 2}


@pytest.fixture(scope="module")
def local(from_tokens):
    random = np.random.default_rng(0)
    return from_tokens([random.integers(1, 50_000, length) for length in random.integers(1, 3000, DOCUMENTS)])


@pytest.fixture
def address(local, s3, bucket, serve, tmp_path):  # noqa: F811
    for path in filter(lambda path: path.is_file(), local.rglob("*")):
        s3.write(f"{bucket}/data/{path.relative_to(local)}", path.read_bytes())
    cache = {"TOKENFEED_CACHE": str(tmp_path / "cache"), "TOKENFEED_CACHE_BYTES": str(CACHE_BYTES)}
    return serve(f"{bucket}/data", env=cache).address


def test_a_loader_that_would_thrash_warns_once_and_names_the_remedy(address):
    dataset = tokenfeed.Dataset("data", server=address)
    halves = tokenfeed.Mixture({dataset[:600]: 1, dataset[-600:]: 1}, rows=10)
    for source, options, hints in [
        (dataset, {"shuffle": True}, ['hint: shuffle="block"']),
        (halves, {"shuffle": True}, ['hint: shuffle="block"']),
        (dataset, {**BLOCKS, "blocks_per_group": 32}, ["hint: lower blocks_per_group"]),
        (dataset, BLOCKS, []),
        (dataset, {}, []),
        (dataset[:600], {"shuffle": True}, []),
    ]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            loader = source.loader(2, **options)
            loader.seek(3)
            loader.load_state_dict(loader.state_dict())
            next(iter(loader))
        assert len(caught) == len(hints)
        for warning, hint in zip(caught, hints, strict=True):
            assert hint in str(warning.message)
            assert warning.filename == __file__


@pytest.mark.parametrize("layout", ["pad", "window", "pack"])
def test_the_block_shuffle_downloads_about_once_and_gives_the_local_batches(local, address, proxy, layout):  # noqa: F811
    options = {"layout": layout, "max_length": 3000, "keys": ["input_ids"] if layout != "pack" else None}
    remote = tokenfeed.Dataset("data", server=address, **options).loader(16, **BLOCKS)
    for got, want in zip(remote, tokenfeed.Dataset(local, **options).loader(16, **BLOCKS), strict=True):
        assert got["input_ids"].equal(want["input_ids"])
    stored = sum(path.stat().st_size for path in local.rglob("*.shard"))
    assert stored > 3 * CACHE_BYTES
    assert proxy.bytes < 2 * stored
