import json
import random

import pytest
import regex

UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー&&\p{L}]"
SIGN = r"[\p{So}\p{Sm}\p{Sc}*/%#&^]|-(?=[0-9])"
UNIT = regex.compile(rf"{UNSPACED}|{SIGN}|[[\p{{L}}\p{{M}}\p{{Nl}}\p{{Nd}}]--{UNSPACED}]+", regex.V1)


def shingles(text):
    units = UNIT.findall(text.lower())
    return {tuple(units[i : i + 5]) for i in range(max(len(units) - 4, 1))}


def test_exact_duplicates_keep_the_first(clean_rows, real):
    rng = random.Random(0)
    rows = [{"id": i, "text": rng.choice(real["all"][:-300]) + rng.choice(["", " "])} for i in range(60_000)]
    first = {}
    for row in rows:
        first.setdefault(row["text"], row)
    for options in ["--threads=1"], ["--threads=5", "--dedup-memory=1"]:
        assert clean_rows(rows, "--clean=dedup", *options) == list(first.values())


@pytest.mark.parametrize("threshold", [0.5, 0.8])
@pytest.mark.parametrize("name", ["c4", "pt_bosque", "ko_gsd", "ja_gsd", "zh_gsdsimp"])
def test_minhash_follows_the_exact_jaccard_similarity(clean_rows, real, name, threshold):
    rng, size = random.Random(0), 1 if name == "c4" else 8
    originals = [" ".join(real[name][i : i + size])[:3000] for i in range(0, 100 * size, size)]
    copies = []
    for text in originals * 2:
        for _ in range(rng.randrange(len(shingles(text)) // 20 + 1)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(text) + text[at + 1 :]
        copies.append(text)
    texts = originals + copies
    sets = [shingles(text) for text in texts]
    near = {i for i, a in enumerate(sets) if any(len(a & b) / len(a | b) >= threshold for b in sets[:i])}
    rows = [{"id": i, "text": text} for i, text in enumerate(texts)]
    kept = clean_rows(rows, f"--clean=minhash:{threshold}", "--threads=3")
    dropped = set(range(len(texts))) - {row["id"] for row in kept}
    assert len(near) > 50
    assert dropped <= near
    assert len(dropped) >= 0.98 * len(near)


def test_minhash_is_the_same_on_disk_and_on_any_threads(clean_rows, real):
    rows = [{"text": text} for text in real["all"] + [text.upper() + "!" for text in real["en_pud"]]]
    kept = clean_rows(rows, "--clean=minhash", "--threads=1")
    assert len(real["all"]) - 100 < len(kept) <= len(real["all"])
    assert clean_rows(rows, "--clean=minhash", "--threads=7", "--dedup-memory=1") == kept


def test_short_texts_are_not_all_alike(cleaned):
    texts = ["yes", "no", "", "?", "!!", "good 😀", "good 😡", "猫", "犬", "room 12", "room 13"]
    texts += [f"What is 5 {sign} 3?" for sign in "+-*/<>"] + ["C++", "C#", "$5", "€5", "5", "-5"]
    assert cleaned([*texts, "Yes!", "", "?"], "minhash") == texts


def test_questions_about_one_passage_are_not_duplicates(clean_rows, real):
    rows = [
        {"text": real["c4"][1], "q": question} for question in ("Who bought it?", "When?", "who bought it")
    ]
    assert clean_rows(rows, "--pair=q", "--clean=minhash") == rows[:2]


def test_short_copies_are_not_each_compared_with_a_huge_one(cli, tmp_path):
    (tmp_path / "a.txt").write_text("buy it now " * 10_000 + "\n" + ("buy it now " * 9 + "\n") * 3)
    cli("clean", "a.txt", "--clean=minhash", "--dropped=d.jsonl", cwd=tmp_path)
    reasons = [json.loads(line)["reason"] for line in (tmp_path / "d.jsonl").read_text().splitlines()]
    assert reasons == [f'it duplicates "a.txt", line {line}' for line in (1, 2, 3)]


def test_a_duplicate_names_its_original(cli, tmp_path):
    (tmp_path / "a.txt").write_text("one\ntwo\n")
    (tmp_path / "b.txt").write_text("\nTWO\n")
    cli("clean", "a.txt", "b.txt", "--clean=lowercase,dedup", "--dropped=d.jsonl", cwd=tmp_path)
    assert json.loads((tmp_path / "d.jsonl").read_text()) == {
        **{"file": "b.txt", "line": 2, "split": "train", "step": "dedup", "text": "two"},
        "reason": 'it duplicates "a.txt", line 2',
    }
