"""Trains a GPT with a plain loop, on any number of ranks, and resumes exactly.

torchrun --standalone --nproc-per-node 2 examples/nanogpt.py train.bin --dtype uint16 --checkpoint gpt.pt
"""

import os

import torch
import torch.distributed as dist
from gpt import GPT, open_windows, parse_arguments
from torch.nn.parallel import DistributedDataParallel


def main() -> None:
    args = parse_arguments(__doc__)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl" if device == "cuda" else "gloo")

    # The loader finds its rank, and never ends: the run is counted in steps.
    loader = open_windows(args).loader(args.batch_size, shuffle=True, epochs=None, device=device)
    torch.manual_seed(0)
    model = DistributedDataParallel(GPT(args.vocab_size, args.length, args.width, args.layers).to(device))
    optimizer = torch.optim.AdamW(model.parameters(), lr=args.learning_rate)

    done = 0
    if args.checkpoint and args.checkpoint.exists():
        saved = torch.load(args.checkpoint, map_location=device)
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        loader.load_state_dict(saved["loader"])
        done = saved["step"]

    for step, batch in zip(range(done + 1, args.steps + 1), loader, strict=False):
        loss = model(**batch)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if dist.get_rank() > 0:
            continue
        if step == 1 or step % 10 == 0:
            print(f"step {step}  loss {loss.item():.3f}", flush=True)
        if args.checkpoint and (step % args.save_every == 0 or step == args.steps):
            states = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
            partial = args.checkpoint.with_suffix(".partial")
            torch.save({**states, "loader": loader.state_dict(), "step": step}, partial)
            partial.replace(args.checkpoint)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
