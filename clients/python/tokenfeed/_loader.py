"""Hands out batches, and keeps the place in the run."""

import contextlib
import json
import time
import warnings
from collections.abc import Generator, Mapping
from typing import TYPE_CHECKING, Any

import torch

from tokenfeed import _options, _unused
from tokenfeed._batches import devices, transforms
from tokenfeed._batches.prefetch import prefetched
from tokenfeed._batches.tensors import Batch
from tokenfeed._errors import Error, OptionError, StateError
from tokenfeed._ranks import shares
from tokenfeed._ranks.agreement import LOOK_SECONDS, Agreement
from tokenfeed._steering import Steering
from tokenfeed.v1 import tokenfeed_pb2 as pb

if TYPE_CHECKING:
    from tokenfeed._dataset import Dataset

_MOVED = (
    "this iterator began before the loader was moved by load_state_dict, seek or set_epoch\n"
    "hint: call iter(loader) again, which starts at the new place"
)
_REPEATS = (
    "the last loop over this loader stopped early, and this one would repeat its batches\n"
    "hint: to go on, keep one iter(loader) for all loops; for a new order, call set_epoch({next}) first; "
    "to repeat them, as for an evaluation, call set_epoch({epoch})"
)


class _EndlessError(Error, TypeError):
    """Callers such as list() and tqdm take a TypeError from len() to mean that there is none."""


