"""Small tokenizers that are put together as those of well-known models are."""

import functools
import json

from tokenizer_texts import FRAGMENTS, random_texts
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as pre

CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
LINES = r"|\s*[\r\n]+|\s+(?!\S)|\s+"
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
OPENER = r"[^\r\n\p{L}\p{N}]?"
PATTERNS = {
    "gpt2": r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "llama3": CONTRACTIONS + "|" + OPENER + r"\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*" + LINES,
    "qwen2": CONTRACTIONS + "|" + OPENER + r"\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*" + LINES,
    "qwen3.5": CONTRACTIONS + "|" + OPENER + r"[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*" + LINES,
    "o200k": f"{OPENER}{UPPER}*{LOWER}+{CONTRACTIONS}?|{OPENER}{UPPER}+{LOWER}*{CONTRACTIONS}?"
    + r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*"
    + LINES,
    "tekken": f"{OPENER}{UPPER}*{LOWER}+|{OPENER}{UPPER}+{LOWER}*"
    + r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*"
    + LINES,
    "deepseek3": "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+"
    "|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+"
    "| ?[\\p{P}\\p{S}]+[\r\n]*|\\s*[\r\n]+|\\s+(?!\\S)|\\s+",
}
BYTES = pre.ByteLevel(add_prefix_space=False, use_regex=False)
BYTE_TOKENS = [f"<0x{b:02X}>" for b in range(256)]


def isolate(pattern):
    return pre.Split(Regex(pattern), "isolated")


def make(model, normalizer=(), pre_tokenizer=(), decoder=(), added=(), processor=None):
    tokenizer = Tokenizer(model)
    tokenizer.normalizer = normalizers.Sequence(list(normalizer))
    tokenizer.pre_tokenizer = pre.Sequence(list(pre_tokenizer))
    if decoder:
        tokenizer.decoder = decoders.Sequence(list(decoder))
    if processor:
        tokenizer.post_processor = processor
    tokenizer.add_tokens(list(added))
    return tokenizer


def revealing(normalizer=(), pre_tokenizer=(), added=()):
    """A tokenizer whose ids show every byte and every cut, which a real vocabulary would hide."""
    tokens = [c + end for end in ("", "</w>") for c in sorted(pre.ByteLevel.alphabet())]
    model = models.BPE({token: i for i, token in enumerate(tokens)}, [], end_of_word_suffix="</w>")
    return make(model, normalizer, [*pre_tokenizer, BYTES], added=added)


@functools.cache
def trained(kind):
    """Merges learned across spaces and scripts, so that a wrong cut changes the ids."""
    options = {
        "bytes": {"initial_alphabet": pre.ByteLevel.alphabet()},
        "some bytes": {"limit_alphabet": 110},
        "marks": {"limit_alphabet": 100, "special_tokens": ["<unk>", "<s>", "</s>", *BYTE_TOKENS]},
        "suffix": {"limit_alphabet": 100, "special_tokens": ["<unk>"], "end_of_word_suffix": "</w>"},
        "prefix": {"limit_alphabet": 100, "special_tokens": ["<unk>"], "continuing_subword_prefix": "##"},
    }[kind]
    tokenizer = make(models.BPE(), pre_tokenizer=[BYTES if "bytes" in kind else pre.Metaspace(split=False)])
    tokenizer.train_from_iterator(
        random_texts(kind)[:1500], trainers.BpeTrainer(vocab_size=2500, show_progress=False, **options)
    )
    model = json.loads(tokenizer.to_str())["model"]
    return model["vocab"], [tuple(pair) for pair in model["merges"]]


def bpe(kind, whole_words=(), **options):
    vocab, merges = trained(kind)
    unmerged = [word for word in whole_words if word not in vocab]
    return models.BPE(vocab | {word: len(vocab) + i for i, word in enumerate(unmerged)}, merges, **options)


def unigram(unknown=0, without=(), **options):
    """Scores with few values, so that many paths tie, or differ only by rounding."""
    tokens = [token for token in trained("marks")[0] if token not in without]
    return models.Unigram([(token, -(1 + i % 7) / 3) for i, token in enumerate(tokens)], unknown, **options)


def special(*tokens, **options):
    return [AddedToken(token, special=True, **{"normalized": False} | options) for token in tokens]


def byte_level(*cuts, normalizer=(), **options):
    model = bpe("bytes", ["Ġunbelievably", "æĹ¥æľ¬èªŀ", "CamelCase"], **options)
    return make(model, normalizer, [*cuts, BYTES], [decoders.ByteLevel()], special("<|eot|>"))


