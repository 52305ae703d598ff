"""The Python package's imports go one way, and only its trainers' modules look at their callers."""

import ast
from pathlib import Path

import tokenfeed

PACKAGE = Path(tokenfeed.__file__).parent
# Each may import those before it.
LAYERS = ["v1", "_errors", "_binary", "_options", "_versions", "_unused", "_show", "_cleaner", "_transport"]
LAYERS += ["_reading", "_passages", "_views", "_batches", "_ranks", "_steering", "_loader", "_pretrained"]
LAYERS += ["_dataset", "_mixture", "_building", "_trainers"]
LAYERS += ["tokenization", "torchtitan", "megatron", "olmo", "__init__"]


def modules():
    for path in PACKAGE.rglob("*.py"):
        yield path.relative_to(PACKAGE).parts[0].removesuffix(".py"), path


def running(node):
    """All that runs, and so not what is imported only for annotations."""
    yield node
    if not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from running(child)


def test_imports_go_one_way():
    for layer, path in modules():
        for node in running(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "tokenfeed":
                for name in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                    assert LAYERS.index(name) <= LAYERS.index(layer), f"{path} imports {name}"


def test_only_the_trainers_modules_look_at_their_callers():
    looking = {
        layer
        for layer, path in modules()
        if "_getframe" in path.read_text() or "currentframe" in path.read_text()
    }
    assert looking == {"_trainers"}
