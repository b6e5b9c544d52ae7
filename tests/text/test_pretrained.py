import shutil
import subprocess
import sys

import numpy as np
import pytest
import tokenizers
from safetensors.numpy import save_file

from tests.helpers import command, demo_rows, shard, write_jsonl, write_model
from textclf.config import make_config
from textclf.datasets.preparing import prepare
from textclf.errors import ConfigError
from textclf.text.pretrained import find_pretrained
from textclf.text.subwords import Subwords


@pytest.fixture
def corpus(tmp_path):
    return write_jsonl(tmp_path / "a.jsonl", demo_rows(100))


def test_a_models_tokens_keep_their_vectors_and_unknown_ones_can_be_learnt(tmp_path):
    tokenizer, table = write_model(tmp_path / "model")
    rows = [{"text": f"The parcels 包 {n}", "labels": ["a"]} for n in range(10)]
    shards = shard(write_jsonl(tmp_path / "a.jsonl", rows), tokenizer__pretrained="model")
    vocabulary, vectors = shards.tokenizer().vocabulary, shards.vectors()
    [ids, unseen, empty] = shards.tokenizer().encode(["The parcels 包", "refund", " "])
    assert [vocabulary[n] for n in ids] == ["the", "parcel", "##s", "包"]
    centred = table - table.mean(axis=0)
    expected = centred[[tokenizer.token_to_id("refund")]] * 0.3 / centred.std()
    np.testing.assert_allclose(vectors[unseen], expected, atol=1e-3)
    assert not vectors[ids[-1]].any()
    assert empty.tolist() == [1]


def test_shards_outlive_their_vectors_and_a_runs_vectors_do_not_carry_over(corpus, tmp_path):
    write_model(tmp_path / "model")
    shard(corpus, tokenizer__pretrained="model")
    assert prepare(make_config({})).vectors() is None
    prepare(make_config({"data.path": str(corpus), "tokenizer.pretrained": "model"}), repair=True)
    shutil.rmtree(tmp_path / "model")
    assert prepare(make_config({})).vectors() is not None


def test_changed_vectors_make_new_shards(corpus, tmp_path):
    _, table = write_model(tmp_path / "model")
    first = shard(corpus, tokenizer__pretrained="model")
    save_file({"wte.weight": -table}, tmp_path / "model/model.safetensors")
    assert np.array_equal(shard(corpus, tokenizer__pretrained="model").vectors(), -first.vectors())


@pytest.mark.parametrize("header", ["", "4 2\n"])
def test_glove_and_fasttext_vectors(corpus, tmp_path, header):
    (tmp_path / "v.txt").write_text(f"{header}My 1 0 \nmy 5 5\n, 9 9\nzebra -1 0\n")
    shards = shard(corpus, tokenizer__pretrained="v.txt")
    [ids] = shards.tokenizer().encode(["my zebra the"])
    np.testing.assert_allclose(shards.vectors()[ids], [[0.424, 0], [-0.424, 0], [0, 0]], atol=1e-3)
    (tmp_path / "v.txt").write_text("my 1 0\nthe 1\n")
    with pytest.raises(ConfigError, match=r"v\.txt:2"):
        shard(corpus, tokenizer__pretrained="v.txt")


def test_offline_the_message_says_what_to_do(corpus, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "cache")}
    done = command("train", f"data.path={corpus}", "model=pretrained", env=offline, ok=False)
    assert "tokenizer.pretrained=FOLDER" in done.stderr


@pytest.mark.parametrize(("setting", "is_disabled"), [(None, True), ("0", False)])
def test_the_hub_sends_no_telemetry_unless_asked_to(setting, is_disabled, tmp_path, monkeypatch):
    for name in ("HF_HUB_DISABLE_TELEMETRY", "DISABLE_TELEMETRY", "DO_NOT_TRACK"):
        monkeypatch.delenv(name, raising=False)
    if setting:
        monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", setting)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    program = """
import sys
from textclf.errors import ConfigError
from textclf.text.pretrained import find_pretrained
try:
    find_pretrained("some/model")
except ConfigError:
    print(sys.modules["huggingface_hub.constants"].HF_HUB_DISABLE_TELEMETRY)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed == f"{is_disabled}\n"


def test_pieces_equal_the_real_tokenizers():
    try:
        pretrained = find_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    except ConfigError:
        pytest.skip("the model cannot be downloaded")
    theirs = tokenizers.Tokenizer.from_str(pretrained.subwords)
    theirs.no_padding()
    texts = [row["text"] for row in demo_rows(50)] + ["Naïve  café's\n(U.S.) 3.5%"]
    expected = [theirs.encode(text, add_special_tokens=False).tokens for text in texts]
    found = Subwords(pretrained.subwords)(texts)
    assert [found.distinct[index] for index in found.indices] == sum(expected, [])  # noqa: RUF017
    assert found.lengths.tolist() == list(map(len, expected))
    assert pretrained.vectors(["<padding>"], 10**6)[1].shape == (30_523, 384)
