"""Checks that a library still has, and still uses, the names through which we take part in its work.

Python says nothing when a method overrides nothing, or is never called. The run would go on the stock
way, and perhaps on other rows. So the library's compiled code is searched for each name at the start.
"""

import dis
import inspect
import types
from collections.abc import Iterable, Iterator
from typing import Any

from tokenfeed import _versions
from tokenfeed._errors import OptionError


def refuse(faults: list[str], libraries: Iterable[str]) -> None:
    if faults:
        releases = " and ".join(f"{library} {_versions.installed(library)}" for library in libraries)
        raise OptionError(
            f"tokenfeed cannot work with {releases}: {'; '.join(faults)}\n"
            "hint: upgrade tokenfeed, or install a release within the ranges in its README"
        )


def mentioned(member: Any) -> set[str]:
    """The attributes, arguments and strings that a function or property names."""
    names: set[str] = set()
    for code in _codes(member):
        names.update(code.co_names, code.co_varnames[: code.co_argcount])
        names.update(constant for constant in code.co_consts if isinstance(constant, str))
    return names


def never_assigned(names: Iterable[str], members: Iterable[Any]) -> set[str]:
    """Those of the attributes that none of the functions or properties sets."""
    left = set(names)
    for code in (code for member in members for code in _codes(member)):
        if not left:
            break
        if not left.isdisjoint(code.co_names):  # disassembling is slow
            left -= {step.argval for step in dis.get_instructions(code) if step.opname == "STORE_ATTR"}
    return left


def _codes(member: Any) -> Iterator[types.CodeType]:
    """A function's code, and that of the functions behind it: others may have decorated or patched it."""
    waiting, seen = [member], {}
    while waiting:
        item = waiting.pop()
        if id(item) in seen:
            continue
        seen[id(item)] = item
        if isinstance(item, types.CodeType):
            yield item
            waiting += [constant for constant in item.co_consts if isinstance(constant, types.CodeType)]
        elif isinstance(item, property):
            waiting.append(item.fget)
        elif inspect.isfunction(item):
            waiting += [item.__code__, *_functions_used_by(item)]
        if callable(item) and not isinstance(item, type):
            waiting += [getattr(item, name, None) for name in ("__wrapped__", "__func__", "func")]


def _functions_used_by(function: types.FunctionType) -> list[Any]:
    values = [function.__globals__.get(name) for name in function.__code__.co_names]
    for cell in function.__closure__ or ():
        try:
            values.append(cell.cell_contents)
        except ValueError:  # the cell is empty
            continue
    return [value for value in values if inspect.isfunction(value)]
