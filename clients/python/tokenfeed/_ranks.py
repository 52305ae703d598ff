"""Finds which share of the data this process reads."""

import os

import torch.distributed as dist


def find_rank() -> dict[str, int]:
    """The rank and world size, as loader options. It is empty for a lone process."""
    if dist.is_available() and dist.is_initialized():
        return {"rank": dist.get_rank(), "world_size": dist.get_world_size()}
    if "RANK" in os.environ and "WORLD_SIZE" in os.environ:
        return {"rank": int(os.environ["RANK"]), "world_size": int(os.environ["WORLD_SIZE"])}
    return {}
