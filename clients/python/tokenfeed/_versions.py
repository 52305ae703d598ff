"""The releases of other libraries that work, and refusals of those that do not."""

import functools
import re
import sys

import numpy as np
import torch

from tokenfeed._errors import OptionError


def installed(library: str) -> str:
    """The release of a library that has been imported."""
    return str(sys.modules[library].__version__)


def is_before(library: str, release: str) -> bool:
    return _numbers(installed(library)) < _numbers(release)


@functools.cache
def _numbers(release: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", release)[:3]))


def require(library: str, oldest: str, user: str, otherwise: str = "") -> None:
    if is_before(library, oldest):
        raise OptionError(
            f"{user} needs {library} {oldest} or later, and this is {installed(library)}\n"
            f'hint: pip install "{library}>={oldest}"{otherwise}'
        )


@functools.cache
def check_numpy() -> None:
    """A torch that was compiled for NumPy 1 imports beside NumPy 2, and then takes no array."""
    try:
        torch.from_numpy(np.zeros(1))
    except RuntimeError as error:
        raise OptionError(
            f"torch {installed('torch')} cannot use NumPy {installed('numpy')}\n"
            'hint: pip install "numpy<2", or "torch>=2.3"'
        ) from error


def check_packing() -> None:
    """Refuses packed rows once a model has been imported from a transformers that cannot keep them apart."""
    if "transformers.modeling_utils" not in sys.modules:  # a tokenizer does not import it
        return
    if is_before("transformers", "4.53.1"):
        needs = '"transformers>=4.53.1" "torch>=2.6"'
    elif is_before("transformers", "5.0") and is_before("torch", "2.6"):
        needs = '"torch>=2.6"'
    else:
        return
    raise OptionError(
        f"with transformers {installed('transformers')} and torch {installed('torch')}, "
        "models let the examples of a packed row see each other\n"
        f'hint: pip install {needs}, or use layout="pad" or plain windows; '
        "if your own code keeps them apart, give the Dataset check_packing=False"
    )
