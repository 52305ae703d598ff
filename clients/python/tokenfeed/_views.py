"""Datasets that hold some of another's examples. The server works out which."""

import json
import numbers
import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from tokenfeed import _options, _passages
from tokenfeed._errors import OptionError, RowError
from tokenfeed._reading import Readable, count_records, examples_at
from tokenfeed._transport import lists
from tokenfeed.v1 import tokenfeed_pb2 as pb

_EXACT_HINT = "split only the examples that remain, with data.select(range(data.num_examples))"


def where_step(condition: str) -> dict[str, Any]:
    if not isinstance(condition, str):
        raise OptionError(
            f"where takes a condition as text, not {condition!r:.100}\n"
            'hint: write it as in where("score >= 3"), or give select an array of booleans'
        )
    return {"where": condition}


class Views(Readable):
    """The methods of `Dataset` that give a view of it."""

    if TYPE_CHECKING:

        @property
        def options(self) -> dict[str, Any]: ...

        @property
        def num_examples(self) -> int | None: ...

        @property
        def num_dropped(self) -> int: ...

        def _changed(self, options: Mapping[str, Any], sent: Mapping[str, bytes] = {}) -> Self: ...

    def where(self, condition: str) -> Self:
        """The examples that satisfy a condition on their columns, such as "score >= 3 and lang == 'en'"."""
        return self._narrowed(where_step(condition))

    def find(self, passages: str | Iterable[Any], ngram: int | None = None, *, tokenizer: Any = None) -> Self:
        """The examples that hold a passage, or any of many. Case, spacing and punctuation do not count.

        Args:
            passages: A text, or any iterable of texts. For data that names no tokenizer, they may be ids.
            ngram: Any this many words in a row of a passage are enough. A shorter passage must match whole.
            tokenizer: For data that names none: a path, a name on the hub or a fast tokenizer.
        """
        return self._narrowed(*_passages.finding(passages, ngram, tokenizer))

    def select(self, places: Iterable[SupportsIndex]) -> Self:
        """The examples at these places, in this order. An array of booleans has one for each example."""
        name, data = lists.pack(examples_at(self, self._as_places(places)))
        return self._narrowed({"examples": name}, {name: data})

    def without(self, other: "Views") -> Self:
        """The examples that another view of the same split does not hold."""
        if not self._has_data_of(other):
            raise OptionError(
                f"without takes a view of the same dataset, not {other!r:.200}\n"
                "hint: make one with where or select, as in data.without(data.select([3, 5]))"
            )
        other._source.describe(pb.DescribeRequest())  # fails if the data has been replaced
        narrowing = self._narrowing({"without": other.options})
        if other._source.size != self._source.size:
            # One was opened before an append, and the other's steps would give other examples of this data.
            return self.select(~np.isin(self.column("example"), other.column("example")))
        return self._changed(narrowing, other._source.lists)

    def train_test_split(
        self, test_size: float = 0.25, stratify_by_column: str | None = None, *, seed: int | None = 0
    ) -> dict[str, Self]:
        """Holds out a share of the examples, or a number of them, as "test". The others are "train"."""
        size = "count" if isinstance(test_size, numbers.Integral) else "share"
        part = {size: test_size, "stratify_by_column": stratify_by_column, "seed": seed}
        train, test = self._sides(part)
        if size == "count" and test.num_dropped:
            warnings.warn(
                f"test_size is {test_size:,}, but the options leave out {test.num_dropped:,} of those\n"
                f"hint: {_EXACT_HINT}",
                stacklevel=2,
            )
        return {"train": train, "test": test}

    def folds(
        self, count: int = 5, stratify_by_column: str | None = None, *, seed: int | None = 0
    ) -> list[tuple[Self, Self]]:
        """For each fold of a cross-validation, the examples to fit and those that are held out."""
        part = {"folds": count, "stratify_by_column": stratify_by_column, "seed": seed}
        first = self._sides(part)  # it checks the count
        return [first, *(self._sides({**part, "fold": fold}) for fold in range(1, count))]

    def balanced(self, column: str = "label", alpha: float = 0, *, rows: int | None = None) -> Self:
        """Draws from each group of a column in proportion to its size ** alpha, for `rows` rows an epoch."""
        if "balanced" in self.options:
            raise OptionError("the dataset is balanced already\nhint: call balanced once, by one column")
        return self._changed({"balanced": {"by": column, "alpha": alpha, "rows": rows}})

    def _has_data_of(self, other: object) -> bool:
        return isinstance(other, Views) and self._source.has_data_of(other._source)

    def _sides(self, part: dict[str, Any]) -> tuple[Self, Self]:
        sides = self._narrowed({"part": part}), self._narrowed({"part": {**part, "held": True}})
        for side in sides:
            if not side.num_examples:
                raise OptionError(
                    f"one side would be empty: the options leave out all its {side.num_dropped:,} examples\n"
                    f"hint: hold out a share that is nearer to a half, or {_EXACT_HINT}"
                )
        return sides

    def _narrowed(self, step: dict[str, Any], sent: Mapping[str, bytes] = {}) -> Self:
        return self._changed(self._narrowing(step), sent)

    def _narrowing(self, step: dict[str, Any]) -> Any:
        reply = self._source.describe(pb.DescribeRequest(narrow_json=_options.encode(step)))
        return json.loads(reply.narrowed_json)

    def _as_places(self, given: Iterable[SupportsIndex]) -> NDArray[np.int64]:
        count = count_records(self)
        if isinstance(given, range):
            given = np.arange(given.start, given.stop, given.step)
        if hasattr(given, "sort_index") and getattr(given, "ndim", 0) == 1:
            given = _aligned(given)
        is_array = hasattr(given, "__array__") or not isinstance(given, Iterable)
        places = np.asarray(given if is_array else list(given))
        if places.dtype == bool and places.shape == (count,):
            return np.flatnonzero(places)
        if places.ndim != 1 or (places.size and places.dtype.kind not in "iu"):
            raise OptionError(
                f"select takes a list of places, or {count:,} booleans, not {given!r:.100}\n"
                "hint: use where for a condition"
            )
        if places.size and not -count <= places.min() <= places.max() < count:
            outside = places.max() if places.max() >= count else places.min()
            raise RowError(f"there is no place {outside} among {count:,} examples")
        return places.astype(np.int64) % max(count, 1)


def _aligned(series: Any) -> Any:
    """Booleans go by their index, as in pandas, so a frame may have been sorted. A missing one is false."""
    if series.dtype.kind != "b":
        return series
    if series.index.dtype.kind in "iu":
        series = series.sort_index()
    if not np.array_equal(series.index, np.arange(len(series))):
        raise OptionError(
            "the booleans' index does not number the records from 0, as that of to_pandas() does\n"
            "hint: give series.to_numpy() to go by their order, or series.index[series] if it has places"
        )
    return series.to_numpy(bool, na_value=False)
