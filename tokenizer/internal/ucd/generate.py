"""Write tables.go by asking Python `tokenizers` about every code point.

`tokenizers` mixes several Unicode versions, none of them Go's, so its answers are the only source.
Run `go generate ./tokenizer/...` with a `python` that has the release to match.
"""

import itertools
import subprocess
import sys
import unicodedata
from pathlib import Path

import tokenizers
from tokenizers import Regex, normalizers, pre_tokenizers

CHARS = [chr(c) for c in range(sys.maxunicode + 1) if not 0xD800 <= c <= 0xDFFF]
CATEGORIES = "Lu Ll Lt Lm Lo Mn Mc Me Nd Nl No Pc Pd Ps Pe Pi Pf Po Sm Sc Sk So Zs Zl Zp Cc Cf Co Cn"
SCRIPTS = (
    "Arabic Armenian Bengali Bopomofo Cyrillic Devanagari Ethiopic Georgian Greek Gujarati Gurmukhi Han "
    "Hangul Hebrew Hiragana Kannada Katakana Khmer Lao Latin Malayalam Mongolian Myanmar Oriya Sinhala "
    "Tamil Telugu Thai Tibetan"
)


def matched_by(pattern):
    return set(normalizers.Replace(Regex(f"(?:(?!{pattern})(?m:.))+"), "").normalize_str("".join(CHARS)))


def cut_out_by(pre_tokenizer, neighbour):
    return {c for c in CHARS if len(pre_tokenizer.pre_tokenize_str(neighbour + c + neighbour)) > 1}


def changes(normalizer):
    return {c: out for c in CHARS if (out := normalizer.normalize_str(c)) != c}


def removed_by(normalizer):
    return {c for c, out in changes(normalizer).items() if not out}


def bert(**options):
    off = {"clean_text": False, "handle_chinese_chars": False, "strip_accents": False, "lowercase": False}
    return normalizers.BertNormalizer(**off | options)


def combining_classes(canonical):
    """A class never changes once assigned, so Python's value holds for each mark that NFD reorders."""
    nfd = normalizers.NFD().normalize_str
    probes = ((c, probe) for c in CHARS if c not in canonical for probe in ("\u0345" + c, c + "\u0334"))
    marks = (c for c, probe in probes if nfd(probe) != probe)
    return {c: unicodedata.combining(c) for c in marks}


def compositions(canonical):
    nfc = normalizers.NFC().normalize_str
    pairs = {
        c: "".join(chr(int(part, 16)) for part in unicodedata.decomposition(c).split()) for c in canonical
    }
    return {c: pair for c, pair in pairs.items() if len(pair) == 2 and nfc(pair) == c}


def script_runs():
    """Number the scripts that UnicodeScripts tells apart; 0 goes with any."""
    split = pre_tokenizers.UnicodeScripts().pre_tokenize_str
    samples, runs = [], []
    for c in CHARS:
        script = 0
        if split(c):
            likely = [runs[-1][1]] if runs and runs[-1][1] else []
            known = itertools.chain(likely, range(1, len(samples) + 1))
            script = next((n for n in known if len(split(samples[n - 1] + c)) == 1), len(samples) + 1)
            if script > len(samples):
                samples.append(c)
        if not runs or runs[-1][1] != script:
            runs.append((c, script))
    return runs


def wrapped(items):
    lines = [""]
    for item in items:
        if len(lines[-1]) + len(item) > 108:
            lines.append("")
        lines[-1] += item + ", "
    return "{\n" + "\n".join(lines) + "\n}"


def go_set(chars):
    points = set(map(ord, chars))
    edges = sorted(points ^ {c + 1 for c in points})
    return "Set" + wrapped(f"{edge:#x}" for edge in edges)


def go_mappings(mapping):
    def quoted(text):
        return "".join(f"\\u{ord(c):04x}" if c <= "\uffff" else f"\\U{ord(c):08x}" for c in text)

    return "[]mapping" + wrapped(f'{{{ord(c):#x}, "{quoted(out)}"}}' for c, out in sorted(mapping.items()))


def go_values(pairs):
    return "[]value" + wrapped(f"{{{ord(c):#x}, {n}}}" for c, n in pairs)


def tables():
    decomposed = changes(normalizers.NFD())
    canonical = {c: out for c, out in decomposed.items() if not "가" <= c <= "힣"}
    compatible = {c: out for c, out in changes(normalizers.NFKD()).items() if out != decomposed.get(c)}
    space = cut_out_by(pre_tokenizers.WhitespaceSplit(), "a")
    assert space == matched_by(r"\s"), "Rust and Oniguruma disagree on white space"
    members = {name: matched_by(r"\p{" + name + "}") for name in f"{CATEGORIES} {SCRIPTS}".split()}
    properties = (f'{{"{name}", {go_set(chars)}}},' for name, chars in members.items())
    return {
        "properties": "[]property{\n" + "\n".join(properties) + "\n}",
        "Spaces": go_set(space),
        "PatternWords": go_set(matched_by(r"\w")),
        "BracketWords": go_set(matched_by(r"[\w]")),
        "Numerals": go_set(cut_out_by(pre_tokenizers.Digits(), "a")),
        "Punctuation": go_set(cut_out_by(pre_tokenizers.Punctuation(), "a")),
        "Accents": go_set(removed_by(normalizers.StripAccents())),
        "words": go_set(set(CHARS) - cut_out_by(pre_tokenizers.Whitespace(), "a")),
        "controls": go_set(removed_by(bert(clean_text=True))),
        "nonspacing": go_set(removed_by(bert(strip_accents=True))),
        "recomposed": go_set(changes(normalizers.NFC())),
        "lowercase": go_mappings(changes(normalizers.Lowercase())),
        "canonical": go_mappings(canonical),
        "compatible": go_mappings(compatible),
        "compositions": go_mappings(compositions(canonical)),
        "combiningClasses": go_values(combining_classes(decomposed).items()),
        "scriptRuns": go_values(script_runs()),
    }


if __name__ == "__main__":
    origin = f"generate.py from tokenizers {tokenizers.__version__}"
    head = f"// Code generated by {origin}. DO NOT EDIT.\n\npackage ucd\n"
    source = head + "".join(f"\nvar {name} = {table}\n" for name, table in tables().items())
    formatted = subprocess.run(["gofmt"], input=source, capture_output=True, text=True, check=True).stdout
    Path(__file__).with_name("tables.go").write_text(formatted)
