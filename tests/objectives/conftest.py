import functools
import itertools
import json
import re
from pathlib import Path

import pytest
import trl
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import PreTrainedTokenizerFast

import tokenfeed

TEMPLATES = Path(trl.__file__).parent / "chat_templates"
MARKUP = re.compile(
    r"<\|[\w▁:]+\|?>|<\w+\|>|<｜[\w▁]+｜>|<(?:start|end)_of_\w+>|"
    r"\[/?(?:INST|TOOL_\w+|ARGS|SYSTEM_PROMPT|AVAILABLE_TOOLS)\]"
)


class Built:
    """A dataset that has been built, read back through the loader."""

    def __init__(self, folder, summary):
        self.folder, self.summary = folder, summary
        self.notes = "\n".join(summary.get("notes", []))
        self.manifest = json.loads((folder / "manifest.json").read_text())

    def dataset(self, split=None, **options):
        return tokenfeed.Dataset(self.folder, split, **{"layout": "pad", **options})

    def batches(self, batch_size=32, split=None, **options):
        return list(self.dataset(split, **options).loader(batch_size=batch_size, shuffle=False))

    def rows(self, key="input_ids", split=None, **options):
        return [
            values[mask.bool()].tolist()
            for batch in self.batches(split=split, **options)
            for values, mask in zip(batch[key], batch["attention_mask"], strict=True)
        ]

    def replies(self, tokenizer, **options):
        """The text of each run of labelled tokens, for each row."""
        return [
            [
                tokenizer.decode(list(run))
                for kept, run in itertools.groupby(row, lambda id: id != -100)
                if kept
            ]
            for row in self.rows("labels", **options)
        ]

    def equals(self, references, batch_size=32, **options):
        """Checks every batch against a collator's."""
        for batch, reference in zip(self.batches(batch_size, **options), references, strict=True):
            for key, values in reference.items():
                assert batch[key].tolist() == values.tolist(), key

    def shards(self):
        return [[shard["fingerprint"] for shard in split["shards"]] for split in self.manifest["splits"]]


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    def run(source, tokenizer=None, out=None, **options):
        out = out or tmp_path_factory.mktemp("built") / "data"
        name = tokenizer and tokenizer.name_or_path
        return Built(out, tokenfeed.build(source, out=out, tokenizer=name, quiet=True, **options))

    return run


@pytest.fixture(scope="session")
def collate():
    return lambda collator, rows, size=32: [collator(rows[i : i + size]) for i in range(0, len(rows), size)]


@pytest.fixture(scope="session")
def smol(hub):
    """As its tokenizer.json has it: AutoTokenizer's class leaves out the splitting of digits."""
    return hub("HuggingFaceTB/SmolLM2-135M-Instruct", PreTrainedTokenizerFast)


@pytest.fixture(scope="session")
def small_bpe():
    """Its merges cross the ends of prompts and replies, as real vocabularies' do."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(vocab_size=700, initial_alphabet=pre_tokenizers.ByteLevel.alphabet())
    tokenizer.train_from_iterator([json.__doc__, re.__doc__, "\n\n\n" * 50], trainer)
    return tokenizer.to_str()


@pytest.fixture(scope="session")
def with_template(tmp_path_factory, small_bpe):
    """Makes a tokenizer that has a template, or the one of TRL's with that name, and its special tokens."""

    def make(template, definition=None):
        source = template if "{" in template else (TEMPLATES / f"{template}.jinja").read_text()
        core = Tokenizer.from_str(definition or small_bpe)
        core.add_special_tokens(["<s>", "</s>", *sorted(set(MARKUP.findall(source)))])
        tokenizer = PreTrainedTokenizerFast(
            tokenizer_object=core, bos_token="<s>", eos_token="</s>", pad_token="</s>", chat_template=source
        )
        tokenizer.name_or_path = str(tmp_path_factory.mktemp("tokenizer"))
        tokenizer.save_pretrained(tokenizer.name_or_path)
        return tokenizer

    return make


@pytest.fixture(scope="session")
def chats(public):
    """Reads one of the real files."""

    @functools.cache
    def read(name):
        text = (public / "chat" / name).read_text()
        return [json.loads(line) for line in text.splitlines()] if name.endswith("l") else json.loads(text)

    return read


@pytest.fixture(scope="session")
def from_sharegpt():
    """Rewrites messages in the form that transformers documents."""

    def convert(turns):
        messages = []
        for number, turn in enumerate(turns):
            role = {"human": "user", "gpt": "assistant", "observation": "tool"}.get(
                turn["from"], turn["from"]
            )
            message = {"role": role, "content": turn["value"]}
            if role == "function_call":
                call = {"type": "function", "function": json.loads(turn["value"]), "id": f"c{number:04}0000"}
                message = {"role": "assistant", "tool_calls": [call]}
            elif role == "tool":
                message |= {"name": call["function"]["name"], "tool_call_id": call["id"]}
            messages.append(message)
        return messages

    return convert
