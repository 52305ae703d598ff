"""Tiny datasets, models and arguments. Example i has the token FIRST + i, so a batch names its rows."""

import json
import os
import subprocess
import sys
from pathlib import Path

import torch

import tokenfeed

ROWS, CLASSES, FIRST, VOCABULARY = 37, 3, 10, 64
GROWN = ROWS + 15
PIECES = 500
ROOT = Path(__file__).parents[2]
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "[", "]", "sep", "a", "b"]
WORDS += [f"w{number}" for number in range(VOCABULARY - FIRST)]


def text(number):
    return " ".join([f"w{number}"] + ["a", "b"] * (number % 4))


def numbers(batch):
    return (torch.as_tensor(batch["input_ids"])[:, 1] - FIRST).tolist()


def order(dataset, epochs, seed=42):
    """The examples of a shuffled run, as one rank alone reads them."""
    loader = dataset.loader(8, shuffle=True, seed=seed, epochs=epochs, rank=0, world_size=1)
    return [number for batch in loader for number in numbers(batch)]


def build_all(folder):
    from tokenizers import BertWordPieceTokenizer

    BertWordPieceTokenizer({word: id for id, word in enumerate(WORDS)}).save(str(folder / "tokenizer.json"))
    rows = [{"text": text(number), "label": "xyz"[number % CLASSES]} for number in range(ROWS)]
    tokenfeed.build(
        rows, out=folder / "classes", tokenizer=folder / "tokenizer.json", label="label", quiet=True
    )
    tokenfeed.build(rows, out=folder / "documents", tokenizer=folder / "tokenizer.json", quiet=True)
    tokenfeed.build(rows, out=folder / "masked", tokenizer=folder / "tokenizer.json", task="mlm", quiet=True)
    pairs = [{"prompt": row["text"], "chosen": " a b", "rejected": " b"} for row in rows[:10]]
    options = {name: name for name in pairs[0]} | {"eos_token": "[SEP]", "quiet": True}
    tokenfeed.build(pairs, out=folder / "pairs", tokenizer=folder / "tokenizer.json", **options)


def bert(dropout=0.1, head="SequenceClassification", **changes):
    import transformers

    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    sizes |= {
        "hidden_dropout_prob": dropout,
        "attention_probs_dropout_prob": dropout,
        "initializer_range": 0.5,
    }
    torch.manual_seed(0)
    config = (
        {"vocab_size": VOCABULARY, "num_labels": CLASSES, "max_position_embeddings": 32} | sizes | changes
    )
    return getattr(transformers, f"BertFor{head}")(transformers.BertConfig(**config))


def causal(kind, **changes):
    from transformers import AutoConfig, AutoModelForCausalLM

    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    sizes |= {"vocab_size": VOCABULARY, "initializer_range": 0.5, "bos_token_id": 1, "eos_token_id": 2}
    torch.manual_seed(0)
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **sizes | changes))


def llama(**changes):
    return causal("llama", **changes)


def arguments(folder, kind=None, **changes):
    from transformers import TrainingArguments

    usual = {"per_device_train_batch_size": 4, "per_device_eval_batch_size": 4, "num_train_epochs": 1}
    usual |= {
        "use_cpu": True,
        "bf16": False,
        "disable_tqdm": True,
        "save_strategy": "no",
        "learning_rate": 0.01,
    }
    return (kind or TrainingArguments)(output_dir=str(folder), **usual | changes)


def evaluate_objectives(data, out):
    """The scores and the labelled rows that `evaluate` and `predict` give, for several kinds of loss."""
    from transformers import Trainer
    from trl import DPOConfig, DPOTrainer, SFTConfig, SFTTrainer

    class OwnLoss(Trainer):
        def compute_loss(self, model, inputs, return_outputs=False, **options):
            outputs = model(**inputs)
            self.accelerator.gather(outputs.logits)  # it needs batches of one size
            return (outputs.loss, outputs) if return_outputs else outputs.loss

    documents = tokenfeed.Dataset(data / "documents")
    packed = documents.with_options(layout="pack", max_length=16, flatten=True)
    pairs = tokenfeed.Dataset(data / "pairs", max_length=16, padding="max_length")
    trainers = [
        tokenfeed.wrap(Trainer)(llama(), arguments(out), train_dataset=packed),
        tokenfeed.wrap(OwnLoss)(
            bert(), arguments(out), train_dataset=tokenfeed.Dataset(data / "classes")[:18]
        ),
        tokenfeed.wrap(SFTTrainer)(llama(), arguments(out, SFTConfig), train_dataset=documents[:13]),
        tokenfeed.wrap(DPOTrainer)(
            llama(), llama(initializer_range=0.1), arguments(out, DPOConfig), train_dataset=pairs
        ),
    ]
    results = []
    for trainer in trainers:
        trainer.evaluate(trainer.train_dataset)
        logged = trainer.state.log_history[-1]
        scores = {name: value for name, value in logged.items() if not name.endswith(("time", "second"))}
        results.append((scores, trainer.predict(trainer.train_dataset).label_ids.tolist()))
    return results


