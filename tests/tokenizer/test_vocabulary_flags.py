import pytest


@pytest.mark.parametrize("flag", ["--vocab-size", "--merges", "--alphabet-limit"])
def test_a_size_of_zero_is_not_the_default(cli, tmp_path, flag):
    done = cli("tokenizer", "train", "-", flag, 0, "--out", tmp_path / "out", input=b"a b", ok=False)
    assert f"{flag} is 0".encode() in done.stderr
