"""Runs a function on several ranks. They are forks of one process, which imports the framework once."""

import copyreg
import multiprocessing
import multiprocessing.connection
import os
import pickle
import sys
import tempfile
import traceback
from pathlib import Path

import torch
import torch.distributed as dist

ROOT = Path(__file__).resolve().parents[2]


def launch(ranks, function, *args, **options):
    """Returns what each rank did, or raises the error of the first that failed."""
    paths = [str(ROOT / "tests"), str(ROOT / "examples"), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(filter(None, paths)))
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([function.__module__])
    with tempfile.TemporaryDirectory() as name:
        folder, call = Path(name), pickle.dumps((function, args, options))
        processes = [context.Process(target=_run, args=(rank, ranks, folder, call)) for rank in range(ranks)]
        try:
            for process in processes:
                process.start()
            running = {process.sentinel: rank for rank, process in enumerate(processes)}
            results = {}
            while running:
                for sentinel in multiprocessing.connection.wait(running):
                    rank = running.pop(sentinel)
                    results[rank] = pickle.loads((folder / f"{rank}.pickle").read_bytes())
                    if isinstance(results[rank], BaseException):
                        raise results[rank]
            return [results[rank] for rank in range(ranks)]
        finally:
            for process in processes:
                process.kill()
                process.join()


def _run(rank, ranks, folder, call):
    place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": ranks, "LOCAL_WORLD_SIZE": ranks}
    os.environ.update({name: str(value) for name, value in place.items()})
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    os.chdir(folder)
    dist.init_process_group("gloo", init_method=f"file://{folder}/store", rank=rank, world_size=ranks)
    try:
        function, args, options = pickle.loads(call)
        result = function(*args, **options)
    except BaseException as error:
        error.add_note(traceback.format_exc(-8))
        result = error
        raise
    finally:
        # Megatron keeps pickle from loading tensors in their own form.
        copyreg.pickle(torch.Tensor, lambda tensor: (torch.from_numpy, (tensor.numpy(),)))
        (folder / f"{rank}.pickle").write_bytes(pickle.dumps(result))
