"""Commands with their files in a bucket, against the same on a disk."""

import json
import os
import uuid
import zipfile
from contextlib import nullcontext
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import textclf
from tests.helpers import (
    TINY,
    command,
    contents,
    demo_rows,
    part_of,
    shard,
    words,
    write_jsonl,
    write_parts,
)
from tests.processes import model_of
from textclf.cli.composing import compose
from textclf.corpus.files import find_files
from textclf.errors import ConfigError
from textclf.members.lstm.tensorflow.pipeline import Pipeline
from textclf.system.folders import files_in, transfer
from textclf.system.remote import is_remote
from textclf.system.storage import copy_bytes, snapshot, user_path

needs_server = pytest.mark.cluster


def upload(folder, target):
    transfer(files_in(folder), folder, target, snapshot)
    return target


def without_manifest(folder):
    return {name: raw for name, raw in contents(folder).items() if name != "manifest.json"}


@pytest.mark.cluster
def test_a_url_is_taken_apart_and_put_together_as_a_path_is():
    path = user_path("s3://bucket/a b/é.csv.gz")
    assert (f"{path.parent}", path.name, path.suffixes) == (
        "s3://bucket/a b",
        "é.csv.gz",
        [".csv", ".gz"],
    )
    assert str(path.parent / "run" / "x") == "s3://bucket/a b/run/x"
    assert path.relative_to(user_path("s3://bucket/")) == Path("a b/é.csv.gz")
    assert user_path("file:///a/b.csv") == Path("/a/b.csv")


@pytest.mark.parametrize(
    "word",
    [
        "data.path=s3://id:hunter2@b/a.csv",
        "run=https://b/run?sig=hunter2",
        "input=s3://id:hunter2/x@b/a.csv",
        "input=https://hunter2@b/a.csv",
        "data.path=[a,s3://i:hunter2@b/c]",
    ],
)
def test_a_url_with_credentials_is_refused_and_not_repeated(word):
    with pytest.raises(ConfigError, match="AWS_ACCESS_KEY_ID") as caught:
        compose([word])
    assert "hunter2" not in str(caught.value)


def test_any_fsspec_store_serves(tmp_path):
    home = user_path(f"memory://{tmp_path.name}")
    local = write_parts(tmp_path / "parts", demo_rows(200), 3)
    shards = shard(upload(local, home / "parts"), shard__dir=str(home / "shards"))
    assert without_manifest(shards.folder) == without_manifest(shard(local).folder)


