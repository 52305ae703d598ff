"""Fine-tunes a BERT-like model on CSV files with Trainer, and reports its accuracy.

python examples/classify.py banking77_train.csv banking77_test.csv --label category --out intents
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from transformers import (
    AutoModelForSequenceClassification,
    EvalPrediction,
    Trainer,
    TrainingArguments,
    set_seed,
)

import tokenfeed


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="the folder for checkpoints and the model")
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--text", default="text", help="the text's column")
    parser.add_argument("--label", default="category", help="the label's column")
    parser.add_argument("--max-length", type=int, default=32)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--epochs", type=float, default=2)
    parser.add_argument("--learning-rate", type=float, default=3e-4)
    return parser.parse_args()


def best_class(logits: torch.Tensor, _labels: torch.Tensor) -> torch.Tensor:
    """Trainer keeps whatever this returns for the whole split, and all the logits can be many GB."""
    return logits.argmax(-1)


def accuracy(result: EvalPrediction) -> dict[str, float]:
    return {"accuracy": float(np.mean(result.predictions == result.label_ids))}


def main() -> None:
    args = parse_arguments()
    saved = args.out / "model"
    files = {"train": args.train, "test": args.test}
    columns = {"text": args.text, "label": args.label}
    train, test = tokenfeed.load(files, tokenizer=args.model, max_length=args.max_length, **columns).values()

    set_seed(0)
    model = AutoModelForSequenceClassification.from_pretrained(args.model, num_labels=train.num_labels)
    arguments = TrainingArguments(
        output_dir=str(args.out / "checkpoints"),
        per_device_train_batch_size=args.batch_size,
        per_device_eval_batch_size=args.batch_size,
        num_train_epochs=args.epochs,
        learning_rate=args.learning_rate,
        warmup_steps=0.1,
        logging_steps=50,
        save_strategy="epoch",
    )
    trainer = tokenfeed.wrap(Trainer)(
        model,
        arguments,
        train_dataset=train,
        eval_dataset=test,
        compute_metrics=accuracy,
        preprocess_logits_for_metrics=best_class,
    )
    trainer.train()
    print(f"accuracy {trainer.evaluate()['eval_accuracy']:.4f} on {len(test):,} examples")
    trainer.save_model(str(saved))
    train.save_pretrained(saved)


if __name__ == "__main__":
    main()
