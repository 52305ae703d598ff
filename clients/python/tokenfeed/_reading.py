"""Reads a dataset as a table, a page at a time."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenfeed._errors import OptionError
from tokenfeed._transport.messages import cut_payload
from tokenfeed._transport.source import Source
from tokenfeed.v1 import tokenfeed_pb2 as pb

# Iterating starts with a short page, so that the first record comes at once.
_FIRST_RECORDS, _MOST_RECORDS = 64, 16384
_MOST_PLACES = 32768


@dataclasses.dataclass
class _Column:
    values: NDArray[Any]
    missing: NDArray[np.bool_] | None
    categories: list[str] | None
    """If there are any, the values index them."""

    def objects(self) -> NDArray[Any]:
        """The values as Python has them, with None where one is missing."""
        if self.categories is None:
            values = self.values.astype(object, copy=False)
        else:
            values = _objects([*self.categories, None]).take(self.values)
        if self.missing is not None:
            values[self.missing] = None
        return values

    def to_numpy(self) -> NDArray[Any]:
        if self.missing is not None and self.values.dtype.kind == "f":
            self.values[self.missing] = np.nan
        elif self.missing is not None or self.categories is not None:
            return self.objects()
        return self.values

    def to_pandas(self, pandas: Any, order: Sequence[str]) -> Any:
        """Categories are sorted, unless `order` has them all."""
        if self.categories is not None:
            if self.missing is not None:
                self.values[self.missing] = -1
            categories = order if set(self.categories) <= set(order) else sorted(self.categories)
            return pandas.Categorical.from_codes(self.values, self.categories).set_categories(categories)
        nullable = {"i": pandas.arrays.IntegerArray, "b": pandas.arrays.BooleanArray}
        if self.missing is not None and self.values.dtype.kind in nullable:
            return nullable[self.values.dtype.kind](self.values, self.missing)
        return self.to_numpy()


class _Page(NamedTuple):
    columns: dict[str, _Column]
    records: int
    total: int


class Readable:
    """The part of a Dataset that reads its examples' columns. docs/reference/columns.md describes them."""

    _source: Source

    @property
    def _label_names(self) -> Sequence[str]:
        raise NotImplementedError

    def column(self, name: str) -> NDArray[Any]:
        """One column, in the order of `records`. A missing real number is NaN, and any other value None."""
        return _read_whole(self._source, _check_names([name]))[name].to_numpy()

    def records(self, columns: Iterable[str] | None = None) -> Iterator[dict[str, Any]]:
        """Yields a dict for each example: its number, file, line, text, label and kept columns.

        Under `layout="pad"` the records are the rows in their default order. `label` is a class's number,
        as in batches, and `label_name` its name.
        """
        return _each_record(self._source, _check_names(columns))

    def to_pandas(self, columns: Iterable[str] | None = None) -> Any:
        """The records as a DataFrame. Decoding takes most of the time, which `columns` can skip."""
        try:
            import pandas
        except ImportError as error:
            raise ImportError("to_pandas needs pandas\nhint: pip install pandas, or use records()") from error
        series = {
            name: column.to_pandas(pandas, self._label_names if name == "label_name" else ())
            for name, column in _read_whole(self._source, _check_names(columns)).items()
        }
        return pandas.DataFrame(series, copy=False)


def count_records(dataset: Readable) -> int:
    return _read(dataset._source, pb.ReadRequest(columns=["example"], limit=1)).total


def examples_at(dataset: Readable, places: NDArray[Any]) -> NDArray[np.int64]:
    """The numbers of the examples at these places among the records. A place may not be negative."""
    places = np.ascontiguousarray(places, "<i8")
    examples, done = np.empty(len(places), np.int64), 0
    while done < len(places):
        request = pb.ReadRequest(columns=["example"], places=places[done : done + _MOST_PLACES].tobytes())
        page = _read(dataset._source, request)
        examples[done : done + page.records] = page.columns["example"].values
        done += page.records
    return examples


