"""A plain, slow loader, written from docs/reference/formats.md, that the real one must equal."""

import functools
import itertools
import struct

import xxhash

IGNORE = -100
MASK = 2**64 - 1


def derive(key, use, number):
    return xxhash.xxh3_64_intdigest(struct.pack("<QQQ", key, use, number))


def epoch_key(seed, epoch):
    return derive(seed, 1, epoch)


def scramble(x):
    x = (x & MASK) * 0x9E3779B97F4A7C15 & MASK
    return ((x ^ x >> 32) * 0xD6E8FEB86659FD93 & MASK) >> 32


@functools.cache
def permutation(count, key):
    bits = max(8, (count - 1).bit_length())
    low_size, high_size = 2 ** (bits // 2), 2 ** (bits - bits // 2)
    keys = [derive(key, 2, number) for number in range(8)]

    def image(number):
        while True:
            high, low = divmod(number, low_size)
            for first, second in zip(keys[::2], keys[1::2], strict=True):
                high = (high + scramble(low + first)) % high_size
                low = (low + scramble(high + second)) % low_size
            number = high * low_size + low
            if number < count:
                return number

    return [image(number) for number in range(count)]


def split_mix(key, number):
    x = key + (number + 1) * 0x9E3779B97F4A7C15 & MASK
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 & MASK
    x = (x ^ x >> 27) * 0x94D049BB133111EB & MASK
    return x ^ x >> 31


def block_order(count, tokens, key, block_tokens, blocks_per_group):
    groups = min(-(-tokens // (block_tokens * blocks_per_group)), count)
    if groups <= 1:
        return permutation(count, key)
    each, spares = divmod(count, groups)
    strata = min(blocks_per_group, each)
    shifts, order = derive(key, 9, 0), []
    for group, turn in enumerate(permutation(groups, derive(key, 9, 1))):
        rows, stratum_start = [], 0
        for stratum in range(strata):
            size = each // strata + (stratum < each % strata)
            first = stratum_start + (turn + (split_mix(shifts, stratum) * groups >> 64)) % groups * size
            rows += range(first, first + size)
            stratum_start += groups * size
        if group < spares:
            rows.append(stratum_start + (group + (shifts * spares >> 64)) % spares)
        order += [rows[place] for place in permutation(len(rows), derive(key, 10, group))]
    return order


def pad_rows(examples, shuffle, seed, epoch):
    order = permutation(len(examples), epoch_key(seed, epoch)) if shuffle else range(len(examples))
    return [(number, examples[number]) for number in order]


def window_rows(examples, length, shuffle, seed, epoch):
    tokens = [token for example in examples for token in example]
    if not shuffle:
        return [tokens[start : start + length + 1] for start in range(0, len(tokens) - 1, length)]
    key = epoch_key(seed, epoch)
    offset = derive(key, 3, 0) * len(tokens) >> 64
    turned = tokens[offset:] + tokens[:offset]
    return [turned[row * length :][: length + 1] for row in permutation((len(tokens) - 1) // length, key)]


def deal(rows, batch_size, rank, world_size, drop_last):
    """One rank's (rows, how many are real) for each step of an epoch."""
    size = batch_size * world_size
    for position in range(0, len(rows) - size + 1 if drop_last else len(rows), size):
        places = range(position + rank * batch_size, position + (rank + 1) * batch_size)
        real = [place for place in places if place < len(rows)]
        yield [rows[place % len(rows)] for place in (real if world_size == 1 else places)], len(real)


def cost(lengths, width):
    return sum(n * (12 * width + n) for n in lengths)


def balance(rows, costs, batch_size, world_size, accumulation, padded, key):
    """An epoch's rows, with those of each step's whole batches dealt by their costs."""
    size, dealt, ranks = batch_size * world_size, list(rows), range(world_size)
    end = len(rows) // size * size
    for first in range(0, end, size * accumulation):
        places = range(first, min(first + size * accumulation, end))
        least = min(costs[place] for place in places)
        shift = max(0, (max(costs[place] for place in places) - least).bit_length() - 20)
        weight = {place: costs[place] - least >> shift for place in places}
        costliest, totals = sorted(places, key=weight.get)[::-1], [0] * world_size
        turn = derive(key, 15, first) * world_size >> 64
        for start in range(0, len(places), size):
            left, batches = iter(costliest[start : start + size]), [[] for _ in ranks]
            if padded:
                batches = [list(itertools.islice(left, batch_size)) for _ in ranks]
            for _ in range(0 if padded else batch_size):
                for batch in sorted(batches, key=lambda batch, weight=weight: sum(map(weight.get, batch))):
                    batch.append(next(left))
            loads = [(max if padded else sum)(map(weight.get, batch)) for batch in batches]
            by_load = sorted(ranks, key=loads.__getitem__)[::-1]
            for rank, batch in zip(sorted(ranks, key=totals.__getitem__), by_load, strict=True):
                totals[rank] += loads[batch]
                at = first + start + (rank + turn) % world_size * batch_size
                dealt[at : at + batch_size] = [rows[place] for place in sorted(batches[batch])]
    return dealt


def take_steps(loaders, accumulation, batches=None):
    """For each optimizer step, every rank's batches in turn, each with its loader's step_labels."""
    taken = [
        [(batch, loader.step_labels) for batch in itertools.islice(loader, batches)] for loader in loaders
    ]
    starts = range(0, len(taken[0]), accumulation)
    return [[pair for own in taken for pair in own[start : start + accumulation]] for start in starts]


def count_labels(batch):
    return int((batch.get("shift_labels", batch["labels"]) != IGNORE).sum())


def collate_pad(rows, max_length=None, padding=None, padding_side=None, pad_to_multiple_of=None, pad_id=0):
    cut = [tokens[:max_length] for _, tokens in rows]
    width = max_length if padding == "max_length" else max(1, *map(len, cut))
    width += -width % (pad_to_multiple_of or 1)

    def padded(make, filler):
        made = [(make(tokens), [filler] * (width - len(tokens))) for tokens in cut]
        return [pad + row if padding_side == "left" else row + pad for row, pad in made]

    return {
        "input_ids": padded(list, pad_id),
        "attention_mask": padded(lambda tokens: [1] * len(tokens), 0),
        "labels": padded(lambda tokens: [IGNORE, *tokens[1:]][: len(tokens)], IGNORE),
        "shift_labels": padded(lambda tokens: [*tokens[1:], IGNORE][: len(tokens)], IGNORE),
        "example_ids": [number for number, _ in rows],
    }


def collate_window(rows, length, pad_id=0):
    return {
        "input_ids": [(row + [pad_id] * length)[:length] for row in rows],
        "labels": [([IGNORE, *row[1:]] + [IGNORE] * length)[:length] for row in rows],
        "shift_labels": [(row[1:] + [IGNORE] * length)[:length] for row in rows],
    }


def with_places(examples):
    """Each token with its place in its example, for windows that keep documents apart."""
    return [list(enumerate(example)) for example in examples]


def collate_separated(rows, length, pad_id=0):
    batch, sizes = {"input_ids": [], "labels": [], "shift_labels": [], "position_ids": []}, []
    for row in rows:
        starts = [at for at, (place, _) in enumerate(row) if at == 0 or place == 0]
        bounds = itertools.pairwise([*starts, len(row)])
        documents = [[token for _, token in row[first:end]] for first, end in bounds]
        padding = max(0, length - len(row))
        values = {
            "input_ids": [*documents, [pad_id] * padding],
            "labels": [*([IGNORE, *tokens[1:]] for tokens in documents), [IGNORE] * padding],
            "shift_labels": [*([*tokens[1:], IGNORE] for tokens in documents), [IGNORE] * padding],
            "position_ids": [*(range(len(tokens)) for tokens in documents), range(padding)],
        }
        for key, parts in values.items():
            batch[key].append(list(itertools.chain(*parts))[:length])
        ends = sorted({*starts, min(len(row), length), length})
        sizes += [end - first for first, end in itertools.pairwise(ends)]
    edges = [0, *itertools.accumulate(sizes)]
    batch |= {"cu_seq_lens_q": edges, "cu_seq_lens_k": edges, "use_cache": False}
    return batch | {"max_length_q": max(sizes), "max_length_k": max(sizes)}


def plain(batch):
    """A batch as lists."""
    return {key: value.tolist() if hasattr(value, "tolist") else value for key, value in batch.items()}


def counting(*lengths, first=1):
    """Examples whose tokens equal their place, so that a wrong batch explains itself."""
    examples = []
    for length in lengths:
        examples.append(list(range(first, first + length)))
        first += length
    return examples
