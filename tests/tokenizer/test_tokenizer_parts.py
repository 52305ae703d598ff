"""Each normalizer, pre-tokenizer and pattern leaves the same bytes, cut in the same places."""

import base64
import itertools
import random

import pytest
from tokenizer_driver import SWEEP
from tokenizer_families import PATTERNS, isolate, revealing
from tokenizer_sources import definition
from tokenizer_texts import code_points, in_context, long_words, random_texts
from tokenizers import AddedToken, Regex, normalizers
from tokenizers import pre_tokenizers as pre

BEHAVIORS = ["removed", "isolated", "contiguous", "merged_with_previous", "merged_with_next"]
NORMALIZERS = {
    "NFC": normalizers.NFC(),
    "NFD": normalizers.NFD(),
    "NFKC": normalizers.NFKC(),
    "NFKD": normalizers.NFKD(),
    "Lowercase": normalizers.Lowercase(),
    "StripAccents": normalizers.StripAccents(),
    "Nmt": normalizers.Nmt(),
    "Bert": normalizers.BertNormalizer(),
}
PRE_TOKENIZERS = {
    "Bert": pre.BertPreTokenizer(),
    "Whitespace": pre.Whitespace(),
    "Digits": pre.Digits(),
    "Punctuation": pre.Punctuation(),
    "UnicodeScripts": pre.UnicodeScripts(),
} | {name: isolate(pattern) for name, pattern in PATTERNS.items()}
OWN_PATTERNS = [
    *(f"(?:{pattern})" for pattern in PATTERNS.values()),  # the group hides them from the scanners
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+"
    r"| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s",
    r"[\p{Han}]+|[\p{Lu}\p{Lo}&&[^\p{Han}]]*[\p{Ll}\p{M}&&[^\p{Han}]]+",
    r"\d{1,3}(?=(?:\d{3})*\b)",
    r"<\|startoftext\|>|'s|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+",
    *[
        r"\s+$",
        r"^\s*",
        r"^.",
        r"\A.|.\z",
        r".\Z",
        r"(?m).{3}",
        r"a*",
        r"\b",
        r"\B",
        r"a|",
        r"\w+",
        r"[\w]+",
        r"\W",
    ],
    *[
        r"\h+",
        r"[^\S\n]{2,}",
        r" {2,}",
        r"\d{2,3}",
        r"\d{2}?a",
        r"\d{,2}7",
        r"a{",
        r"[]a-]+",
        r"[a-e-z]",
        r"\s+?\S",
    ],
    *[
        r"(?i)k+|e",
        r"a(?i)b|e",
        r"(?i:[^a-k])",
        r"(?<=a)b|(?<!e)s",
        r"(?>a|ab)e",
        r"(?<name>a|b)+",
        r"\P{L}\p{^N}",
    ],
    *[
        r"\x41|\x{e9}|\u4e2d|\t|\e",
        r"[\p{Hiragana}\p{Katakana}\p{Hangul}]+",
        r"[\x{80}-\x{10FFFF}]",
        r"(\r?\n)+",
    ],
]


def charsmap():
    stored = definition("google-t5/t5-small")["normalizer"]["precompiled_charsmap"]
    return normalizers.Precompiled(base64.b64decode(stored))


@pytest.mark.parametrize("name", [*NORMALIZERS, "Precompiled"])
def test_normalizer(ours, name):
    ours.load(revealing([NORMALIZERS.get(name) or charsmap()]))
    ours.check_ids(random_texts(name) + long_words())
    ours.check_ids(in_context("@\u0301 ª@ @ª e\u0323@\u0334 ", code_points()))
    ours.check_ids([normalizers.NFD().normalize_str(text) for text in in_context("@ ", code_points())])


@pytest.mark.parametrize("name", PRE_TOKENIZERS)
def test_pre_tokenizer(ours, name):
    ours.load(revealing(pre_tokenizer=[PRE_TOKENIZERS[name]]))
    ours.check_ids(random_texts(name, count=4000) + long_words())
    ours.check_ids(in_context("a@A@ 1@!@\n", code_points(stride=7)))


