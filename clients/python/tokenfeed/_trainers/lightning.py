"""Finds what Lightning knows. It tells a loader nothing unless that is a DataLoader, which it shards."""

from typing import Any

from tokenfeed._loader import Loader
from tokenfeed._trainers import callers

# Lightning reads a batch ahead from a loader with no length, and a checkpoint would lose that batch.
_ENDLESS = 10**12


def _calling_trainer() -> Any:
    """The Trainer whose `fit`, `validate` or the like led to this call, or None."""
    return callers.find("lightning.pytorch.trainer.trainer", "pytorch_lightning.trainer.trainer")


def _load_states_passed_over(loop: Any) -> None:
    """Lightning loads no loader's state from a checkpoint that was saved at an epoch's end.

    An epoch's number says neither where an endless loader stood, nor how a run was changed.
    """
    if not (states := getattr(loop, "_combined_loader_states_to_load", None)):  # it came with 2.2
        return
    loaders = [loader for loader in loop._combined_loader.flattened if hasattr(loader, "load_state_dict")]
    loop._combined_loader_states_to_load = []
    for loader, state in zip(loaders, states, strict=False):
        if isinstance(loader, Loader) and (loader.options["epochs"] is None or "changes" in state):
            loader.load_state_dict(state)


class LightningLoader(Loader):
    def __len__(self) -> int:
        if _calling_trainer() is None:
            return super().__len__()
        # Lightning asks once, and would end every later epoch where one begun before an append does.
        epochs = self.options["epochs"]
        return int(self._run().epoch_steps * epochs) if epochs else _ENDLESS

    def _set_trainers_epoch(self, epoch: int) -> None:
        if (trainer := _calling_trainer()) and trainer.training:
            _load_states_passed_over(trainer.fit_loop)
        super()._set_trainers_epoch(epoch)

    def _trainers_mesh(self) -> Any:
        """That of a ModelParallelStrategy."""
        mesh = getattr(getattr(_calling_trainer(), "strategy", None), "_device_mesh", None)
        return super()._trainers_mesh() if mesh is None else mesh

    def _trainers_last_step(self) -> str | None:
        """Lightning scores every row that it gets, so the last are shared out as by its own samplers."""
        trainer = _calling_trainer()
        if trainer is None or trainer.training:
            return None
        return "exact" if trainer.predicting else "even"