@pytest.mark.parametrize(
    "pattern", ["*", "*/*.csv", "**", "**/*.csv", "*/x.csv", "a/.*", "[ab]/**/y.*", "c[1]/*"]
)
def test_a_pattern_names_what_it_would_on_a_disk(pattern, tmp_path):
    for name in (
        "t.csv",
        "a/x.csv",
        "a/.x.csv",
        "a/deep/y.csv",
        "b/y.txt",
        ".git/x.csv",
        "c[1]/x.csv",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("a")
    homes = tmp_path, upload(tmp_path, user_path(f"memory://{uuid.uuid4().hex}"))
    here, there = ([p.relative_to(home) for p in find_files(f"{home}/{pattern}")] for home in homes)
    assert there == here


def test_a_folder_that_cannot_be_listed_is_not_passed_over(tmp_path, monkeypatch):
    home = user_path(f"memory://{tmp_path.name}")
    for name in "ab":
        (home / name / "x.csv").write_bytes(b"a")
    listing = MemoryFileSystem.ls

    def forbidding(self, path, **options):
        if path.endswith("/b"):
            raise PermissionError
        return listing(self, path, **options)

    monkeypatch.setattr(MemoryFileSystem, "ls", forbidding)
    with pytest.raises(textclf.TextclfError, match="access was refused"):
        find_files(f"{home}/*/*.csv")


@pytest.mark.parametrize("room", [0, 10**9])
def test_shards_are_copied_or_streamed_alike_and_never_once_replaced(room, tmp_path, monkeypatch):
    monkeypatch.setattr("textclf.system.remote.copies._MOST_COPIED_BYTES", room)
    corpus, url = write_jsonl(tmp_path / "a.jsonl", demo_rows(600)), f"memory://{tmp_path.name}/s"
    here, there = shard(corpus, shard__count=3), shard(corpus, shard__count=3, shard__dir=url)
    assert is_remote(*there.readable("documents.parquet")) == (room == 0)
    assert part_of(there, "valid").ids() == part_of(here, "valid").ids()
    passes = [
        Pipeline(each, "train", 16, True, rank=1, workers=2).epochs(1, 1) for each in (here, there)
    ]
    expected, found = (
        [batch.ids.numpy().tolist() for batch in filter(None, next(each))] for each in passes
    )
    assert found == expected
    pipeline = Pipeline(there, "train", 16, True)
    shard(corpus, shard__count=3, shard__dir=url, seed=1)
    with pytest.raises(textclf.TextclfError, match="has changed"):
        part_of(there, "valid").ids()
    with pytest.raises(textclf.TextclfError, match="has changed") if room == 0 else nullcontext():
        next(next(pipeline.epochs(1, 1)))


def test_an_unknown_store_is_named():
    assert "no storage called s4" in command("shard", "data.path=s4://a/b.csv", ok=False).stderr


@needs_server
def test_from_a_corpus_to_predictions_all_in_a_bucket(bucket, tmp_path):
    upload(write_parts(tmp_path / "parts", demo_rows(400), 3), bucket / "parts")
    keys = words(TINY | {"train.epochs": 2, "split.folds": 3, "train.profile_steps": 2})
    command("train", "data.path=parts", "shard.dir=shards", "run=run", *keys)
    command("export", "run=run", "output=export")
    command("predict", "run=export", "input=parts", "output=out.csv")

    (elsewhere := tmp_path / "elsewhere").mkdir()
    (temporary := tmp_path / "temporary").mkdir()
    there = {"cwd": elsewhere, "env": {"TMPDIR": str(temporary)}}
    run, export = f"run={bucket}/run", f"{bucket}/export"
    done = command(
        "train", f"data.path={bucket}/parts", f"shard.dir={bucket}/shards", run, *keys, **there
    )
    assert f"predict {run} " in done.stdout
    for _ in range(2):  # The second replaces the first.
        command("export", run, f"output={export}", **there)
    command(
        "predict",
        f"run={export}",
        f"input={bucket}/parts/*.jsonl",
        f"output={bucket}/out.csv",
        **there,
    )
    command("evaluate", run, f"output={bucket}/scores", **there)
    assert str(bucket / "run") in command("compare", bucket, **there).stdout

    assert without_manifest(bucket / "shards") == without_manifest(tmp_path / "shards")
    assert model_of(bucket / "run") == model_of("run")
    assert contents(bucket / "export").keys() == contents(tmp_path / "export").keys()
    assert (bucket / "out.csv").read_bytes() == Path("out.csv").read_bytes()
    assert (bucket / "scores/report.html").is_file()
    texts = ["My invoice is wrong"]
    assert textclf.load(export).predict(texts) == textclf.load("run").predict(texts)
    assert len(list(textclf.dataset(f"{bucket}/shards", batch_size=32))) == 10
    for path in (bucket / "run/tensorboard").glob("events.*"):
        copy_bytes(path, temporary / path.name)
    assert len(EventAccumulator(str(temporary)).Reload().Scalars("epoch/loss")) == 2

    assert list(contents(elsewhere)) == ["data/shards/latest.json"]
    assert not list(temporary.glob("textclf-*"))
    stored = b"".join([*contents(bucket).values(), *contents(elsewhere).values()])
    for secret in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        assert os.environ[secret].encode() not in stored
    assert not [name for name in contents(bucket) if "/." in name]


@needs_server
def test_a_run_in_a_bucket_is_searched_extended_and_continued(bucket, tmp_path):
    write_jsonl(tmp_path / "a.jsonl", demo_rows(300))
    write_jsonl(tmp_path / "b.jsonl", demo_rows(200, seed=2))
    keys = ["data.path=a.jsonl", "model=lstm", *words(TINY), f"run={bucket}/run"]
    command("train", *keys, "train.epochs=1")
    assert "Extending" in command("train", *keys, "train.epochs=2").stderr
    assert len(json.loads((bucket / "run/metrics.json").read_text())["epochs"]) == 2
    later = [f"train.start_from={bucket}/run", f"run={bucket}/later", f"shard.dir={bucket}/shards"]
    assert "With the documents of s3" in command("train", *keys, "data.path=b.jsonl", *later).stderr
    assert b"textclf-scratch" not in (bucket / "later/config.json").read_bytes()
    command(
        "search", "data.path=a.jsonl", "model=linear", "search.minutes=0.15", f"run={bucket}/best"
    )
    assert textclf.load(f"{bucket}/best").labels == textclf.load(f"{bucket}/run").labels
    assert (bucket / "best/search/journal.log").stat().st_size


@needs_server
def test_a_listing_of_over_a_thousand_keys_is_whole(bucket, tmp_path):
    local = write_parts(tmp_path / "parts", demo_rows(1010), 1010)
    upload(local, bucket / "parts")
    (bucket / "parts/_SUCCESS").write_bytes(b"")
    for pattern in ("parts", "parts/*.jsonl", "**/*.jsonl"):
        found = find_files(f"{bucket}/{pattern}")
        assert [path.name for path in found] == sorted(path.name for path in local.iterdir())


@needs_server
@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.zip", "by label"])
def test_each_kind_of_corpus_reads_as_it_does_on_a_disk(name, bucket, tmp_path):
    (home := tmp_path / "home").mkdir()
    rows = demo_rows(40)
    if name == "a.parquet":
        pq.write_table(pa.Table.from_pylist(rows), home / name)
    elif name == "a.xlsx":
        command("demo", "demo.documents=40", f"output={home / name}")
    elif name == "a.zip":
        with zipfile.ZipFile(home / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(write_jsonl(Path("a.jsonl"), rows))
    else:
        for row in rows:
            (folder := home / name / [*row["labels"], "other"][0]).mkdir(
                parents=True, exist_ok=True
            )
            (folder / f"{row['id']}.txt").write_text(row["text"])
    here, there = shard(home / name), shard(upload(home, bucket) / name, shard__dir="other")
    assert there.manifest.fingerprint == here.manifest.fingerprint
    assert without_manifest(there.folder) == without_manifest(here.folder)


@needs_server
def test_an_output_never_takes_the_place_of_its_input(bucket, trained):
    copy_bytes(trained.home / "tickets.jsonl", corpus := bucket / "a.jsonl")
    done = command("predict", f"run={trained.run}", f"input={corpus}", f"output={corpus}", ok=False)
    assert "is the input" in done.stderr


@needs_server
def test_keys_with_a_doubled_slash_are_part_of_the_corpus(bucket):
    import s3fs

    keys = ["c/0.jsonl", "c//1.jsonl", "c//d/2.jsonl", "c/e//3.jsonl", "c///4.jsonl"]
    rows = iter(demo_rows(50))
    for key in keys:
        lines = "".join(json.dumps(next(rows)) + "\n" for _ in range(10))
        s3fs.S3FileSystem().pipe_file(f"{bucket}/{key}", lines.encode())
    for pattern in ("c", "c/**/*.jsonl"):
        assert sorted(map(str, find_files(f"{bucket}/{pattern}"))) == sorted(
            f"{bucket}/{k}" for k in keys
        )
    assert shard(f"{bucket}/c").manifest.documents == 50
    assert [shard(f"{bucket}/c//{n}.jsonl").manifest.documents for n in (0, 1)] == [10, 10]


@pytest.mark.cluster
def test_an_uploads_parts_have_one_size_as_cloudflare_demands(bucket):
    import s3fs

    with (bucket / "large").open("wb") as file:
        for size in [7_000_003, 11_000_001] * 8:
            file.write(bytes(size))
    heads = (
        s3fs.S3FileSystem().call_s3("head_object", Bucket=bucket.drive, Key="large", PartNumber=n)
        for n in (1, 2)
    )
    first, second = (head["ContentLength"] for head in heads)
    assert first == second < (bucket / "large").stat().st_size / 2