def records_of(
    dataset: Readable, sources: NDArray[Any], examples: NDArray[Any], columns: Iterable[str] | None
) -> list[dict[str, Any]]:
    """The records of examples, each by its number in its source's split."""
    names, records = _check_names(columns), list[dict[str, Any]]()
    while len(records) < len(examples):
        part = slice(len(records), len(records) + _MOST_RECORDS)
        places = examples[part].astype("<i8").tobytes()
        request = pb.ReadRequest(columns=names, places=places, sources=sources[part].tolist())
        records += _as_dicts(_read(dataset._source, request))
    return records


def _as_dicts(page: _Page) -> Iterator[dict[str, Any]]:
    rows = zip(*(column.objects().tolist() for column in page.columns.values()), strict=True)
    return map(dict, map(zip, itertools.repeat(tuple(page.columns)), rows))


def _check_names(columns: Iterable[str] | None) -> list[str]:
    if columns is None:
        return []
    names = list(columns) if isinstance(columns, Iterable) and not isinstance(columns, str) else [columns]
    if not names or not all(isinstance(name, str) for name in names):
        raise OptionError(f"columns go by their names, and one at least is needed, not {columns!r:.200}")
    return [str(name) for name in names]


def _each_record(source: Source, names: list[str]) -> Iterator[dict[str, Any]]:
    request = pb.ReadRequest(columns=names, limit=_FIRST_RECORDS)
    while True:
        page = _read(source, request)
        yield from _as_dicts(page)
        request.first, request.limit = request.first + page.records, min(4 * request.limit, _MOST_RECORDS)
        if request.first == page.total:
            return


def _read_whole(source: Source, names: list[str]) -> dict[str, _Column]:
    page, done = _read(source, pb.ReadRequest(columns=names)), 0
    whole = {
        name: _Column(np.empty(page.total, c.values.dtype), None, None) for name, c in page.columns.items()
    }
    # Each page numbers its own categories.
    codes: dict[str, dict[str, int]] = {}
    while True:
        for name, part in page.columns.items():
            column, places = whole[name], slice(done, done + page.records)
            if part.categories is None:
                column.values[places] = part.values
            else:
                known = codes.setdefault(name, {})
                renumbered = [known.setdefault(category, len(known)) for category in part.categories]
                column.values[places] = np.array([*renumbered, 0], np.int32).take(part.values)
            if part.missing is not None and part.missing.any():
                if column.missing is None:
                    column.missing = np.zeros(page.total, bool)
                column.missing[places] = part.missing
        done += page.records
        if done == page.total:
            break
        page = _read(source, pb.ReadRequest(columns=names, first=done))
    for name, known in codes.items():
        whole[name].categories = list(known)
    return whole


def _read(source: Source, request: pb.ReadRequest) -> _Page:
    payload, rest = cut_payload(source.read(request))
    reply = pb.ReadResponse.FromString(rest)
    return _Page({c.name: _unpack(c, payload) for c in reply.columns}, reply.records, reply.total)


def _unpack(column: pb.Column, payload: memoryview) -> _Column:
    def array(span: pb.Span, dtype: str) -> NDArray[Any]:
        return np.frombuffer(payload[span.offset : span.offset + span.size], dtype)

    def runs(ends: pb.Span) -> Iterator[tuple[int, int]]:
        return itertools.pairwise([0, *array(ends, "int64").tolist()])

    texts = None
    if column.HasField("texts"):
        data = array(column.texts, "uint8").tobytes()
        texts = [data[start:end].decode("utf-8", "replace") for start, end in runs(column.text_ends)]
    missing = array(column.missing, "bool") if column.HasField("missing") else None
    if column.dtype:
        flat = _Column(array(column.values, column.dtype), None, texts)
    else:
        flat = _Column(_objects(texts or []), None, None)
    if not column.HasField("list_ends"):
        return dataclasses.replace(flat, missing=missing)
    items = flat.objects().tolist()
    return _Column(_objects([items[start:end] for start, end in runs(column.list_ends)]), missing, None)


def _objects(values: Sequence[object]) -> NDArray[Any]:
    """Unlike np.array, it keeps a list whole."""
    return np.fromiter(values, object, len(values))
