"""One rank of a job that trains a tiny model. At each gate it prints the name, and waits for a line."""

import hashlib
import itertools
import json
import sys
from pathlib import Path

import torch
import torch.distributed as dist

import tokenfeed

# What follows each gate is far more than the buffers between server and loop can hold.
STEPS, GATES = 900, (50, 300, 600)
ROWS, LENGTH, IDS = 32, 1024, 256


def gate(name):
    print(f"at {name}.", flush=True)
    sys.stdin.readline()


def main(result, reader, options):
    dist.init_process_group("gloo")
    torch.manual_seed(0)
    layers = torch.nn.Sequential(torch.nn.EmbeddingBag(IDS, 8), torch.nn.Linear(8, IDS))
    model = torch.nn.parallel.DistributedDataParallel(layers)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5, momentum=0.9)

    gate("start")
    held_out = tokenfeed.Dataset(split="test", **options)
    gate("connected")
    dataset = tokenfeed.Dataset(split="train", layout="window", max_length=LENGTH, **options)
    if reader == "stream":
        loader = dataset.loader(ROWS, shuffle=True, epochs=None)
    else:
        sampler = torch.utils.data.DistributedSampler(dataset)
        loader = torch.utils.data.DataLoader(
            dataset, ROWS, sampler=sampler, num_workers=2, multiprocessing_context="fork"
        )

    batches, losses = [], []
    for step, batch in enumerate(itertools.islice(loader, STEPS)):
        if step in GATES:
            gate(step)
        ids = batch["input_ids"]
        loss = torch.nn.functional.cross_entropy(model(ids[:, :-1]), ids[:, -1])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        batches.append(digest(batch.values()))
        losses.append(loss.item())
    assert len(batches) == STEPS
    assert sum(losses[-50:]) < 0.9 * sum(losses[:50]), "the model has not learnt"
    outcome = {
        "batches": batches,
        "weights": digest(model.parameters()),
        "held out": held_out[0]["input_ids"].tolist(),
    }
    Path(result).write_text(json.dumps(outcome))
    dist.destroy_process_group()


def digest(tensors):
    return hashlib.sha256(b"".join(tensor.detach().numpy().tobytes() for tensor in tensors)).hexdigest()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], json.loads(sys.argv[3]))
