"""A prompt, one reply, and whether that is good."""

from types import SimpleNamespace

import datasets
import pytest
from trl import KTOTrainer
from trl.trainer.kto_trainer import DataCollatorForUnpairedPreference

import tokenfeed

COLUMNS = {"prompt": "prompt", "completion": "completion", "label": "label"}
KEYS = [side + key for side in ("", "KL_") for key in ("input_ids", "attention_mask", "completion_mask")]
TEXTS = [
    {
        "prompt": "The sky is" + " very" * (n % 7),
        "completion": " blue" + " indeed" * (n % 11),
        "label": n % 3 == 0,
    }
    for n in range(70)
]
CHATS = [
    {
        "prompt": [{"role": "user", "content": row["prompt"]}],
        "completion": [{"role": "assistant", "content": row["completion"].strip()}],
        "label": row["label"],
    }
    for row in TEXTS
]


@pytest.fixture(scope="module")
def kto(collate):
    """The batches of TRL's own preprocessing and collator."""

    def batches(rows, tokenizer, max_length=None):
        args = SimpleNamespace(dataset_num_proc=None, max_length=max_length, per_device_train_batch_size=32)
        trainer = SimpleNamespace(_tokenizer=tokenizer, calculate_KL=True)
        ready = KTOTrainer._prepare_dataset(
            trainer, datasets.Dataset.from_list(rows), tokenizer, args, "eval"
        )
        return collate(DataCollatorForUnpairedPreference(tokenizer.pad_token_id, max_length), ready.to_list())

    return batches


@pytest.mark.filterwarnings("ignore:.*cuts")
@pytest.mark.parametrize(("rows", "options", "cut"), [(TEXTS, {"chat_template": "none"}, 8), (CHATS, {}, 38)])
def test_batches_equal_trl(smol, kto, build, rows, options, cut):
    built = build(rows, smol, **COLUMNS, **options)
    assert list(built.batches()[0]) == [*KEYS[:3], "label"]
    assert str(built.batches()[0]["label"].dtype) == "torch.bool"
    built.equals(kto(rows, smol), keys=[*KEYS, "label"])
    assert 0 < built.dataset(max_length=cut).num_dropped < 70
    built.equals(kto(rows, smol, cut), keys=[*KEYS, "label"], max_length=cut)


def test_mismatched_rows_are_cut_and_padded_on_the_left(smol, build):
    built = build(TEXTS, smol, **COLUMNS, chat_template="none")
    with pytest.warns(UserWarning, match="cuts"):
        cut = built.batches(keys=KEYS, max_length=9, truncation_side="left", padding_side="left")
    for whole, batch in zip(built.batches(keys=KEYS), cut, strict=True):
        for key in "KL_input_ids", "KL_completion_mask":
            for row, length in enumerate(whole["KL_attention_mask"].sum(1).tolist()):
                want = whole[key][row, :length].tolist()[-9:]
                assert batch[key][row, -len(want) :].tolist() == want


def test_other_ways_to_write_a_record(smol, build):
    want = build(CHATS, smol, **COLUMNS)
    whole = [{"messages": row["prompt"] + row["completion"], "kto_tag": row["label"]} for row in CHATS]
    assert build(whole, smol, messages="messages", label="kto_tag").shards() == want.shards()
    for spell in int, str, float, lambda label: str(label).upper():
        assert (
            build([{**row, "label": spell(row["label"])} for row in CHATS], smol, **COLUMNS).shards()
            == want.shards()
        )
    assert build(CHATS, like=want.folder).shards() == want.shards()
    assert build([CHATS[0]], smol, **COLUMNS).batches()[0]["label"].tolist() == [True]


def test_records_and_views(smol, build):
    dataset = build(TEXTS, smol, **COLUMNS, chat_template="none").dataset()
    good = list(dataset.where("label == 1").records(["text", "completion", "label"]))
    want = [
        {"text": r["prompt"], "completion": r["completion"] + smol.eos_token, "label": 1}
        for r in TEXTS
        if r["label"]
    ]
    assert good == want
    assert "label true" in str(dataset.show(batch_size=1))


@pytest.mark.parametrize("label", ["good", 2, -1, 0.5, None, [True]])
def test_any_other_label_is_a_bad_record(smol, build, label):
    with pytest.raises(tokenfeed.Error, match=r"2.*label"):
        build([CHATS[0], {**CHATS[1], "label": label}], smol, **COLUMNS)
