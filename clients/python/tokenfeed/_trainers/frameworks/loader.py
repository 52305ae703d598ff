"""A loader whose ranks, sizes and place are a framework's to decide."""

import collections
import contextlib
from collections.abc import Callable, Generator, Mapping
from typing import Any

import torch.distributed as dist

from tokenfeed import _options
from tokenfeed._batches.tensors import Batch
from tokenfeed._dataset import Dataset
from tokenfeed._errors import OptionError
from tokenfeed._loader import Loader
from tokenfeed._ranks import agreement
from tokenfeed._trainers.frameworks import tensors
from tokenfeed.v1 import tokenfeed_pb2 as pb

_DECIDED = (
    *("batch_size", "max_tokens", "accumulation", "rank", "world_size", "mesh"),
    *("epochs", "drop_last", "last_step", "device", "transform"),
)
_made: collections.Counter[str] = collections.Counter()


class FrameworkLoader(Loader):
    """It is shuffled by default, and `exclude` is one of its options."""

    def __init__(
        self,
        dataset: Dataset,
        *,
        role: str,
        options: Mapping[str, Any],
        width: int | None = None,
        **decided: Any,
    ) -> None:
        if taken := [name for name in _DECIDED if name in options]:
            raise OptionError(f"the framework decides {taken[0]}\nhint: leave it out")
        chosen = {"shuffle": True, **options}
        if chosen.get("balance"):
            chosen.setdefault("model_width", width)
        excluded = chosen.pop("exclude", None)
        super().__init__(dataset, **chosen, **decided)
        self._agreement = _RoleAgreement(role)
        if excluded is not None:
            self.exclude(excluded)

    def seek(self, step: int, *, epoch: int | None = None) -> None:
        raise OptionError(
            "the framework decides the place in the run\n"
            "hint: load one of its checkpoints, or have it skip steps"
        )

    def _whole_steps(self) -> Generator[Batch, None, None]:
        """Iterates, and fills the last step with unlabelled rows, since a framework drops a short one."""
        options, count = self.options, 0
        rows = options["batch_size"]
        with contextlib.closing(iter(self)) as batches:
            for batch in batches:
                if self.real_rows < rows:
                    tensors.fill_rows(batch, self.real_rows, rows)
                count += 1
                yield batch
        self.real_rows = 0
        for _ in range(-count % options.get("accumulation", 1)):
            yield tensors.filler_like(batch)

    def _batches_from(self, epoch: int, position: int) -> int:
        """The batches from a place to its epoch's end."""
        run = self._run_at(epoch, position)
        return run.steps_left if run.cursor.epoch == epoch else 0

    def _go_to(self, epoch: int, position: int) -> None:
        self._move(self._run_at(epoch, position))

    def _run_at(self, epoch: int, position: int) -> pb.Run:
        cursor = pb.Cursor(epoch=epoch, position=position)
        return self._describe(pb.RunRequest(schedule_json=self._run().schedule_json, cursor=cursor))

    def _pass_over(self, rows: int) -> None:
        """Moves an endless loader on by some rows, which need not be whole batches."""
        by_row = {**self.options, "batch_size": 1, "rank": 0, "world_size": 1, "accumulation": 1}
        cursor = pb.Cursor(epoch=self._epoch, position=self._position)
        request = pb.RunRequest(schedule_json=_options.encode(by_row), cursor=cursor, steps=rows)
        self._move(self._describe(request))

    def _resize(self, state: Mapping[str, Any], **sizes: int) -> None:
        """Goes on from a state of this run with other sizes. Earlier steps keep their numbers."""
        self._given = {**self._given, **sizes}
        self.load_state_dict(state)


class _RoleAgreement(agreement.Agreement):
    """Pairs loaders by their role, such as "training", since not every rank reads every loader."""

    def __init__(self, role: str) -> None:
        super().__init__()
        _made[role] += 1
        self._role_key = f"{role}/{_made[role]}"

    def compare_run(self, fresh: Callable[[], pb.Run], mesh: Any) -> None:
        if self._key is None and dist.is_available() and dist.is_initialized():
            self._key = self._role_key
            hint = "give every rank the same data, options and seed: the loader shares out the rows"
            agreement._compare(self._key, agreement._describe(fresh()), hint)
