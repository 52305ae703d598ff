import json

import pytest


@pytest.fixture(scope="session")
def content(cli):
    """Returns all that `inspect` says of a dataset, less how and where it is stored."""

    def without_storage(value):
        if not isinstance(value, dict):
            return value
        stored = {"path", "name", "recipe", "bytes", "shards", "compression"}
        return {key: without_storage(item) for key, item in value.items() if key not in stored}

    def read(dataset):
        cli("verify", dataset)
        return without_storage(json.loads(cli("inspect", dataset, "--json").stdout))

    return read
