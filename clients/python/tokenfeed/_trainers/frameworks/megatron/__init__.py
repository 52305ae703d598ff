"""Feeds Megatron's `pretrain`."""

import megatron.core

from tokenfeed import _versions
from tokenfeed._errors import OptionError

if _versions.is_before("megatron.core", "0.21"):
    raise OptionError(
        f"tokenfeed.megatron needs Megatron Core 0.21 or later, and this is {megatron.core.__version__}\n"
        'hint: pip install "megatron-core>=0.21", which needs Python 3.12'
    )
