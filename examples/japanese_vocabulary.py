"""Trains a Japanese vocabulary, and compares it with GPT-2's on the PUD treebanks.

python examples/japanese_vocabulary.py ja_gsd.txt --out ja-bpe \
    --english en_pud-ud-test.conllu --japanese ja_pud-ud-test.conllu

The PUD files hold the same 1,000 sentences in each language, with their words marked. They are
UD_English-PUD and UD_Japanese-PUD of Universal Dependencies, under CC BY-SA 3.0.
"""

import argparse
import subprocess
import sys
from pathlib import Path


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("text", nargs="+", help="Japanese text to train on, other than the PUD sentences")
    parser.add_argument("--english", type=Path, required=True, help="the English PUD file")
    parser.add_argument("--japanese", type=Path, required=True, help="the Japanese PUD file")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the tokenizer")
    parser.add_argument("--vocab-size", type=int, default=12_000)
    parser.add_argument("--baseline", default="openai-community/gpt2", help="the tokenizer to compare with")
    return parser.parse_args()


def tokenizer_command(*arguments: object) -> None:
    if status := subprocess.call(["tokenfeed", "tokenizer", *map(str, arguments)]):
        sys.exit(status)


def main() -> None:
    options = parse_arguments()
    # Every kanji of JIS X 0208 gets a token, even if the text lacks it. Rarer characters become bytes.
    tokenizer_command(
        *["train", *options.text, "--out", options.out, "--vocab-size", options.vocab_size],
        *["--byte-fallback", "--initial-alphabet", "jis-x-0208"],
    )
    print(flush=True)
    # Parity is the tokens of the Japanese sentences over those of the English ones.
    tokenizer_command(
        *["eval", "--tokenizer", options.baseline, "--tokenizer", options.out],
        *["--parallel", f"English={options.english}", f"Japanese={options.japanese}"],
        *["--show", "新しい語彙は、日本語の文をずっと短く区切ります。"],
    )


if __name__ == "__main__":
    main()
