"""A dataset as PyTorch sees it."""

import copy
import functools
import json
import operator
import os
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Literal, SupportsIndex, overload

import torch.utils.data

from tokenfeed import _options, _pretrained, _stock
from tokenfeed._errors import OptionError, RowError
from tokenfeed._loader import Loader
from tokenfeed._private import is_url
from tokenfeed._servers import Servers
from tokenfeed._show import Shown
from tokenfeed._source import Source
from tokenfeed._tensors import Batch, to_rows
from tokenfeed.v1 import tokenfeed_pb2 as pb

# Each fetch looks at them.
_parse_options = functools.lru_cache(json.loads)


class Dataset(torch.utils.data.Dataset[Batch]):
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
        **options: What a row is: `split`, `layout`, `max_length`, `keys` and the others in docs/loading.md.
    """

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
        **options: Any,
    ) -> None:
        if not isinstance(path, str | os.PathLike):
            raise OptionError(f"a dataset is named by one path or pattern, not by a {type(path).__name__}")
        if transport not in ("auto", "socket"):
            raise OptionError(f'transport is {transport!r}\nhint: choose "auto" or "socket"')
        if not isinstance(retry_seconds, int | float) or not retry_seconds >= 0:
            raise OptionError(f"retry_seconds is {retry_seconds!r}, and must be a number from 0")
        self._path = os.fspath(path)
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

    def _select(self, options: dict[str, Any]) -> None:
        self._given = options
        self._source, self._description = self._source.select(_options.encode(options))

    def _warn_of_losses(self) -> None:
        unlabelled, cut = self._description.dropped_unlabelled, self._description.cut_examples
        if unlabelled or cut:
            warnings.warn(
                f"{self._path}: max_length={self.options.get('max_length')} cuts {cut:,} examples, "
                f"and {unlabelled:,} more are left out because no label lies within it",
                stacklevel=3,
            )

    def with_options(self, **options: Any) -> "Dataset":
        """The same data with some options changed."""
        self._source.describe(pb.DescribeRequest())  # fails if the data has been replaced
        other = copy.copy(self)
        vars(other).pop("tokenizer", None)  # it cuts and pads as the options say
        other._select({**self._given, **options})
        return other

    def loader(self, batch_size: int | None = None, **options: Any) -> Loader:
        """Streams batches. docs/loading.md has the options, such as `shuffle` and `seed`."""
        return Loader(self, batch_size=batch_size, **options)

    def show(self, step: int = 0, *, epoch: int = 0, rows: int | None = None, **options: Any) -> Shown:
        """Prints a step of `self.loader(**options)` decoded, or its first `rows` rows."""
        run = _options.run_request(_options.encode(options), epoch, step)
        return Shown.display(self._source.show(pb.ShowRequest(run=run, rows=rows)))

    def __len__(self) -> int:
        return self._description.rows

    @overload
    def __getitem__(self, index: SupportsIndex) -> Batch: ...

    @overload
    def __getitem__(self, index: slice) -> "Dataset": ...

    def __getitem__(self, index: SupportsIndex | slice) -> "Batch | Dataset":
        """A row of the unshuffled order, or for a slice a dataset of those examples."""
        if not isinstance(index, slice):
            return self.__getitems__([index])[0]
        if index.step not in (None, 1):
            raise OptionError(f"a slice of a dataset cannot have a step, such as {index.step}")
        start, stop = ("" if bound is None else operator.index(bound) for bound in (index.start, index.stop))
        return self.with_options(split=f"{self.options['split']}[{start}:{stop}]")

    def __getitems__(self, indexes: Iterable[SupportsIndex]) -> list[Batch]:
        """Fetches rows in one call, as NumPy arrays padded to a common length. Packed rows come as one."""
        if self._description.task == "preference":
            raise OptionError(
                "a preference pair is two rows, and a reader by index expects one\n"
                "hint: use dataset.loader(), or tokenfeed.wrap(DPOTrainer)"
            )
        count = len(self)
        try:
            rows = list(map(operator.index, indexes))
        except TypeError as error:
            raise OptionError(f"rows are found by their numbers: {error}") from None
        if not rows:
            return []
        if _parse_options(self._description.options_json)["layout"] == "pack":
            _stock.refuse_masking_collator()
        least, most = min(rows), max(rows)
        if least < -count or most >= count:
            raise RowError(f"there is no row {most if most >= count else least} among {count}")
        return to_rows(*self._source.fetch(rows if least >= 0 else [row % count for row in rows]))

    def __repr__(self) -> str:
        options = "".join(f", {name}={value!r}" for name, value in self._given.items() if value is not None)
        return f"tokenfeed.Dataset({self._path!r}{options}) of {len(self):,} rows"

    @property
    def options(self) -> dict[str, Any]:
        """The options, with every default filled in."""
        return dict(json.loads(self._description.options_json))

    @property
    def column_names(self) -> list[str]:
        return list(self.options["keys"])

    @property
    def num_examples(self) -> int | None:
        """None for token files whose documents the layout does not need."""
        return self._description.examples or None

    @property
    def num_dropped(self) -> int:
        """The examples left out by a length filter, or because no label lies within `max_length`."""
        return self._description.dropped_by_length + self._description.dropped_unlabelled

    @property
    def num_cut(self) -> int:
        """The examples with a loss mask that `max_length` cuts."""
        return self._description.cut_examples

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
        return _pretrained.load_tokenizer(self)

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Saves beside a model what inference needs: the tokenizer, the label names and the recipe."""
        _pretrained.save(self, folder)


def _type_name(dtype: object) -> object:
    """Accepts np.uint16 and torch.uint16 as well as "uint16"."""
    if dtype is None or isinstance(dtype, str):
        return dtype
    return getattr(dtype, "__name__", str(dtype)).removeprefix("torch.")
