"""A dataset as PyTorch sees it."""

import copy
import functools
import json
import operator
import os
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, SupportsIndex, overload

import torch.utils.data

from tokenfeed import _options, _unused, _versions
from tokenfeed._batches.tensors import Batch, to_rows
from tokenfeed._errors import OptionError, RowError
from tokenfeed._loader import Loader
from tokenfeed._pretrained import saving
from tokenfeed._show import Shown
from tokenfeed._transport.private import is_url
from tokenfeed._transport.servers import Servers
from tokenfeed._transport.source import Source
from tokenfeed._views import Views
from tokenfeed.v1 import tokenfeed_pb2 as pb

_ROW_METHODS = ("__getitem__", "__getitems__", "__len__", "__iter__")
_TRANSFORM_NAMES = ("transform", "transforms", "collate_fn", "__getitems__")


class Guard:
    """Hears of reads by index, and may refuse the reader. This one takes any."""

    def check_len(self, dataset: "Dataset") -> None:
        pass

    def check_fetch(self, dataset: "Dataset", rows: list[int]) -> None:
        pass


class Dataset(Views, torch.utils.data.Dataset[Batch]):
    """The rows of one split. It is map-style, for a DataLoader or Trainer; `loader` streams it.

    Args:
        path: A dataset's folder or URL, a token file or a pattern of them; with `server`, a dataset's name.
        server: "HOST:PORT" or "unix:PATH" of `tokenfeed serve`, or a list of replicas. Without it, a
            private server starts.
        token: The server's token. The default is TOKENFEED_TOKEN.
        tls: True, or the path of a private CA's certificate, whose default is TOKENFEED_CA. False lets
            the token cross a network in clear.
        transport: "socket" rules out shared memory, which is otherwise used with a server on this host.
        retry_seconds: How long to keep trying a server that has been lost.
        dtype: The type of the tokens in local files with no header, such as "uint16".
        eos_id: The id that separates documents in local token files with no index.
        check_packing: False vouches that the model keeps packed examples apart.
        **options: What a row is: `split`, `layout`, `max_length` and the others in docs/reference/python.md.
    """

    _loader_type: ClassVar[type[Loader]] = Loader
    _guard: ClassVar[Guard] = Guard()
    _checks_packing = True
    _is_view = False
    _fetched: Mapping[int, Batch] = {}

    def __init__(
        self,
        path: str | os.PathLike[str],
        split: str | None = None,
        *,
        server: str | Sequence[str] | None = None,
        token: str | None = None,
        tls: bool | str | os.PathLike[str] | None = None,
        transport: Literal["auto", "socket"] = "auto",
        retry_seconds: float = 30,
        dtype: str | None = None,
        eos_id: int | None = None,
        check_packing: bool = True,
        **options: Any,
    ) -> None:
        if not isinstance(path, str | os.PathLike):
            raise OptionError(f"a dataset is named by one path or pattern, not by a {type(path).__name__}")
        if transport not in ("auto", "socket"):
            raise OptionError(f'transport is {transport!r}\nhint: choose "auto" or "socket"')
        if not isinstance(retry_seconds, int | float) or not retry_seconds >= 0:
            raise OptionError(f"retry_seconds is {retry_seconds!r}, and must be a number from 0")
        if server is None and (token is not None or tls is not None):
            raise OptionError("token and tls are for reaching a server\nhint: give server, or leave them out")
        self._path, self._checks_packing = os.fspath(path), check_packing
        self._source = Source(pb.Selection(), retry_seconds, transport == "auto")
        if server is None:
            self._path = self._source.serve_privately(self._path, dtype=_type_name(dtype), eos_id=eos_id)
        elif dtype is not None or eos_id is not None:
            raise OptionError(
                "dtype and eos_id describe files\nhint: give `tokenfeed serve` --dtype and --eos-id"
            )
        elif is_url(self._path):
            raise OptionError(
                "a server's datasets go by name, not by URL\n"
                "hint: give the URL to `tokenfeed serve`, or leave server out"
            )
        else:
            self._source.servers = Servers.parse(server, token, tls)
            self._source.selection.dataset = self._path
        self._select({**options, "split": split})
        self._warn_of_losses()

    def _select(
        self, options: dict[str, Any], sent: Mapping[str, bytes] = {}, *, same_size: bool = False
    ) -> None:
        self._given = options
        self._source, self._description = self._source.select(
            _options.encode(options), sent, same_size=same_size
        )
        self._is_packed = self.options["layout"] == "pack" or "separate_documents" in self.options
        self._has_first_order = self.options.get("order_version") == 1
        self._phase_ends = list(self._description.phase_ends)
        self._labels_some = self._description.loss_mask or self._description.task == "mlm"

    def _warn_of_losses(self) -> None:
        unlabelled, cut = self._description.dropped_unlabelled, self._description.cut_examples
        if "drop_cut" in self.options and (dropped := self._description.dropped_by_length):
            warnings.warn(f"{self._path}: {dropped:,} examples are left out for their length", stacklevel=3)
        if self._description.loss_mask and (unlabelled or cut):
            warnings.warn(
                f"{self._path}: max_length={self.options.get('max_length')} cuts {cut:,} examples, "
                f"and {unlabelled:,} more are left out because no label lies within it",
                stacklevel=3,
            )
        elif unlabelled and (negatives := self.options.get("negatives")):
            warnings.warn(
                f"{self._path}: {unlabelled:,} examples are left out because they have "
                f"fewer than {negatives} negatives",
                stacklevel=3,
            )
        elif unlabelled:
            warnings.warn(
                f"{self._path}: {unlabelled:,} documents are left out because they have no token to predict",
                stacklevel=3,
            )

    def __setattr__(self, name: str, value: object) -> None:
        # A subclass may have its own use for any name.
        if type(self).__module__.startswith("tokenfeed."):
            if name in _TRANSFORM_NAMES:
                raise _unused.ignored(self, name, _unused.TRANSFORM_HINT)
            if not name.startswith("_") and (name in self.options or name in ("max_length", "tokenizer")):
                raise _unused.ignored(
                    self, name, "choose options with with_options, and a tokenizer in the build"
                )
        super().__setattr__(name, value)

    def _check_versions(self) -> None:
        """Comes at each use, since a model may be imported after the dataset is opened."""
        if self._is_packed and self._checks_packing:
            _versions.check_packing()

    def _overrides(self, method: str) -> bool:
        return getattr(type(self), method, None) is not getattr(Dataset, method, None)

    def _refuse_own_rows(self) -> None:
        """The server makes whole batches, so a subclass's rows would go unused."""
        if own := [method for method in _ROW_METHODS if self._overrides(method)]:
            raise OptionError(
                f"{type(self).__name__}.{own[0]} would never be called, since the server makes the batches\n"
                f"hint: remove it, and {_unused.TRANSFORM_HINT}"
            )

    def with_options(self, **options: Any) -> Self:
        """The same data with some options changed."""
        if "split" in options and ("view" in self.options or "balanced" in self.options):
            raise OptionError(
                "a view holds examples of one split\n"
                "hint: open the other split, and make its view in the same way"
            )
        return self._changed(options, as_view=self._is_view and "split" not in options)

    def _changed(
        self, options: Mapping[str, Any], sent: Mapping[str, bytes] = {}, *, as_view: bool = True
    ) -> Self:
        """A view holds nothing that was appended after this dataset was opened."""
        self._source.describe(pb.DescribeRequest())  # fails if the data has been replaced
        other, options = copy.copy(self), dict(options)
        vars(other).pop("tokenizer", None)  # it cuts and pads as the options say
        other._checks_packing = options.pop("check_packing", self._checks_packing)
        # A slice keeps its bounds, or an append would move it over examples that were held out.
        sliced = {"split": self.options["split"]} if "[" in self.options["split"] else {}
        other._is_view = as_view
        other._select({**self._given, **sliced, **options}, sent, same_size=as_view)
        return other

    def _reweighted(self, weights: Mapping["Dataset", float]) -> tuple["Dataset", list[float]]:
        """A mixture that has all these datasets, and a weight for each of its own."""
        raise OptionError(
            "only a mixture has weights to change\nhint: start from Mixture({dataset: 1}, rows=...)"
        )

    def loader(self, batch_size: int | None = None, **options: Any) -> Loader:
        """Streams batches. docs/reference/python.md has the options, such as `shuffle` and `seed`."""
        return Loader(self, batch_size=batch_size, **options)

    def show(self, step: int = 0, *, epoch: int = 0, rows: int | None = None, **options: Any) -> Shown:
        """Prints a step of `self.loader(**options)` decoded, or its first `rows` rows."""
        run = _options.run_request(_options.encode(options), epoch, step)
        return Shown.display(self._source.show(pb.ShowRequest(run=run, rows=rows)))

    def __len__(self) -> int:
        self._guard.check_len(self)
        return self._description.rows

    @overload
    def __getitem__(self, index: SupportsIndex) -> Batch: ...

    @overload
    def __getitem__(self, index: slice) -> "Dataset": ...

    def __getitem__(self, index: SupportsIndex | slice) -> "Batch | Dataset":
        """A row of the default order, or for a slice a dataset of those rows."""
        if isinstance(index, list | tuple | range | str) or getattr(index, "ndim", 0) > 0:
            raise OptionError(
                f"a dataset's index is one number or a slice, not {index!r:.100}\n"
                "hint: select(places) gives a dataset of several examples, and column(name) a column"
            )
        if not isinstance(index, slice):
            if self._fetched and (row := self._fetched.get(operator.index(index))):
                return copy.deepcopy(row)
            fetch = self._fetch if self._overrides("__getitem__") else self.__getitems__
            return fetch([index])[0]
        if index.step not in (None, 1):
            raise OptionError(
                f"a slice of a dataset cannot have a step, such as {index.step}\nhint: use select"
            )
        start, stop = ("" if bound is None else operator.index(bound) for bound in (index.start, index.stop))
        return self._narrowed({"slice": f"[{start}:{stop}]"})

    def __getitems__(self, indexes: Iterable[SupportsIndex]) -> list[Batch]:
        """Fetches rows in one call, as NumPy arrays padded to a common length. Packed rows come as one."""
        if type(self).__getitem__ is Dataset.__getitem__ or self._overrides("__getitems__"):
            return self._fetch(indexes)
        # A DataLoader calls only this method, so it calls the subclass's, which finds its rows padded alike.
        numbers = [operator.index(index) for index in indexes]
        if not self._is_packed:
            known = [number for number in numbers if 0 <= number < self._description.rows]
            self._fetched = dict(zip(known, self._fetch(known), strict=True))
        try:
            return [self[number] for number in numbers]
        finally:
            self._fetched = {}

    def _fetch(self, indexes: Iterable[SupportsIndex]) -> list[Batch]:
        if self._description.task == "preference":
            raise OptionError(
                "a preference pair is two rows, and a reader by index expects one\n"
                "hint: use dataset.loader(), or tokenfeed.wrap(DPOTrainer)"
            )
        count = self._description.rows
        try:
            rows = list(map(operator.index, indexes))
        except TypeError as error:
            raise OptionError(f"rows are found by their numbers: {error}") from None
        if not rows:
            return []
        least, most = min(rows), max(rows)
        if least < -count or most >= count:
            raise RowError(f"there is no row {most if most >= count else least} among {count}")
        if least < 0:
            rows = [row % count for row in rows]
        self._guard.check_fetch(self, rows)
        return to_rows(*self._source.fetch(rows))

    if not TYPE_CHECKING:  # a type checker would take every name for an attribute

        def __getattr__(self, name: str) -> Any:
            theirs = getattr(sys.modules.get("datasets"), "Dataset", object)
            if name.startswith("_") or hasattr(type(self), name) or not hasattr(theirs, name):
                return object.__getattribute__(self, name)
            raise AttributeError(
                f"a tokenfeed.Dataset has no {name!r}, which a datasets.Dataset has\n"
                "hint: if a trainer asked for it, write tokenfeed.wrap(ItsClass)(...); "
                "otherwise see docs/reference/migrating.md"
            )

    def __repr__(self) -> str:
        options = "".join(
            f", {name}={value!r:.300}" for name, value in self._given.items() if value is not None
        )
        return f"tokenfeed.Dataset({self._path!r}{options}) of {len(self):,} rows"

    @property
    def options(self) -> dict[str, Any]:
        """The options, with every default filled in."""
        return dict(json.loads(self._description.options_json))

    @property
    def _has_phases(self) -> bool:
        return len(self._phase_ends) > 1

    @property
    def column_names(self) -> list[str]:
        return list(self.options["keys"])

    @property
    def num_examples(self) -> int | None:
        """None for token files whose documents the layout does not need."""
        return self._description.examples or (0 if "view" in self.options else None)

    @property
    def num_dropped(self) -> int:
        """The examples left out by a length filter, or because they would have no label."""
        return self._description.dropped_by_length + self._description.dropped_unlabelled

    @property
    def num_cut(self) -> int:
        """The examples that lose tokens to `max_length` or `max_target_length`."""
        return self._source.describe(pb.DescribeRequest(count_cut=True)).cut_examples

    @property
    def num_tokens(self) -> int:
        return self._description.tokens

    @property
    def num_labels(self) -> int | None:
        """The number of classes, 1 for a real-valued label, or None for data with no labels."""
        return self._description.label_count or None

    @functools.cached_property
    def _label_names(self) -> Sequence[str]:
        return list(self._source.describe(pb.DescribeRequest(label_names=True)).label_names)

    @property
    def id2label(self) -> dict[int, str] | None:
        return dict(enumerate(self._label_names)) or None

    @property
    def label2id(self) -> dict[str, int] | None:
        return {name: number for number, name in enumerate(self._label_names)} or None

    @functools.cached_property
    def tokenizer(self) -> Any:
        """The `transformers` tokenizer that made the ids, or None if the dataset has none."""
        return saving.load_tokenizer(self)

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Saves beside a model what inference needs: the tokenizer, the label names and the recipe."""
        saving.save(self, folder)


def _type_name(dtype: object) -> object:
    """Accepts np.uint16 and torch.uint16 as well as "uint16"."""
    if dtype is None or isinstance(dtype, str):
        return dtype
    return getattr(dtype, "__name__", str(dtype)).removeprefix("torch.")
