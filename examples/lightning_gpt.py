"""Trains a GPT with Lightning. Its checkpoints hold the loader's place, so it resumes in mid-epoch.

python examples/lightning_gpt.py train.bin --dtype uint16 --checkpoint gpt.ckpt
"""

import argparse

import lightning
import torch
from gpt import GPT, open_windows, parse_arguments
from lightning.pytorch.callbacks import ModelCheckpoint


class LightningGPT(lightning.LightningModule):
    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__()
        self.gpt = GPT(args.vocab_size, args.length, args.width, args.layers)
        self.learning_rate = args.learning_rate

    def training_step(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        loss: torch.Tensor = self.gpt(**batch)
        if (step := self.global_step + 1) == 1 or step % 10 == 0:
            self.print(f"step {step}  loss {loss.item():.3f}")
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), lr=self.learning_rate)


def main() -> None:
    args = parse_arguments(__doc__)
    lightning.seed_everything(0)
    path = args.checkpoint and args.checkpoint.with_suffix(".ckpt")
    saver = path and ModelCheckpoint(
        path.parent, path.stem, every_n_train_steps=args.save_every, enable_version_counter=False
    )
    trainer = lightning.Trainer(
        max_steps=args.steps,
        callbacks=saver,
        enable_checkpointing=bool(saver),
        enable_progress_bar=False,
        logger=False,
    )
    loader = open_windows(args).loader(args.batch_size, shuffle=True)
    trainer.fit(LightningGPT(args), loader, ckpt_path=path if path and path.exists() else None)


if __name__ == "__main__":
    main()
