import json

import pytest
from dataset_content import content  # noqa: F401
from object_store import bucket, proxy, s3  # noqa: F401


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
