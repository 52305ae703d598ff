"""A tokenizer whose word "w7" has the id 7, so that a test can write texts as lists of ids."""

import functools

from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast


@functools.cache
def tokenizer(size=71_000):
    """It has no template, and id 0 both pads and ends a text."""
    core = Tokenizer(models.WordLevel({"<end>": 0} | {f"w{id}": id for id in range(1, size)}, "<end>"))
    core.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<end>", pad_token="<end>")


def spell(*ids):
    return " ".join(f"w{id}" for id in ids)
