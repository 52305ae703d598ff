import numpy as np
import pytest
from object_store import bucket, proxy, s3  # noqa: F401


@pytest.fixture(scope="session")
def documents(from_tokens):
    """About 6M tokens, skewed as text's are, in a dozen shards."""
    random = np.random.default_rng(0)
    ids = random.zipf(1.2, 6_000_000) % 50_000
    cuts = np.cumsum(random.integers(1, 1200, 10_000))
    return from_tokens(np.split(ids, cuts[cuts < len(ids)]), shard_tokens=500_000)


@pytest.fixture
def cache(tmp_path):
    """The settings of a server with an empty cache."""
    return {"TOKENFEED_CACHE": str(tmp_path / "cache"), "TOKENFEED_STORE_TIMEOUT": "1"}
