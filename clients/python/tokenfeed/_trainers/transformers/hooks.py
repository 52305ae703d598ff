"""Compares what our classes expect of a trainer with what its libraries have.

The expectations are read from our own source, so a new override is covered with no list to keep.
An attribute counts as the library's unless the body of one of our classes declares it.
"""

import ast
import dataclasses
import functools
import inspect
import sys
from collections.abc import Iterator
from typing import Any

from tokenfeed._trainers import accelerate, bytecode

LIBRARIES = ("transformers", "trl", "sentence_transformers")
_OURS = tuple(f"tokenfeed._trainers.{library}." for library in LIBRARIES)
_ENTRY_POINTS = ("__init__", "train", "evaluate", "predict")
_NAMES_OF_A_TRAINER = ("self", "trainer")


@dataclasses.dataclass
class _Uses:
    """The names in some of our source."""

    read: set[str] = dataclasses.field(default_factory=set)
    """A trainer's attributes."""
    written: set[str] = dataclasses.field(default_factory=set)
    inherited: set[str] = dataclasses.field(default_factory=set)
    """Those reached through super()."""
    others: set[str] = dataclasses.field(default_factory=set)
    """Attributes of anything else, and strings."""


def check(trainer: type) -> None:
    """Refuses a class from `wrap` if the libraries lack a hook of ours, or no longer call it.

    A user's own classes are left out, as they are free to replace a method and all that it calls.
    """
    ours = [kind for kind in trainer.__mro__ if kind.__module__.startswith(_OURS)]
    theirs = [kind for kind in trainer.__mro__ if library_of(kind) in LIBRARIES]
    bytecode.refuse(sorted(set(_find_faults(ours, theirs))), sorted({library_of(kind) for kind in theirs}))
    accelerate.check_hooks()


def library_of(definition: Any) -> str:
    return getattr(definition, "__module__", "").partition(".")[0]


def _find_faults(ours: list[type], theirs: list[type]) -> Iterator[str]:
    uses, used_by_them = _find_uses(ours), _find_reachable(theirs)
    stock = theirs[0]
    used_by_us = uses.read | uses.others
    for kind in ours:
        for name, method in vars(kind).items():
            is_method = inspect.isfunction(method) and not name.startswith("__")
            if not is_method or (name in used_by_us and name not in uses.inherited):
                continue
            if not hasattr(stock, name):
                yield f"{stock.__name__} has no {name}"
            elif name not in used_by_them:
                yield f"{stock.__name__} never calls {name}"
            else:
                yield from (f"{name} takes no {option}" for option in _lost_options(method, theirs))

    declared = {name for kind in ours for name in (*vars(kind), *inspect.get_annotations(kind))}
    members = (member for kind in theirs for member in vars(kind).values())
    for name in bytecode.never_assigned(uses.read - declared - set(dir(stock)), members):
        yield f"{stock.__name__} has no {name}"
    for name in uses.written - declared - used_by_us - used_by_them:
        yield f"{stock.__name__} never reads {name}"


def _lost_options(method: Any, theirs: list[type]) -> set[str]:
    """An argument with a default would keep that default if the library renamed it."""
    parameters = inspect.signature(method).parameters.values()
    options = {parameter.name for parameter in parameters if parameter.default is not parameter.empty}
    for original in _definitions(method.__name__, theirs):
        options -= {*inspect.signature(original).parameters, *bytecode.mentioned(original)}
    return options


def _definitions(name: str, kinds: list[type]) -> list[Any]:
    return [vars(kind)[name] for kind in kinds if name in vars(kind)]


def _find_reachable(theirs: list[type]) -> set[str]:
    """The names that the libraries can come to from the methods that users call."""
    reached, waiting = set(_ENTRY_POINTS), list(_ENTRY_POINTS)
    while waiting:
        for member in _definitions(waiting.pop(), theirs):
            new = bytecode.mentioned(member) - reached
            reached |= new
            waiting += new
    return reached


def _find_uses(ours: list[type]) -> _Uses:
    """Reads our classes, and the functions of this package that take a trainer."""
    uses = _Uses()
    classes = {kind.__name__ for kind in ours}
    for module in _find_modules(ours):
        for definition in _parse(module).body:
            is_trainer = isinstance(definition, ast.ClassDef) and definition.name in classes
            for node in ast.walk(definition):
                _note(node, _NAMES_OF_A_TRAINER if is_trainer else ("trainer",), uses)
    return uses


def _find_modules(ours: list[type]) -> set[str]:
    """Those of our classes, and those of this package that they import."""
    modules = {kind.__module__ for kind in ours}
    imported = (value for module in modules for value in vars(sys.modules[module]).values())
    names = {value.__name__ for value in imported if inspect.ismodule(value)}
    return modules | {name for name in names if name.startswith(_OURS)}


@functools.cache
def _parse(module: str) -> ast.Module:
    return ast.parse(inspect.getsource(sys.modules[module]))


def _note(node: ast.AST, trainers: tuple[str, ...], uses: _Uses) -> None:
    match node:
        case ast.Attribute(ast.Call(ast.Name("super")), name):
            uses.inherited.add(name)
        case ast.Attribute(ast.Name(owner), name, ast.Store()) if owner in trainers:
            uses.written.add(name)
        case ast.Attribute(ast.Name(owner), name) if owner in trainers:
            uses.read.add(name)
        case ast.Call(ast.Name("getattr"), [ast.Name(owner), ast.Constant(str(name)), *_]) if (
            owner in trainers
        ):
            uses.read.add(name)
        case ast.Call(ast.Name("replaced"), [ast.Name(owner)], keywords) if owner in trainers:
            uses.written.update(keyword.arg for keyword in keywords if keyword.arg)
        case ast.Attribute(_, name) | ast.Constant(str(name)):
            uses.others.add(name)