def sentencepiece(normalizer=(), pre_tokenizer=(), added=(), model=None):
    model = model or bpe("marks", unk_token="<unk>", fuse_unk=True, byte_fallback=True)
    decoder = [
        decoders.Replace("▁", " "),
        decoders.ByteFallback(),
        decoders.Fuse(),
        decoders.Strip(" ", 1, 0),
    ]
    template = processors.TemplateProcessing("<s> $A", "<s> $A <s>:1 $B:1", [("<s>", 1)])
    return make(model, normalizer, pre_tokenizer, decoder, [*special("<s>", "</s>"), *added], template)


MARK_BLANKS = normalizers.Replace(" ", "▁")
LLAMA2 = [normalizers.Prepend("▁"), MARK_BLANKS]
FAMILIES = {
    "llama3": lambda: byte_level(isolate(PATTERNS["llama3"]), ignore_merges=True),
    "qwen2": lambda: byte_level(isolate(PATTERNS["qwen2"]), normalizer=[normalizers.NFC()]),
    "o200k": lambda: byte_level(
        pre.Split(Regex(PATTERNS["o200k"]), "removed", invert=True), ignore_merges=True
    ),
    "deepseek3": lambda: byte_level(
        *map(isolate, [r"\p{N}{1,3}", "[一-龥぀-ゟ゠-ヿ]+", PATTERNS["deepseek3"]])
    ),
    "bloom": lambda: byte_level(isolate(" ?[^(\\s|[.,!?…。，、।۔،])]+")),
    "uncut bytes": byte_level,
    "falcon": lambda: make(
        bpe("bytes"),
        pre_tokenizer=[
            pre.Punctuation("contiguous"),
            pre.ByteLevel(False),
            pre.Digits(),
            isolate("[0-9][0-9][0-9]"),
        ],
    ),
    "missing bytes": lambda: make(bpe("some bytes"), [], [pre.ByteLevel(True)], [decoders.ByteLevel()]),
    "llama2": lambda: sentencepiece(LLAMA2),
    "llama2, normalized tokens": lambda: sentencepiece(LLAMA2, added=["the", AddedToken("e e")]),
    "mistral": lambda: sentencepiece([], [pre.Metaspace(prepend_scheme="first", split=False)]),
    "gemma": lambda: sentencepiece(
        [MARK_BLANKS],
        [pre.Split(" ", "merged_with_previous")],
        [AddedToken(token, normalized=False) for token in ["\n", "\n\n", "▁▁", "\t", "</"]],
    ),
    "marks and digits": lambda: sentencepiece(LLAMA2, [pre.Digits(True)]),
    "fused unknowns": lambda: sentencepiece(LLAMA2, model=bpe("marks", unk_token="<unk>", fuse_unk=True)),
    "end of word": lambda: make(
        bpe("suffix", unk_token="<unk>", end_of_word_suffix="</w>"),
        [normalizers.NFC(), normalizers.Replace(Regex(r"\s+"), " "), normalizers.Lowercase()],
        [pre.Whitespace()],
        [decoders.BPEDecoder()],
    ),
    "continuing prefix": lambda: make(
        bpe("prefix", continuing_subword_prefix="##"), [], [pre.WhitespaceSplit()], [decoders.WordPiece()]
    ),
    "wordpiece": lambda: make(
        models.WordPiece(trained("prefix")[0], unk_token="<unk>", max_input_chars_per_word=12),
        [],
        [pre.Whitespace()],
        [decoders.WordPiece(cleanup=False)],
    ),
    "unigram": lambda: make(unigram(), [normalizers.NFKC()], [pre.Metaspace()], [decoders.Metaspace()]),
    "unigram, byte fallback": lambda: sentencepiece(LLAMA2, model=unigram(byte_fallback=True)),
    "unigram, missing bytes": lambda: sentencepiece(model=unigram(without=["<0xE2>"], byte_fallback=True)),
    "words": lambda: make(
        models.WordLevel({word: i for i, word in enumerate(dict.fromkeys(["?", *FRAGMENTS]))}, "?"),
        pre_tokenizer=[pre.Whitespace()],
    ),
    "ctc": lambda: make(
        models.BPE({token: i for i, token in enumerate(["<pad>", "|", "a", "b", " .", "a<pad>"])}, []),
        decoder=[decoders.CTC()],
    ),
}