class Loader(Steering):
    """One rank's batches. Make it with `Dataset.loader`.

    It is neither a DataLoader nor an IterableDataset, since trainers would shard those again.
    """

    def __new__(cls, dataset: Any = None, **_: Any) -> "Loader":
        return super().__new__(getattr(dataset, "_loader_type", cls) if cls is Loader else cls)

    def __init__(
        self,
        dataset: "Dataset",
        *,
        prefetch: int = 2,
        device: torch.device | str | int | None = None,
        mesh: Any = None,
        transform: transforms.Transform | None = None,
        **schedule: Any,
    ) -> None:
        if not isinstance(prefetch, int) or prefetch < 1:
            raise OptionError(f"prefetch is {prefetch!r}, and must be a whole number from 1")
        self._ranked = schedule.get("rank") is not None or schedule.get("world_size") is not None
        if self._ranked and mesh is not None:
            raise OptionError("mesh decides rank and world_size\nhint: give it or them, not both")
        transforms.check(transform)
        dataset._refuse_own_rows()
        self._dataset = dataset
        self.device = None if device is None else devices.check(device)
        self.real_rows = 0
        """How many rows of the latest batch are not there only to fill the last step. They come first."""
        self._prefetch = prefetch
        self._given = schedule
        self._mesh = mesh
        self._transform = transform
        self._agreement = None if self._ranked else Agreement()
        self._batches = self._rows = self._substitutes = 0
        self._waited = self._worked = 0.0
        self._restored = ""  # a loaded state, which may bring its own seed
        self._epoch = self._position = 0
        self._resumes = False  # the next iteration starts at the position, and not afresh
        self._loaded = False  # nothing has moved it since a state was loaded
        self._may_repeat = False  # set_epoch has been called since the latest batch
        self._looked_at: tuple[int, int] | None = None  # the start of an iteration that has given one batch
        self._moves = 0  # an iterator that began before a move cannot go on
        self._last_batch: pb.Batch | None = None  # of the current iteration, once it has come
        # The latest batch that was handed out, with its iteration's schedule and its own place.
        self._latest: tuple[pb.Batch, str, tuple[int, int]] | None = None
        self._counts_labels = False
        self._described: tuple[str, pb.Run] | None = None
        self._described_epoch: tuple[tuple[str, int], pb.Run] | None = None
        for notice in self._run().notices:
            warnings.warn(notice, stacklevel=3)

    @property
    def dataset(self) -> "Dataset":
        return self._dataset

    @property
    def epoch(self) -> int:
        """The epoch of the next batch."""
        return self._epoch

    @property
    def options(self) -> dict[str, Any]:
        """The loader's options, with every default filled in."""
        return dict(json.loads(self._run().schedule_json))

    @property
    def batch_size(self) -> int | None:
        """None where `max_tokens` sizes the batches."""
        return self.options.get("batch_size")

    @property
    def step_labels(self) -> int:
        """The labels of all ranks in the optimizer step that the latest batch belongs to.

        They are those of `shift_labels`, or if batches lack that key of `labels`, before any transform.
        """
        if self._latest is None:
            raise OptionError(
                "step_labels is for the step of the latest batch, and none has come since the loader was "
                "made or moved\nhint: read it after taking a step's first batch"
            )
        batch, schedule, (epoch, position) = self._latest
        if not batch.step_labels:  # only a stream that starts after the first question brings the counts
            request = self._request(epoch, position)
            request.schedule_json, request.count_labels = schedule, True
            batch.step_labels, self._counts_labels = self._describe(request).step_labels, True
        return batch.step_labels

    @property
    def sampler(self) -> "_Sampler":
        """Trainers and DDP loops call `loader.sampler.set_epoch`."""
        return _Sampler(self)

    def __len__(self) -> int:
        """The batches in a whole iteration. It is the same on every rank."""
        if self.options["epochs"] is None:
            raise _EndlessError("a loader with epochs=None has no length")
        return self._epoch_run().iteration_steps

    def __bool__(self) -> bool:
        return True

    def set_epoch(self, epoch: int) -> None:
        """Moves to an epoch's start. Naming the current epoch keeps a restored position."""
        if self._loaded and epoch < self._epoch:
            raise StateError(
                f"set_epoch({epoch}) would discard the loaded state, which is in epoch {self._epoch}\n"
                f"hint: loop over range(loader.epoch, epochs), or go back with seek(0, epoch={epoch})"
            )
        self._choose_epoch(epoch, self._epoch)

    def seek(self, step: int, *, epoch: int | None = None) -> None:
        """Makes the next iteration start `step` batches into an epoch, by default the current one.

        A step past the epoch's end lies in a later epoch.
        """
        self._move(self._count_steps_from(self._epoch if epoch is None else epoch, step))

    def state_dict(self) -> dict[str, Any]:
        """The place after the batches handed out so far. It is plain JSON, and the same on every rank."""
        state = {**json.loads(self._run().state_json), "epoch": self._epoch, "position": self._position}
        return {**state, "changes": json.loads(self._changes)} if self._changes else state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next iteration continue a saved run, with any world size and batch size."""
        if not isinstance(state, Mapping):
            raise StateError(f"a state is a dict, not {state!r:.100}\nhint: pass what state_dict() returned")
        schedule, text = self._schedule(), _options.encode(state)
        heard = self._described[1].notices if self._described else ()
        run = self._describe(self._load_request(schedule, text))
        self._restored, self._described, self._changes = text, (schedule, run), run.changes_json
        if self._agreement:
            self._agreement.start_anew(self._changes)
        for notice in run.notices:
            if notice not in heard:
                warnings.warn(notice, stacklevel=2)
        self._move(run)
        self._loaded = True

    def stats(self) -> dict[str, float]:
        """What has been handed out, and how long the loop spent waiting for it, over all iterations."""
        seconds = self._waited + self._worked
        return {
            "batches": self._batches,
            "rows": self._rows,
            "substitutes": self._substitutes,
            "seconds": seconds,
            "wait_seconds": self._waited,
            "wait_share": self._waited / seconds if seconds else 0.0,
        }

    def __iter__(self) -> Generator[Batch, None, None]:
        # This is a generator, so the place is read at the first next(): set_epoch may come after iter().
        start, repeats = self._find_start()
        asked, moves = time.perf_counter(), self._moves
        (epoch, position), options = start, self.options
        agreement, transform, next_look = self._agreement, self._transform, 0.0
        self._last_batch = self._latest = None
        self._loaded = False
        self._dataset._check_versions()
        if agreement:
            shares.refuse_workers()
            agreement.compare_run(self._fresh_run, self._mesh)
        place = agreement.start(*start, options["seed"], self._run()) if agreement else {}
        if not (self._given.get("last_step") or options["drop_last"]) and options["epochs"]:
            options["last_step"] = self._trainers_last_step()
        skips_filling = options["last_step"] == "exact"
        schedule = _options.encode(options)
        batches = self._stream(schedule, start)
        with contextlib.closing(batches), self._trainers_iteration():
            for tensors, batch, is_last in batches:
                is_first = (epoch, position) == start
                if moves != self._moves:
                    raise StateError(_MOVED)
                if repeats and not is_first:
                    raise StateError(_REPEATS.format(epoch=start[0], next=start[0] + 1))
                if transform and (batch.real_rows or not skips_filling):
                    tensors = transforms.apply(transform, tensors, batch.seed, self.device)
                if is_last:
                    self._last_batch = batch
                latest = batch, schedule, (epoch, position)
                self.real_rows, epoch, position = batch.real_rows, batch.next_epoch, batch.next_position
                if not repeats:
                    self._epoch, self._position = epoch, position
                    self._resumes = self._may_repeat = False
                    self._looked_at = start if is_first else None
                if skips_filling and not self.real_rows:
                    continue
                self._latest = latest
                self._batches += 1
                self._rows += self.real_rows
                self._substitutes += batch.substitutes
                given = time.perf_counter()
                self._waited += given - asked
                yield tensors
                asked = time.perf_counter()
                self._worked += asked - given
                if agreement and (asked > next_look or is_last):
                    agreement.compare_start(place)
                    agreement.look_for_changes((epoch, position))
                    next_look = asked + LOOK_SECONDS

    def _find_start(self) -> tuple[tuple[int, int], bool]:
        """Where an iteration starts, and whether it would repeat training batches unasked.

        Such an iteration may still be a look at one batch, so it gives that one and leaves the place alone.
        """
        if self._resumes:
            return (self._epoch, self._position), False
        is_after_look = self._looked_at is not None and self._looked_at[0] == self._epoch
        position = self._looked_at[1] if self._looked_at and is_after_look else 0
        is_for_training = self.options["shuffle"] or not self.options["epochs"] or self._dataset._has_phases
        repeats = bool(is_for_training and self._position and not (is_after_look or self._may_repeat))
        if not position and (self._epoch or self._position) and self._groups_batches():
            self._count_steps_from(self._epoch, 0)
        if not repeats and self._changed_at == self._batches and position != self._position:
            # The latest changes were meant for the next step, which now lies there.
            moves = self._moves
            self.load_state_dict({**self.state_dict(), "position": position})
            self._moves = moves
        return (self._epoch, position), repeats

    def _choose_epoch(self, epoch: int, current: int) -> None:
        if epoch > current and self._position and self._dataset._has_phases and not self._looked_at:
            raise StateError(
                f"epoch {epoch} would start the mixture's first phase again before its last has ended\n"
                "hint: go on with the same iterator, or under Lightning give the loader epochs=None; "
                f"to start again, call seek(0, epoch={epoch})"
            )
        if epoch != current:
            self.seek(0, epoch=epoch)
        self._may_repeat = True

    def _stream(
        self, schedule: str, place: tuple[int, int]
    ) -> Generator[tuple[Batch, pb.Batch, bool], None, None]:
        """What was read ahead is dropped when the run is changed, or first asked for its labels."""
        receive = devices.receiver(None if self._transform else self.device)
        while True:
            changes, cursor = self._changes, pb.Cursor(epoch=place[0], position=place[1])
            request = pb.StreamRequest(schedule_json=schedule, cursor=cursor, changes_json=changes)
            request.compact = True
            request.count_labels = counts = self._counts_labels
            with contextlib.closing(
                prefetched(self._dataset._source, request, self._prefetch, receive)
            ) as batches:
                for item in batches:
                    yield item
                    if (changes is not self._changes or counts is not self._counts_labels) and not item[2]:
                        place = item[1].next_epoch, item[1].next_position
                        break
                else:
                    return

    # Subclasses fit a loader to trainers through these five.

    def _set_trainers_epoch(self, epoch: int) -> None:
        """A trainer's epoch is one iteration, which may hold several of the loader's or never end."""
        if epochs := self.options["epochs"]:
            self._choose_epoch(epoch * epochs, self._epoch_run().first_epoch)
        else:
            self._resumes = True

    def _trainers_mesh(self) -> Any:
        """The DeviceMesh of a trainer that is running, or None."""

    def _trainers_peers(self) -> int:
        """How many neighbouring processes read the same rows, where no mesh says so."""
        return 1

    def _trainers_last_step(self) -> str | None:
        """The default of `last_step` for an iteration that is starting."""
        return None

    def _trainers_iteration(self) -> contextlib.AbstractContextManager[None]:
        """Surrounds each iteration."""
        return contextlib.nullcontext()

    def _use(self, dataset: "Dataset") -> None:
        if dataset is not self._dataset:
            self._dataset, self._described = dataset, None

    def _move(self, run: pb.Run) -> None:
        self._epoch, self._position, self._resumes = run.cursor.epoch, run.cursor.position, True
        self._loaded, self._latest = False, None
        self._moves += 1

    def _groups_batches(self) -> bool:
        options = self.options
        return bool(options.get("accumulation", 1) > 1 or options.get("balance"))

    def _count_steps_from(self, epoch: int, batches: int) -> pb.Run:
        """Finds the place some batches into an epoch, and has steps counted from that epoch's start."""
        schedule = self._run().schedule_json
        run = self._describe(_options.run_request(schedule, epoch, batches))
        if run.schedule_json != schedule:
            self._restored, self._described = run.state_json, (self._schedule(), run)
        return run

    def _schedule(self) -> str:
        # The rank is looked up at each use, since Lightning starts its process group inside fit().
        found = (
            {} if self._ranked else shares.find_rank(self._mesh, self._trainers_mesh, self._trainers_peers)
        )
        return _options.encode({**self._given, **found})

    def _run(self) -> pb.Run:
        schedule = self._schedule()
        if self._described is None or self._described[0] != schedule:
            self._described = (
                schedule,
                self._describe(pb.RunRequest(schedule_json=schedule, state_json=self._restored)),
            )
        return self._described[1]

    def _epoch_run(self) -> pb.Run:
        """The run as it stands at the start of the current epoch."""
        key = self._run().schedule_json, self._epoch
        if self._described_epoch is None or self._described_epoch[0] != key:
            self._described_epoch = key, self._describe(_options.run_request(*key, step=0))
        return self._described_epoch[1]

    def _steps_left(self) -> int:
        """The batches from the current place to the end of its epoch."""
        here = pb.Cursor(epoch=self._epoch, position=self._position)
        return self._describe(pb.RunRequest(schedule_json=self._run().schedule_json, cursor=here)).steps_left

    def _fresh_run(self) -> pb.Run:
        return self._describe(pb.RunRequest(schedule_json=self._schedule()))

    def _describe(self, request: pb.RunRequest) -> pb.Run:
        return self._dataset._source.describe(pb.DescribeRequest(run=request)).run


# A loader's options may be taken for attributes, as a DataLoader's are.
_unused.refuse_setting(Loader, _unused.TRANSFORM_HINT, "transform")
_unused.refuse_setting(
    Loader,
    _unused.LOADER_HINT,
    *("drop_last", "shuffle", "seed", "epochs", "rank", "world_size"),
    *("accumulation", "max_tokens", "group_by_length", "mesh", "last_step", "balance", "model_width"),
    *("no_duplicates", "one_source"),
)


class _Sampler:
    def __init__(self, loader: Loader) -> None:
        self.set_epoch = loader._set_trainers_epoch
