import json
from pathlib import Path

import numpy as np
import pytest

import textclf
from tests.helpers import (
    TINY,
    command,
    demo_rows,
    documents_of,
    read_csv,
    shard,
    train_with,
    write_jsonl,
)
from textclf.config import make_config
from textclf.datasets.joining import Join
from textclf.errors import ConfigError
from textclf.jobs.train import train
from textclf.runs.run import Run
from textclf.system.storage import read_arrays


def test_known_words_and_labels_keep_their_weights(shipped, tmp_path, capsys):
    rows = [row for row in shipped.rows[:300] if "shipping" not in row["labels"]]
    rows += [{"text": f"aardvark number {n}", "labels": ["animal"]} for n in range(40)]
    keys = {"data.path": str(write_jsonl(tmp_path / "new.jsonl", rows)), "train.epochs": 1}
    keys |= {"train.start_from": str(shipped.run), "train.learning_rate": 1e-30}
    keys["train.keep_documents"] = False
    folder, _ = train_with(keys)
    old, new = (textclf.load(run).model for run in (shipped.run, folder))
    before, after = (read_arrays(run / "model/weights.npz") for run in (shipped.run, folder))
    assert set(new.members["network"].tokenizer.vocabulary) >= {
        *old.members["network"].tokenizer.vocabulary,
        "aardvark",
    }
    places = [
        new.members["network"].tokenizer.vocabulary.index(token)
        for token in old.members["network"].tokenizer.vocabulary
    ]
    np.testing.assert_array_equal(after["embedding"][places], before["embedding"])
    assert {*new.labels} ^ {*old.labels} == {"animal", "shipping"}
    for label in {*new.labels} & {*old.labels}:
        for name in ("output_kernel", "output_bias", "key_kernel", "vote_kernel"):
            own = after[name][..., new.labels.index(label)]
            np.testing.assert_array_equal(own, before[name][..., old.labels.index(label)])
    np.testing.assert_array_equal(after["forward_recurrent"], before["forward_recurrent"])
    said = capsys.readouterr().err
    assert all(
        "not have them: shipping." in s for s in (said, (folder / "report.html").read_text())
    )
    assert "They move into training" in said
    held_out = {document.text for document in documents_of(Run(folder).shards(), "valid")}
    assert held_out.isdisjoint(d.text for d in documents_of(Run(shipped.run).shards(), "train"))


def test_a_short_continued_run_scores_well_and_another_shape_is_refused(trained, tmp_path):
    path = write_jsonl(tmp_path / "new.jsonl", demo_rows(400, words=20, seed=9))
    keys = {"data.path": str(path), "train.epochs": 1, "train.start_from": str(trained.run)}
    assert train_with(keys)[1]["valid"]["micro_f1"] > 0.7
    with pytest.raises(ConfigError, match=r"model\.units=16, not 64"):
        train(make_config(keys | {"model.units": 64}))


def texts_by_part(run):
    shards = Run(Path(run)).shards()
    return {part: {d.text for d in documents_of(shards, part)} for part in shards.manifest.splits}


def test_earlier_documents_come_along_in_their_parts_and_the_run_can_be_extended(trained):
    rows = demo_rows(1500)[:60] + [
        {"text": f"aardvark number {n}", "labels": ["animal"]} for n in range(40)
    ]
    keys = {"data.path": str(write_jsonl(Path("new.jsonl"), rows)), "train.epochs": 1}
    keys |= {"train.start_from": str(trained.run), "run": "next"}
    _, metrics = train_with(keys)
    old, new = texts_by_part(trained.run), texts_by_part("next")
    assert all(old[part] <= new[part] for part in ("train", "valid", "test"))
    assert sum(map(len, new.values())) == sum(map(len, old.values())) + 40
    assert textclf.load("next").labels == ["animal", *textclf.load(trained.run).labels]
    both = metrics["earlier_run"]
    assert both["micro_f1_before"] == pytest.approx(trained.metrics["valid"]["micro_f1"], abs=0.003)
    assert both["micro_f1"] > both["micro_f1_before"] - 0.05
    assert len(train_with(keys | {"train.epochs": 2})[1]["epochs"]) == 2


def test_a_new_label_is_sought_in_the_earlier_documents_and_a_worse_model_is_called_so():
    rows = demo_rows(500, words=25)
    had_it = {row["id"] for row in rows[:400] if "refund" in row["labels"]}
    old = [row | {"labels": [n for n in row["labels"] if n != "refund"]} for row in rows[:400]]
    write_jsonl(Path("old.jsonl"), old)
    write_jsonl(Path("new.jsonl"), rows[400:] + demo_rows(60, words=25, seed=5))
    command("train", "data.path=old.jsonl", "model=linear", "train.adapt=true", "run=old")
    continuing = "data.path=new.jsonl", "model=linear", "train.adapt=true", "train.start_from=old"
    done = command("train", *continuing, "run=new")
    assert "new_labels.csv" in done.stdout and "flatters the scores" not in done.stderr
    assert json.loads(Path("new/metrics.json").read_text())["folds"] == 5
    listed = read_csv("new/new_labels.csv")[:10]
    assert len(listed) == 10 and sum(row["id"] in had_it for row in listed) >= 8
    assert all("refund" in row["labels"] for row in listed)
    write_jsonl(Path("new.jsonl"), rows[400:430])
    done = command("train", *continuing, "train.keep_documents=false", "run=alone")
    assert "is worse than old" in done.stderr.splitlines()[-1]


def test_edited_texts_keep_their_parts_and_rare_labels_stay_dropped():
    rows = demo_rows(200, words=25)
    rows[0]["labels"] = rows[1]["labels"] = ["odd"]
    earlier = shard(write_jsonl(Path("old.jsonl"), rows), labels__min_count=3)
    edited = [row | {"text": row["text"] + " (edited)"} for row in rows[:80]]
    new = shard(write_jsonl(Path("new.jsonl"), edited))
    joined = Join(earlier, new).shards(new.manifest.settings, threads=1)
    for part in ("train", "valid"):
        assert sorted(d.id for d in documents_of(joined, part)) == sorted(
            d.id for d in documents_of(earlier, part)
        )
    assert sum(d.text.endswith("(edited)") for d in documents_of(joined, "train", "valid")) == 80
    assert joined.labels == earlier.labels and "odd" in new.labels


def test_what_only_the_new_documents_lack_is_not_warned_of(capsys):
    write_jsonl(Path("a.jsonl"), demo_rows(600))
    write_jsonl(Path("b.jsonl"), demo_rows(12, seed=5))
    train_with(TINY | {"data.path": "a.jsonl", "train.epochs": 1, "run": "first"})
    shard(Path("b.jsonl"))
    assert "Labels with under" in capsys.readouterr().err
    train_with({"data.path": "b.jsonl", "train.epochs": 1, "train.start_from": "first"})
    assert "Labels with under" not in capsys.readouterr().err