def test_bert_options(ours):
    for options in itertools.product([False, True], [False, True], [False, True, None], [False, True]):
        ours.load(revealing([normalizers.BertNormalizer(*options)]))
        ours.check_ids(random_texts(str(options), count=300), options)


@pytest.mark.parametrize("pattern", OWN_PATTERNS, ids=range(len(OWN_PATTERNS)))
def test_own_pattern(ours, pattern):
    ours.load(revealing(pre_tokenizer=[isolate(pattern)]))
    ours.check_ids(random_texts(pattern, count=600), pattern)


@pytest.mark.parametrize("behavior", BEHAVIORS)
def test_split_behavior(ours, behavior):
    patterns = [" ", "  ", "", *map(Regex, [r"\s+", r"\d", "a*", PATTERNS["gpt2"], PATTERNS["deepseek3"]])]
    for i, (pattern, invert) in enumerate(itertools.product(patterns, [False, True])):
        ours.load(revealing(pre_tokenizer=[pre.Split(pattern, behavior, invert)]))
        ours.check_ids([*random_texts(i, count=100), "a 1  " * 700], (i, invert))


@pytest.mark.parametrize("before", [[], [pre.WhitespaceSplit()], [pre.Punctuation()]], ids=range(3))
def test_first_word_after_normalizers(ours, before):
    """Metaspace marks the words that come from the first character, which a normalizer may move."""
    starts = list(map("".join, itertools.product("\x0b¨ e.é中\u0301\u0334\u0344\U0001d16d", repeat=3)))
    collapse = normalizers.Replace(Regex(" {2,}"), "▁")
    pipelines = [[charsmap(), normalizers.Strip(left, True), collapse] for left in (False, True)]
    for i, steps in enumerate(pipelines + [[normalizer] for normalizer in NORMALIZERS.values()]):
        ours.load(revealing(steps, [*before, pre.Metaspace(prepend_scheme="first")], ["<s>"]))
        ours.check_ids(starts + random_texts(i, ["<s>"], count=200), i)


def test_random_pipelines(ours):
    rewrites = [
        *NORMALIZERS.values(),
        *(normalizers.Strip(left, right) for left, right in [(True, True), (True, False), (False, True)]),
        *[normalizers.Prepend("▁"), normalizers.Replace(" ", "▁"), normalizers.Replace("'s", "")],
        *[
            normalizers.Replace(Regex(" {2,}"), " "),
            normalizers.Replace(Regex(r"\s"), "ab"),
            normalizers.ByteLevel(),
        ],
    ]
    cuts = [
        *PRE_TOKENIZERS.values(),
        *[pre.WhitespaceSplit(), pre.Digits(True), pre.CharDelimiterSplit("e"), pre.FixedLength(3)],
        *map(pre.Punctuation, BEHAVIORS),
        *(pre.ByteLevel(space, use_regex=cut) for space in (False, True) for cut in (False, True)),
        *(pre.Metaspace(*o) for o in itertools.product("▁_", ["always", "first", "never"], [False, True])),
    ]
    words = ["<s>", "the", "  ", "e", "ab", "aba", " the", "中", "\n", "[X]"]
    for seed in range(600 if SWEEP else 120):
        rng = random.Random(seed)
        flags = ["single_word", "lstrip", "rstrip", "normalized", "special"]
        added = [
            AddedToken(word, **{flag: rng.random() < 0.3 for flag in flags}) for word in rng.sample(words, 3)
        ]
        steps = rng.sample(rewrites, rng.randint(0, 2))
        if not is_well_defined(added, normalizers.Sequence(steps)):
            added = []
        tokenizer = revealing(steps, rng.sample(cuts, rng.randint(0, 3)), added)
        ours.load(tokenizer)
        ours.check_ids(
            random_texts(seed, words, count=100), (seed, tokenizer.normalizer, tokenizer.pre_tokenizer, added)
        )


def is_well_defined(added, normalizer):
    """tokenizers panics, or picks by chance, where tokens vanish, coincide or strip each other."""
    texts = [
        normalizer.normalize_str(token.content) if token.normalized else token.content for token in added
    ]
    strips_blanks = any(token.lstrip and not text.strip() for token, text in zip(added, texts, strict=True))
    return all(texts) and len(set(texts)) == len(texts) and not strips_blanks
