"""Hands out batches, and keeps the place in the run."""

import contextlib
import json
import operator
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from tokenfeed import _options
from tokenfeed._errors import Error, OptionError, StateError
from tokenfeed._prefetch import prefetched
from tokenfeed._ranks import find_rank
from tokenfeed._tensors import Batch, to_tensors
from tokenfeed.v1 import tokenfeed_pb2 as pb

if TYPE_CHECKING:
    from tokenfeed._dataset import Dataset


class _EndlessError(Error, TypeError):
    """Callers such as list() and tqdm take a TypeError from len() to mean that there is none."""


class Loader:
    """One rank's batches. Make it with `Dataset.loader`.

    It is neither a DataLoader nor an IterableDataset, since launchers would shard those again.
    """

    def __init__(self, dataset: "Dataset", *, prefetch: int = 2, **schedule: Any) -> None:
        if not isinstance(prefetch, int) or prefetch < 1:
            raise OptionError(f"prefetch is {prefetch!r}, and must be a whole number from 1")
        self.dataset = dataset
        self.real_rows = 0
        """How many rows of the latest batch are not there only to fill the last step. They come first."""
        self._prefetch = prefetch
        self._given = schedule
        self._restored = ""  # a loaded state, which may bring its own seed
        self._epoch = self._position = 0
        self._resumes = False  # the next iteration starts at the position, and not afresh
        self._moves = 0  # an iterator that began before a move no longer says where the run stands
        self._described: tuple[str, pb.Run] | None = None
        self._run()

    @property
    def epoch(self) -> int:
        """The epoch of the next batch."""
        return self._epoch

    @property
    def options(self) -> dict[str, Any]:
        """The loader's options, with every default filled in."""
        return dict(json.loads(self._run().schedule_json))

    @property
    def sampler(self) -> "Loader":
        """Lightning and DDP loops call `loader.sampler.set_epoch`."""
        return self

    def __len__(self) -> int:
        """The batches in a whole iteration. It is the same on every rank."""
        epochs = self.options["epochs"]
        if epochs is None:
            raise _EndlessError("a loader with epochs=None has no length")
        return int(self._run().epoch_steps * epochs)

    def __bool__(self) -> bool:
        return True

    def set_epoch(self, epoch: int) -> None:
        """Moves to an epoch's start. Naming the current epoch keeps a restored position."""
        if epoch != self._epoch:
            self.seek(0, epoch=epoch)

    def seek(self, step: int, *, epoch: int | None = None) -> None:
        """Makes the next iteration start `step` batches into an epoch, by default the current one.

        A step past the epoch's end lies in a later epoch.
        """
        try:
            cursor = pb.Cursor(epoch=self._epoch if epoch is None else operator.index(epoch))
            request = pb.RunRequest(cursor=cursor, steps=operator.index(step))
        except (TypeError, ValueError):
            raise OptionError(f"step and epoch must be whole numbers, not {step!r} and {epoch!r}") from None
        request.schedule_json = self._run().schedule_json
        self._move(self._describe(request))

    def state_dict(self) -> dict[str, Any]:
        """The place after the batches handed out so far. It is plain JSON, and the same on every rank."""
        return {**json.loads(self._run().state_json), "epoch": self._epoch, "position": self._position}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next iteration continue a saved run, with any world size and batch size."""
        if not isinstance(state, Mapping):
            raise StateError(f"a state is a dict, not {state!r:.100}\nhint: pass what state_dict() returned")
        schedule, text = self._schedule(), _options.encode(state)
        run = self._describe(pb.RunRequest(schedule_json=schedule, state_json=text))
        self._restored, self._described = text, (schedule, run)
        self._move(run)

    def __iter__(self) -> Iterator[Batch]:
        # This is a generator, so the place is read at the first next(): set_epoch may come after iter().
        cursor = pb.Cursor(epoch=self._epoch, position=self._position if self._resumes else 0)
        request = pb.StreamRequest(schedule_json=self._run().schedule_json, cursor=cursor)
        moves = self._moves
        with contextlib.closing(prefetched(self.dataset._source, request, self._prefetch)) as messages:
            for payload, batches, _ in messages:
                for batch in batches:
                    tensors = to_tensors(payload, batch)
                    self.real_rows = batch.real_rows
                    if moves == self._moves:
                        self._epoch, self._position, self._resumes = (
                            batch.next_epoch,
                            batch.next_position,
                            False,
                        )
                    yield tensors

    def _move(self, run: pb.Run) -> None:
        self._epoch, self._position, self._resumes = run.cursor.epoch, run.cursor.position, True
        self._moves += 1

    def _schedule(self) -> str:
        # The rank is looked up at each use, since Lightning starts its process group inside fit().
        explicit = self._given.get("rank") is not None or self._given.get("world_size") is not None
        return _options.encode(self._given if explicit else {**self._given, **find_rank()})

    def _run(self) -> pb.Run:
        schedule = self._schedule()
        if self._described is None or self._described[0] != schedule:
            self._described = (
                schedule,
                self._describe(pb.RunRequest(schedule_json=schedule, state_json=self._restored)),
            )
        return self._described[1]

    def _describe(self, request: pb.RunRequest) -> pb.Run:
        return self.dataset._source.describe(pb.DescribeRequest(run=request)).run
