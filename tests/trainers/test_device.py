import random
import threading
import types

import pytest
import torch
from trainers.fake_cuda import FakeCuda

import tokenfeed
from tokenfeed import _loader

CASES = [
    ({}, {}),
    ({}, {"layout": "pad", "max_length": 2048, "padding": "max_length", "padding_side": "left"}),
    ({}, {"layout": "window", "max_length": 7}),
    ({}, {"layout": "pack", "max_length": 16, "check_packing": False}),
    ({}, {"layout": "pack", "max_length": 2048, "check_packing": False}),
    ({}, {"layout": "window", "max_length": 600, "separate_documents": True, "check_packing": False}),
    ({"label": "class"}, {"keys": ["input_ids", "attention_mask", "labels", "example_ids"]}),
    ({"label": "score"}, {}),
    ({"label": "classes", "label_type": "multi"}, {}),
]


@pytest.fixture(params=["cpu", "cuda"])
def device(request, monkeypatch):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    if request.param == "cpu":  # what the stand-ins upload stays on the CPU
        FakeCuda(monkeypatch)
    return request.param


@pytest.mark.parametrize("largest", [200, 32_767, 65_535, 119_546])
@pytest.mark.parametrize(("building", "options"), CASES)
def test_a_device_gets_the_same_batches(tmp_path, device, largest, building, options):
    draw = random.Random(0)
    rows = [
        {"ids": [largest, *draw.choices(range(largest), k=1 + number % 9)], "class": number % 3}
        | {"score": number / 3, "classes": ["a", "b"][: 1 + number % 2]}
        for number in range(50)
    ]
    tokenfeed.build(rows, out=tmp_path / "rows", tokens="ids", **building)
    dataset = tokenfeed.Dataset(tmp_path / "rows", **options)
    batches = []
    for batch in dataset.loader(7, device="cuda"):
        tensors = [value for value in batch.values() if not isinstance(value, int)]
        assert all(tensor.device.type == device and tensor.is_contiguous() for tensor in tensors)
        assert len({tensor.untyped_storage().data_ptr() for tensor in tensors}) == len(tensors)
        batches.append(batch)
    torch.testing.assert_close(batches, list(dataset.loader(7)), rtol=0, atol=0, check_device=False)


@pytest.mark.parametrize("options", [{"layout": "pack"}, {"layout": "window", "separate_documents": True}])
def test_a_device_counts_the_positions_of_long_documents(from_tokens, device, options):
    path = from_tokens([[7] * length for length in range(500, 4000, 333)])
    dataset = tokenfeed.Dataset(path, max_length=3000, check_packing=False, **options)
    batches = list(dataset.loader(3, device="cuda"))
    torch.testing.assert_close(batches, list(dataset.loader(3)), rtol=0, atol=0, check_device=False)


@pytest.mark.parametrize(("current", "named"), [(0, "cuda:3"), (3, "cuda:3"), (3, "cuda")])
def test_no_other_gpu_gets_a_context(classes, monkeypatch, current, named):
    cuda = FakeCuda(monkeypatch, current)
    assert len(list(classes.loader(4, device=named))) == 10
    assert {gpu for _, _, gpu in cuda.uses} == {3}
    by_prefetch = [action for thread, action, _ in cuda.uses if thread == "tokenfeed-prefetch"]
    assert by_prefetch[0] == "set_device"
    assert {"pin", "copy"} <= set(by_prefetch)
    assert cuda.current == current


def test_a_gpu_that_is_not_there_is_refused(classes, monkeypatch):
    FakeCuda(monkeypatch)
    with pytest.raises(tokenfeed.OptionError, match=r"only 4 GPUs\nhint: .*local rank"):
        classes.loader(4, device="cuda:4")


@pytest.mark.parametrize("kind", ["mps", "xpu", "meta"])
def test_other_devices_are_used_on_the_loops_thread_only(packed, monkeypatch, kind):
    packed = packed.with_options(check_packing=False)  # no model reads them
    expected, threads = list(packed.loader(4)), set()

    def to(tensor, device, **options):
        assert device.type == kind
        threads.add(threading.current_thread())
        return tensor

    monkeypatch.setattr(torch.Tensor, "to", to)
    batches = list(packed.loader(4, device=kind))
    monkeypatch.undo()
    assert threads == {threading.current_thread()}
    torch.testing.assert_close(batches, expected)


def test_batches_reach_another_device(classes):
    assert next(iter(classes.loader(4, device="meta")))["input_ids"].is_meta


def test_an_unknown_device_is_refused(classes):
    with pytest.raises(tokenfeed.OptionError, match="device is 'gpu'"):
        classes.loader(4, device="gpu")


def test_stats_tell_waiting_from_working(classes, monkeypatch):
    loader, now = classes.loader(10), [0.0]
    assert loader.stats()["wait_share"] == 0

    def tick():
        now[0] += 1
        return now[0]

    monkeypatch.setattr(_loader, "time", types.SimpleNamespace(perf_counter=tick))
    for _ in loader:
        now[0] += 2
    counts = {"batches": 4, "rows": 37, "substitutes": 0}
    assert loader.stats() == {**counts, "seconds": 16, "wait_seconds": 4, "wait_share": 0.25}
