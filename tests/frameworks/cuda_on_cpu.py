"""Lets code that asks for CUDA run on the CPU, over gloo. Only devices change, and no logic."""

import contextlib
import types
from unittest import mock

import torch
import torch.distributed as dist
from torch.overrides import TorchFunctionMode


def _on_cpu(value):
    is_cuda = isinstance(value, str | torch.device) and str(value).partition(":")[0] == "cuda"
    return "cpu" if is_cuda else value


class _OnCpu(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = {name: _on_cpu(value) for name, value in (kwargs or {}).items() if name != "pin_memory"}
        if isinstance(kwargs.get("device"), int):
            kwargs["device"] = "cpu"
        return function(*map(_on_cpu, args), **kwargs)


def install():
    torch.compiler.set_stance("force_eager")
    cuda = torch.cuda
    for name in ("set_device", "synchronize", "empty_cache", "reset_peak_memory_stats", "_lazy_call"):
        setattr(cuda, name, lambda *args, **options: None)
    for name in ("memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved"):
        setattr(cuda, name, lambda *args: 0)
    cuda.current_device = lambda: "cpu"
    cuda.is_current_stream_capturing = lambda: False
    cuda.device_count = lambda: 8
    cuda.get_device_name = lambda *args: "CPU"
    cuda.get_device_properties = lambda *args: types.SimpleNamespace(major=0, minor=0, total_memory=1)
    cuda.get_device_capability = lambda *args: (0, 0)
    cuda.memory_stats = lambda *args: {}
    cuda.manual_seed = torch.default_generator.manual_seed
    cuda.get_rng_state = cuda.random.get_rng_state = lambda *args, **options: torch.get_rng_state()
    cuda.set_rng_state = lambda state, *args: torch.set_rng_state(state)
    cuda.Stream = cuda.Event = cuda.current_stream = cuda.default_stream = lambda *args, **options: (
        mock.Mock()
    )
    cuda.stream = lambda stream: contextlib.nullcontext()
    torch.Tensor.cuda = torch.Tensor.pin_memory = torch.nn.Module.cuda = lambda self, *args, **options: self
    barrier = dist.barrier
    dist.barrier = lambda *args, device_ids=None, **options: barrier(*args, **options)
    _OnCpu().__enter__()


def attend(query, key, value, edges):
    """In place of a kernel for variable lengths. Tensors are (tokens, heads, width), cut at the edges."""
    documents = torch.bucketize(torch.arange(len(query)), edges, right=True)
    mask = (documents[:, None] == documents).tril()
    heads = (tensor.transpose(0, 1) for tensor in (query, key, value))
    attended = torch.nn.functional.scaled_dot_product_attention(*heads, mask, enable_gqa=True)
    return attended.transpose(0, 1).contiguous()
