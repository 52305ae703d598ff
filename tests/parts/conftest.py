import json

import pytest
from object_store import bucket, proxy, s3  # noqa: F401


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


@pytest.fixture
def ids_file(tmp_path):
    """Writes a file of labelled ids, which count up from first, and returns the arguments that build it."""

    def write(name, rows, first=0, length=8):
        lines = (
            json.dumps({"ids": [first + row] * length, "label": f"c{(first + row) % 7}"})
            for row in range(rows)
        )
        (tmp_path / name).write_text("\n".join(lines))
        return [tmp_path / name, "--tokens=ids", "--label=label"]

    return write