def take_step(model, dataset, out, batch_size, accumulation, kind=None, **changes):
    """The loss and the gradients of one step on the first rows."""
    from transformers import Trainer

    changes |= {"per_device_train_batch_size": batch_size, "gradient_accumulation_steps": accumulation}
    changes |= {"optim": "sgd", "learning_rate": 1, "max_grad_norm": 0, "max_steps": 1}
    args, before = arguments(out, train_sampling_strategy="sequential", **changes), weights(model)
    loss = (kind or tokenfeed.wrap(Trainer))(model, args, train_dataset=dataset).train().training_loss
    return [loss, *(before - weights(model)).tolist()]


def step_on_objectives(data, out, batch_size, accumulation, **options):
    """BERT ignores Trainer's count of labels, and Llama uses it."""
    from transformers import Trainer

    kind = tokenfeed.wrap(Trainer, **options)
    models = {"classes": bert(dropout=0), "masked": bert(0, "MaskedLM"), "documents": llama()}
    return {
        name: take_step(model, tokenfeed.Dataset(data / name), out, batch_size, accumulation, kind)
        for name, model in models.items()
    }


def record_training(trainer):
    """Returns a list that gains each batch that the trainer learns from."""
    batches, training_step = [], trainer.training_step

    def recording(model, inputs, *others):
        batches.append(dict(inputs))
        return training_step(model, inputs, *others)

    trainer.training_step = recording
    return batches


def train(trainer, checkpoint=None):
    """Trains, and returns the examples that this rank saw."""
    batches = record_training(trainer)
    trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
    return [number for batch in batches for number in numbers(batch)]


def check_learns(trainer):
    """Trains with `logging_steps=1`, and checks that the loss is finite and falls."""
    trainer.train()
    losses = torch.tensor([log["loss"] for log in trainer.state.log_history if "loss" in log])
    assert losses.isfinite().all()
    early, late = losses.chunk(2)
    assert late.mean() < 0.95 * early.mean(), losses


def check_resumes(make, folder, step):
    """`make` gives a new trainer from changes to its arguments. Returns the batches of the whole run."""
    whole, resumed = make(save_strategy="steps", save_steps=step), make()
    batches = record_training(whole)
    whole.train()
    resumed.train(resume_from_checkpoint=str(folder / f"checkpoint-{step}"))
    assert whole.state.global_step == resumed.state.global_step > step
    assert torch.equal(weights(resumed.model), weights(whole.model))
    return batches


def weights(model):
    return torch.nn.utils.parameters_to_vector(model.parameters()).detach()


def run_python(*args):
    path = os.pathsep.join([str(ROOT / "tests"), os.environ.get("PYTHONPATH", "")])
    env = {
        **os.environ,
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "PYTHONPATH": path,
    }
    command = [sys.executable, *map(str, args)]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-6000:]
    return done.stdout


def torchrun(ranks, *args):
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    return run_python(*launcher, "--nproc-per-node", ranks, *args)


def launch(ranks, script, data, out):
    """Runs a script of this folder on several ranks, and returns what each reported."""
    torchrun(ranks, Path(__file__).with_name(script), data, out)
    return [json.loads((out / f"rank{rank}.json").read_text()) for rank in range(ranks)]


def report(out, results):
    (out / f"rank{os.environ['RANK']}.json").write_text(json.dumps(results))


def interleave(by_rank, batch_size):
    """The global order, from the examples that each rank saw."""
    starts = range(0, len(by_rank[0]), batch_size)
    return [number for start in starts for seen in by_rank for number in seen[start : start + batch_size]]
