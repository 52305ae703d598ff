"""Runs on each rank for test_ranks_hugging_face.py."""

import gc
import sys
import warnings
from pathlib import Path

import torch
from accelerate import Accelerator, DataLoaderConfiguration
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from trainers import tiny
from trainers.tiny import arguments, bert, llama
from transformers import Trainer

import tokenfeed
from tokenfeed._trainers.transformers import probe

gc.freeze()  # each train() collects garbage
data, out = map(Path, sys.argv[1:])
classes, documents = tokenfeed.Dataset(data / "classes"), tokenfeed.Dataset(data / "documents")
Wrapped = tokenfeed.wrap(Trainer)


class Paired(Wrapped):
    """Tensor parallelism needs GPUs, but what it means for the data does not."""

    def get_tp_size(self):
        return self.args.world_size


def training():
    def make(folder, **changes):
        return Wrapped(bert(), arguments(out / folder, num_train_epochs=2, **changes), train_dataset=classes)

    whole, resumed = make("whole", save_strategy="steps", save_steps=5), make("resumed")
    seen = tiny.train(whole)
    torch.distributed.barrier()
    tiny.train(resumed, out / "whole/checkpoint-5")
    scored = make("scored")
    scored.evaluate(classes)
    scored.train()
    stock = Trainer(bert(), arguments(out, dataloader_num_workers=1), None, classes, None, classes.tokenizer)
    split = make("split", per_device_train_batch_size=12, accelerator_config={"split_batches": True})
    return {
        "wrap": seen,
        "same_weights": torch.equal(tiny.weights(whole.model), tiny.weights(resumed.model)),
        "same_after_scoring": torch.equal(tiny.weights(whole.model), tiny.weights(scored.model)),
        "stock": tiny.train(stock),
        "split": tiny.train(split),
        "paired": tiny.train(Paired(bert(), arguments(out), train_dataset=classes)),
    }


def evaluating():
    results = {}
    for name, kind in {"wrap": Wrapped, "stock": Trainer, "paired": Paired}.items():
        for count in (1, 5, 24, 37):
            output = kind(bert(), arguments(out)).predict(classes[:count])
            results[f"{name} {count}"] = output.predictions.tolist(), output.metrics["test_loss"]
        # 408 rows leave the last step of batches of 5 short.
        trainer = kind(bert(), arguments(out, per_device_eval_batch_size=5))
        trainer.compute_metrics = lambda given, name=name: (
            results.update({f"{name} labels": given.label_ids.tolist()}) or {}
        )
        trainer.evaluate(tokenfeed.Dataset(out / "many"))
    output = Wrapped(llama(), arguments(out)).predict(documents[:10])
    return results | {
        "documents": ((output.label_ids[:, 1] - tiny.FIRST).tolist(), output.metrics["test_loss"])
    }


def packing():
    def verdict(model, run):
        try:
            run(model)
        except tokenfeed.OptionError as error:
            return str(error)
        return "trained"

    def replicated(model):
        Wrapped(model, arguments(out, gradient_checkpointing=True), train_dataset=packed).train()

    def sharded(model):
        """Trainer shards only on GPUs, so this makes its calls by hand."""
        batch = next(iter(packed.loader(2)))
        fully_shard(model, mesh=init_device_mesh("cpu", (torch.distributed.get_world_size(),)))
        probe.check_apart(model, batch, tiny.VOCABULARY, may_go_backward=False)
        model(**batch).loss.backward()
        assert all(parameter.grad.full_tensor().any() for parameter in model.parameters())

    packed = documents.with_options(layout="pack", max_length=16)
    return [verdict(tiny.causal(kind), run) for run in (replicated, sharded) for kind in ("llama", "mamba")]


def budgeting():
    def make(**changes):
        args = arguments(out / "budget", num_train_epochs=2, **changes)
        return tokenfeed.wrap(Trainer, max_tokens=32)(bert(), args, train_dataset=classes)

    whole = make(save_strategy="steps", save_steps=1)
    seen = tiny.train(whole)
    torch.distributed.barrier()
    return seen, tiny.train(make(), out / "budget/checkpoint-1")


def accelerating():
    accelerator, gathered = Accelerator(cpu=True), []
    for batch in accelerator.prepare(classes.loader(4)):
        gathered += accelerator.gather_for_metrics(batch["input_ids"][:, 1] - tiny.FIRST).tolist()
    measured = classes.loader(4)
    with warnings.catch_warnings(record=True) as caught:
        len(measured)
        accelerator.prepare(measured)
    splitting = Accelerator(cpu=True, dataloader_config=DataLoaderConfiguration(split_batches=True))
    split = [number for batch in splitting.prepare(classes.loader(12)) for number in tiny.numbers(batch)]
    try:
        Accelerator(cpu=True, dataloader_config=DataLoaderConfiguration(even_batches=False)).prepare(
            classes.loader(4)
        )
    except tokenfeed.OptionError as error:
        return {
            "gathered": gathered,
            "warning": str(caught[0].message),
            "split": split,
            "refusal": str(error),
        }


results = {"train": training(), "evaluate": evaluating(), "objectives": tiny.evaluate_objectives(data, out)}
results["step"] = tiny.step_on_objectives(data, out, 4, 3)
results["balanced step"] = tiny.step_on_objectives(data, out, 4, 3, balance=True)
tiny.report(out, results | {"pack": packing(), "budget": budgeting(), "accelerate": accelerating()})
torch.distributed.destroy_process_group()
