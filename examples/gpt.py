"""The model, flags and data that nanogpt.py and lightning_gpt.py share."""

import argparse
from pathlib import Path

import torch
from torch import nn

import tokenfeed


class GPT(nn.Module):
    def __init__(self, vocab_size: int, length: int, width: int, layers: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(vocab_size, width)
        self.positions = nn.Embedding(length, width)
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(
                width, max(1, width // 64), 4 * width, 0.0, "gelu", batch_first=True, norm_first=True
            )
            for _ in range(layers)
        )
        self.norm = nn.LayerNorm(width)
        for table in (self.tokens, self.positions):
            nn.init.normal_(table.weight, std=0.02)

    def forward(self, input_ids: torch.Tensor, shift_labels: torch.Tensor) -> torch.Tensor:
        """The loss. `shift_labels` already holds the next token at each place."""
        length = input_ids.shape[1]
        mask = nn.Transformer.generate_square_subsequent_mask(length, input_ids.device)
        hidden = self.tokens(input_ids) + self.positions.weight[:length]
        for block in self.blocks:
            hidden = block(hidden, mask, is_causal=True)
        logits = self.norm(hidden) @ self.tokens.weight.T
        return nn.functional.cross_entropy(logits.flatten(0, 1), shift_labels.flatten())


def parse_arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", help="a dataset's folder, a Megatron pair or a token file")
    parser.add_argument("--dtype", help="for a token file with no header, such as uint16")
    parser.add_argument("--checkpoint", type=Path, help="saved to, and resumed from if it exists")
    parser.add_argument("--save-every", type=int, default=100)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--learning-rate", type=float, default=1e-3)
    parser.add_argument("--vocab-size", type=int, default=50304)
    parser.add_argument("--length", type=int, default=256)
    parser.add_argument("--width", type=int, default=256)
    parser.add_argument("--layers", type=int, default=4)
    return parser.parse_args()


def open_windows(args: argparse.Namespace) -> tokenfeed.Dataset:
    return tokenfeed.Dataset(
        args.data,
        dtype=args.dtype,
        layout="window",
        max_length=args.length,
        keys=["input_ids", "shift_labels"],
        vocab_size=args.vocab_size,
    )
