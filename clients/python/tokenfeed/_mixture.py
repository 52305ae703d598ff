"""Several datasets, drawn from by weight."""

import copy
import functools
import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

from tokenfeed import _passages
from tokenfeed._dataset import Dataset
from tokenfeed._errors import OptionError
from tokenfeed._transport.source import Source
from tokenfeed._views import Views, where_step


class Mixture(Dataset):
    """`rows` rows, of which each dataset gives its share. It is used like a `Dataset`.

    Args:
        weights: Each dataset's weight. They need not add up to 1. Datasets with the same data and
            options are one source, whose weight is the sum of theirs.
        rows: The rows in one epoch of the mixture. A dataset that has too few goes on to its next epoch.
        tokens: In place of `rows`, under `window` and `pack`: each row counts as `max_length` tokens.
    """

    def __init__(
        self, weights: Mapping[Dataset, float], *, rows: int | None = None, tokens: float | None = None
    ) -> None:
        self._path = "mixture"
        self._datasets: list[Dataset] = []
        self._places: dict[Dataset, int] = {}
        """Each dataset's, also as it was before the mixture's options were changed."""
        self._changed_options: dict[str, Any] = {}
        self._phases: list[tuple[dict[int, float], dict[str, Any]]] = []
        self._add_phase(weights, rows=rows, tokens=tokens)

    def then(
        self, weights: Mapping[Dataset, float], *, rows: int | None = None, tokens: float | None = None
    ) -> "Mixture":
        """This mixture and then a phase with other weights. Earlier rows and states stay as they are."""
        longer = copy.copy(self)
        longer._add_phase(weights, rows=rows, tokens=tokens)
        return longer

    def report(self) -> list[dict[str, Any]]:
        """For each source, the `rows` that an epoch draws, their `share`, and how many `epochs` that is."""
        return [
            {
                "dataset": self._datasets[use.dataset],
                "rows": use.drawn,
                "share": use.drawn / len(self),
                "epochs": use.drawn / max(use.rows, 1),
            }
            for use in self._description.source_uses
        ]

    def where(self, condition: str) -> Self:
        """The same weights and rows, from the examples of each dataset that satisfy a condition."""
        # The server says how each dataset's columns differ from those of the mixture's records.
        columns = dict(zip(self._datasets, self._narrowing(where_step(condition)), strict=True))
        return self._of_each(
            lambda dataset: dataset._narrowed({"mixed_where": {"condition": condition, **columns[dataset]}})
        )

    def find(self, passages: str | Iterable[Any], ngram: int | None = None, *, tokenizer: Any = None) -> Self:
        """The same weights and rows, from the examples of each dataset that hold a passage."""
        step, sent = _passages.finding(passages, ngram, tokenizer)
        return self._of_each(lambda dataset: dataset._narrowed(step, sent))

    def without(self, other: Views) -> Self:
        """The same weights and rows, with a view's examples left out of each dataset that has them."""
        if isinstance(other, Mixture):
            return functools.reduce(lambda rest, part: rest.without(part), other._datasets, self)
        if not any(dataset._has_data_of(other) for dataset in self._datasets):
            return super().without(other)  # which says why not
        return self._of_each(lambda part: part.without(other) if part._has_data_of(other) else part)

    def _changed(
        self, options: Mapping[str, Any], sent: Mapping[str, bytes] = {}, *, as_view: bool = True
    ) -> Self:
        if "split" in options or "balanced" in options:
            raise OptionError(
                "a mixture has no splits, slices or balanced view\n"
                "hint: take them of its datasets, or change its rows"
            )
        other = self._of_each(lambda dataset: dataset.with_options(**options))
        other._changed_options = {**self._changed_options, **options}
        return other

    def _reweighted(self, weights: Mapping[Dataset, float]) -> tuple[Dataset, list[float]]:
        _check_weights(weights)
        mixture, options = self, self._changed_options
        if new := [dataset for dataset in weights if dataset not in self._places]:
            mixture = copy.copy(self)
            mixture._datasets = self._datasets + [d.with_options(**options) if options else d for d in new]
            mixture._places = self._places | dict(zip(new, itertools.count(len(self._datasets))))
            mixture._mix()
        listed = [0.0] * len(mixture._datasets)
        for dataset, weight in weights.items():
            try:
                listed[mixture._places[dataset]] += float(weight)
            except (TypeError, ValueError):
                raise OptionError(f"a weight is a number, not {weight!r:.100}") from None
        return mixture, listed

    def _of_each(self, change: Callable[[Dataset], Dataset]) -> Self:
        other = copy.copy(self)
        vars(other).pop("tokenizer", None)  # it cuts and pads as the options say
        other._datasets = list(map(change, self._datasets))
        other._places = self._places | dict(zip(other._datasets, itertools.count()))
        other._mix()
        return other

    def __repr__(self) -> str:
        lines = (
            f"  {use['share']:7.2%} {use['epochs']:8.2f} epochs of {use['dataset']!r}"
            for use in self.report()
        )
        return "\n".join([f"tokenfeed.Mixture of {len(self):,} rows", *lines])

    def _add_phase(self, weights: Mapping[Dataset, float], **length: Any) -> None:
        _check_weights(weights)
        self._datasets = list(dict.fromkeys([*self._datasets, *weights]))
        self._places = self._places | dict(zip(self._datasets, itertools.count()))
        by_place = {
            place: weights[dataset] for place, dataset in enumerate(self._datasets) if dataset in weights
        }
        self._phases = [*self._phases, (by_place, length)]
        self._mix()

    def _mix(self) -> None:
        self._source = Source.joining([dataset._source for dataset in self._datasets])
        places = range(len(self._datasets))
        self._select(
            {
                "phases": [
                    {"weights": [w.get(place, 0) for place in places], **length} for w, length in self._phases
                ]
            }
        )
        self._checks_packing = any(dataset._checks_packing for dataset in self._datasets)


def _check_weights(weights: Mapping[Dataset, float]) -> None:
    if (
        not isinstance(weights, Mapping)
        or not weights
        or not all(isinstance(key, Dataset) for key in weights)
    ):
        raise OptionError(
            f"a mixture takes a dict from each tokenfeed.Dataset to its weight, not {weights!r:.200}"
        )
    for dataset in weights:
        dataset._refuse_own_rows()
