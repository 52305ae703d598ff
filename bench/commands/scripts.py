"""The Python side: `python -m bench.commands.scripts NAME PATH...`. Each imports only what it needs."""

import json
import sys
from pathlib import Path


def build(file: Path, tokenizer: Path) -> None:
    from bench.builders.hugging_face import Mapper

    Mapper(tokenizer, processes=False)._build(file)


def inspect(folder: Path) -> None:
    import datasets
    import numpy as np

    lengths, classes = np.zeros(1 << 16, np.int64), np.zeros(1 << 16, np.int64)
    for column in datasets.load_from_disk(folder).data["row"].chunks:
        rows = column.flatten().to_numpy().reshape(len(column), -1)
        lengths += np.bincount(np.count_nonzero(rows[:, :-1], axis=1), minlength=len(lengths))
        classes += np.bincount(rows[:, -1], minlength=len(classes))
    print(np.trim_zeros(lengths, "b"), np.trim_zeros(classes, "b"))


def show(folder: Path) -> None:
    import datasets
    import numpy as np

    dataset = datasets.load_from_disk(folder)
    print(dataset[np.random.default_rng(0).permutation(len(dataset))[320:352].tolist()])


def verify(folder: Path) -> None:
    """Only sums the bytes of tokenfeed's files, on every core. It checks nothing in them."""
    import mmap
    import zlib
    from concurrent.futures import ThreadPoolExecutor

    def checksum(path: Path) -> int:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            return zlib.crc32(data)

    with ThreadPoolExecutor() as pool:
        print(*pool.map(checksum, (it for it in folder.rglob("*") if it.is_file() and it.stat().st_size)))


def clean(file: Path, out: Path) -> None:
    seen = set()
    with file.open() as lines, out.open("w") as cleaned:
        for record in map(json.loads, lines):
            text = record["text"] = " ".join(record["text"].split()).lower()
            if text not in seen:
                seen.add(text)
                cleaned.write(json.dumps(record) + "\n")


def encode(file: Path, tokenizer: Path) -> None:
    import itertools

    from tokenizers import Tokenizer

    encode_batch = Tokenizer.from_file(str(tokenizer)).encode_batch_fast
    with file.open() as lines:
        while texts := [json.loads(line)["text"] for line in itertools.islice(lines, 10_000)]:
            print("\n".join(str(encoding.ids) for encoding in encode_batch(texts)))


if __name__ == "__main__":
    globals()[sys.argv[1]](*map(Path, sys.argv[2:]))
