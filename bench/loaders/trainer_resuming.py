"""How long a wrapped Trainer takes to resume from a checkpoint and finish one step."""

import json
import time
from pathlib import Path
from typing import Any

from transformers import PrinterCallback, TrainerCallback

from bench.loaders import in_trainer
from bench.workloads.batches import Workload

# Step 1,000,000 then lies deep in the first epoch, where replaying would cost most.
_BATCH_SIZE = 16


class _OneStep(TrainerCallback):
    def __init__(self, save: bool) -> None:
        self._save = save

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        control.should_training_stop, control.should_save = True, self._save


class TrainerResumer:
    def __init__(self, workload: Workload, folder: str) -> None:
        self._workload = workload
        self._folder = folder
        self._trainer(save=True).train()
        self._checkpoint = Path(folder, "checkpoint-1")

    def seconds(self, step: int) -> float:
        self._move_checkpoint(step)
        trainer = self._trainer(save=False)
        start = time.perf_counter()
        trainer.train(resume_from_checkpoint=str(self._checkpoint))
        seconds = time.perf_counter() - start
        assert trainer.state.global_step == step + 1, f"ended at step {trainer.state.global_step}"
        return seconds

    def _move_checkpoint(self, step: int) -> None:
        """Stands in for training that far."""
        loader = self._trainer(save=False).get_train_dataloader()
        loader.seek(step)
        file = self._checkpoint / "trainer_state.json"
        state = json.loads(file.read_text())
        state["global_step"] = step
        state["stateful_callbacks"]["tokenfeed"]["loader"] = loader.state_dict()
        file.write_text(json.dumps(state))

    def _trainer(self, save: bool) -> Any:
        trainer = in_trainer.trainer(
            self._workload,
            "wrap",
            output_dir=self._folder,
            per_device_train_batch_size=_BATCH_SIZE,
            max_steps=2_000_000,
            disable_tqdm=True,
        )
        trainer.remove_callback(PrinterCallback)
        trainer.add_callback(_OneStep(save))
        return trainer
