import gzip
import json
import lzma
import os

import pytest

from tests.helpers import command, demo_rows, shard, shared, write_jsonl
from textclf.config import make_config
from textclf.datasets.preparing import prepare
from textclf.errors import ConfigError, DataError, StorageError
from textclf.system.locks import locked


@pytest.fixture
def corpus(tmp_path):
    return write_jsonl(tmp_path / "tickets.jsonl", demo_rows(200))


def stamps(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.iterdir()}


def test_a_second_run_does_no_work(corpus):
    first = shard(corpus)
    before = stamps(first.folder)
    assert stamps(shard(corpus).folder) == before


def test_a_change_that_keeps_size_and_time_is_noticed_even_without_data_path(corpus):
    first = shard(corpus)
    before, stat = stamps(first.folder), corpus.stat()
    corpus.write_text(corpus.read_text().replace('"login"', '"LOGON"'))
    os.utime(corpus, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert "LOGON" in prepare(make_config({})).labels
    assert stamps(first.folder) == before


def test_the_last_shards_keep_their_settings_and_outlive_their_source(corpus):
    made = shard(corpus, split__valid=0.5)
    assert prepare(make_config({})).folder == made.folder
    corpus.unlink()
    assert prepare(make_config({})).folder == made.folder
    with pytest.raises(ConfigError, match=r"tokenizer\.max_tokens=2000, not 5"):
        prepare(make_config({"shard.dir": str(made.folder), "tokenizer.max_tokens": 5}))


def test_one_runs_keys_do_not_carry_over_and_a_moved_corpus_is_followed(corpus, tmp_path):
    made = shard(corpus)
    assert prepare(make_config({"tokenizer.max_tokens": 3})).folder != made.folder
    (tmp_path / "b").mkdir()
    moved = corpus.rename(tmp_path / "b" / corpus.name)
    assert prepare(make_config({})).folder == shard(moved).folder == made.folder
    write_jsonl(moved, demo_rows(50))
    assert prepare(make_config({})).manifest.documents == 50


def test_a_folder_corpus_leaves_out_what_textclf_wrote(tmp_path):
    prepare(make_config({"demo.documents": 30}))
    write_jsonl(tmp_path / "data/license_requests.jsonl", demo_rows(20))
    assert shard("data").manifest.documents == 20


def test_only_our_own_files_are_replaced(corpus, tmp_path):
    folder = shard(corpus, shard__dir="out").folder
    (folder / "mine.tfrecord").write_text("mine")
    shard(corpus, shard__dir="out", shard__count=1)
    assert sorted(path.name for path in folder.glob("*.tfrecord")) == [
        "mine.tfrecord",
        "train-00000-of-00001.tfrecord",
        "valid-00000-of-00001.tfrecord",
    ]
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/tokenizer.json").write_text("theirs")
    with pytest.raises(StorageError, match="not written by textclf"):
        shard(corpus, shard__dir="theirs")
    assert [path.read_text() for path in (tmp_path / "theirs").iterdir()] == ["theirs"]


def test_a_failure_leaves_no_folder_and_spares_earlier_shards(corpus, tmp_path):
    earlier = shard(corpus, shard__dir="out")
    corpus.write_text(corpus.read_text() + "{oops\n")
    for folder in ("out", "new"):
        with pytest.raises(DataError, match=r"tickets\.jsonl:201"):
            shard(corpus, shard__dir=folder)
    earlier.verify()
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("harm", [lambda raw: raw[:-9], lambda raw: raw[:-1] + b"?", None])
def test_a_damaged_shard_is_named_and_shard_mends_it(corpus, harm):
    victim = next(shard(corpus, seed=5).folder.glob("train-00003*"))
    victim.write_bytes(harm(victim.read_bytes())) if harm else victim.unlink()
    with pytest.raises(StorageError, match=victim.name):
        shard(corpus, seed=5)
    mended = prepare(make_config({"shard.dir": str(victim.parent)}), repair=True)
    mended.verify()
    assert mended.manifest.settings.seed == 5


def test_shards_in_use_are_not_replaced(corpus):
    with locked(shard(corpus, shard__dir="out").folder, shared=True):
        assert (
            "in use"
            in command("shard", f"data.path={corpus}", "shard.dir=out", "seed=1", ok=False).stderr
        )


def test_a_newer_format_is_refused(corpus):
    path = shard(corpus).folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    with pytest.raises(StorageError, match="Upgrade textclf"):
        shard(corpus)


def test_vocabulary_comes_from_training_and_cuts_are_counted(tmp_path):
    train = write_jsonl(tmp_path / "a.jsonl", [{"text": "red red red red", "labels": ["x"]}])
    valid = write_jsonl(tmp_path / "b.jsonl", [{"text": "blue blue", "labels": []}])
    shards = shard(
        train, data__valid_path=str(valid), tokenizer__max_tokens=3, tokenizer__min_count=1
    )
    assert shards.tokenizer().vocabulary[2:] == ["red"]
    assert (shards.manifest.documents, shards.manifest.truncated) == (2, 1)


def test_what_gave_way_is_reported(tmp_path):
    rows = [{"text": f"text {n}", "labels": [f"label {n}"] * (n < 9)} for n in range(10)]
    shards = shard(write_jsonl(tmp_path / "a.jsonl", rows))
    assert "The valid part has 1 documents instead of 2" in " ".join(shards.manifest.notes)


def test_folders_globs_and_compression(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/README.md").write_text("Not data.")
    for number, (suffix, pack) in enumerate(
        [("", bytes), (".gz", gzip.compress), (".xz", lzma.compress)]
    ):
        lines = "text,labels\n" + "".join(f'"part {number}, row {n}",a|b\n' for n in range(10))
        (tmp_path / f"parts/{number}.csv{suffix}").write_bytes(pack(lines.encode()))
    for path in ("parts", "parts/*.csv*"):
        assert shard(path).manifest.labels == {"a": 30, "b": 30}


def test_reuters_is_split_evenly():
    manifest = shard(shared("corpora/reuters/train.jsonl.gz")).manifest
    valid = manifest.splits["valid"]
    assert (manifest.documents, valid.documents) == (7769, 1554)
    assert all(abs(valid.labels[name] - n / 5) < 1.5 for name, n in manifest.labels.items())


def test_helper_processes_write_the_same_shards_as_one_thread(tmp_path):
    rows = [{"text": f"w{n % 999} x{n}", "labels": [f"l{n % 7}"]} for n in range(33_000)]
    path = write_jsonl(tmp_path / "a.jsonl", rows)
    command("shard", f"data.path={path}", "shard.dir=many", "threads=2")
    many = json.loads((tmp_path / "many/manifest.json").read_text())
    assert many == json.loads((shard(path, threads=1).folder / "manifest.json").read_text())
