"""Ways to fetch a batch of examples from `datasets`, in the list of dicts that a collator takes."""

import itertools
from typing import Any

import datasets
import numpy as np
import pyarrow as pa

ARROW_LISTS, ARROW_ARRAYS = "Arrow to lists", "Arrow to arrays"
OF_LISTS = ["python", ARROW_LISTS]
ALL = [*OF_LISTS, "numpy", "torch", ARROW_ARRAYS]


class Fetcher:
    def __init__(self, dataset: datasets.Dataset, name: str) -> None:
        self._name = name
        self._dataset = dataset.with_format("arrow" if name in (ARROW_LISTS, ARROW_ARRAYS) else name)

    def __call__(self, indices: list[int]) -> list[dict[str, Any]]:
        columns = self._dataset[indices]
        if isinstance(columns, pa.Table):
            columns = {key: self._cells(columns[key].combine_chunks()) for key in columns.column_names}
        return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]

    def _cells(self, column: pa.Array) -> Any:
        """Converts a whole column at once, where the library's own formats go cell by cell."""
        if not pa.types.is_list(column.type):
            return column.to_pylist()
        flat = column.flatten()
        if pa.types.is_fixed_size_list(flat.type):
            values = flat.flatten().to_numpy().reshape(len(flat), -1)
        else:
            values = flat.to_numpy()
        values = values.tolist() if self._name == ARROW_LISTS else values.astype(np.int64)
        offsets = column.offsets.to_numpy()
        return [values[start:end] for start, end in itertools.pairwise((offsets - offsets[0]).tolist())]
