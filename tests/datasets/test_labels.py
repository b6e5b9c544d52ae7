"""Unlabelled rows, later files that correct earlier ones, and the keys under `labels`."""

import json
from itertools import chain
from pathlib import Path

import pytest

from tests.corpus.reading import saved
from tests.corpus.test_layouts import table
from tests.corpus.test_misreads import write_folders
from tests.helpers import demo_rows, documents_of, shard, write_jsonl
from textclf.config import make_config
from textclf.datasets.preparing import prepare
from textclf.datasets.split import PARTS
from textclf.errors import DataError

ROWS = demo_rows(60)


def by_id(shards):
    return {document.id: set(document.labels) for document in documents_of(shards, *PARTS)}


def notes(shards):
    return "\n".join(shards.manifest.notes)


def half_labelled():
    cells = ["a|b", "a", "b"] * 6 + ["[]"] * 2 + [""] * 40
    rows = [(row["id"], row["text"], cell) for row, cell in zip(ROWS, cells, strict=True)]
    return table([("id", "text", "tags"), *rows])


def test_many_blanks_stop_the_job_until_the_key_says_what_they_mean():
    with pytest.raises(
        DataError, match=r"40 of 60 .*blank_labels=unlabelled.*blank_labels=negative"
    ):
        shard(half_labelled())
    negative = shard(half_labelled(), data__blank_labels="negative")
    assert negative.manifest.documents == 60 and "blank" not in notes(negative)
    shards = shard(half_labelled(), data__blank_labels="unlabelled")
    assert list(by_id(shards)) == [row["id"] for row in ROWS[:20]]
    assert [document.text for document in chain(*shards.unlabelled())] == [
        r["text"] for r in ROWS[20:]
    ]
    summary = shards.manifest.summary
    assert (summary.documents, summary.unlabelled, summary.documents_without_labels) == (20, 40, 2)


def test_a_row_of_zeros_is_negative_and_a_row_of_blanks_is_not():
    flags = [(1, 0), (0, 1), (0, 0), ("", "")] * 15
    rows = [(row["text"], *cells) for row, cells in zip(ROWS, flags, strict=True)]
    summary = shard(
        table([("text", "a", "b"), *rows]), data__blank_labels="unlabelled"
    ).manifest.summary
    assert (summary.unlabelled, summary.documents_without_labels) == (15, 15)


def test_tasks_that_are_not_done_are_unlabelled_without_a_key():
    answers = [[{"result": [{"value": {"choices": ["a"]}}]}], [{"result": []}], []] * 20
    tasks = [
        {"data": {"text": r["text"]}, "annotations": a} for r, a in zip(ROWS, answers, strict=True)
    ]
    summary = shard(saved(json.dumps(tasks), "a.json")).manifest.summary
    assert (summary.documents, summary.unlabelled, summary.documents_without_labels) == (40, 20, 20)


@pytest.mark.parametrize(
    ("done", "waiting"),
    [
        ({"annotation_id": 1, "annotator": 1}, {}),
        ({"status": "completed", "topic.responses": []}, {"status": "pending"}),
    ],
)
def test_short_exports_say_which_tasks_are_done(done, waiting):
    rows = [row | done for row in ROWS[:40]] + [{"text": r["text"]} | waiting for r in ROWS[40:]]
    assert shard(write_jsonl(Path("a.jsonl"), rows)).manifest.summary.unlabelled == 20


def several(*paths, **keys):
    return prepare(make_config({"data.path": list(map(str, paths)), **keys}))


def test_a_later_label_replaces_the_earlier_and_a_later_blank_does_not():
    later = [ROWS[0] | {"labels": ["c"]}, ROWS[1] | {"labels": ["c"], "text": "Typed anew."}]
    later += [ROWS[30] | {"labels": ["a"]}, ROWS[2] | {"labels": None}]
    shards = several(
        half_labelled(), write_jsonl(Path("b.jsonl"), later), **{"data.blank_labels": "unlabelled"}
    )
    found = by_id(shards)
    assert [found[ROWS[n]["id"]] for n in (0, 1, 2, 30)] == [{"c"}, {"c"}, {"b"}, {"a"}]
    assert shards.manifest.documents == 21
    assert shards.manifest.summary.unlabelled == 39 and "1 rows of b.jsonl are blank" in notes(
        shards
    )
    assert ROWS[30]["id"] not in {document.id for document in chain(*shards.unlabelled())}


def test_files_that_each_count_from_one_lose_nothing():
    halves = [[row | {"id": n} for n, row in enumerate(rows)] for rows in (ROWS[:30], ROWS[30:])]
    shards = several(*(write_jsonl(Path(f"{n}.jsonl"), rows) for n, rows in enumerate(halves)))
    assert shards.manifest.documents == 60 and "30 ids of" in notes(shards)
    corrected = several(
        "0.jsonl", "1.jsonl", write_jsonl(Path("2.jsonl"), halves[1] + halves[0][:9])
    )
    assert corrected.manifest.documents == 60


def test_a_correction_to_the_test_part_stays_there():
    a, test = write_jsonl(Path("a.jsonl"), ROWS[:40]), write_jsonl(Path("test.jsonl"), ROWS[40:])
    b = write_jsonl(Path("b.jsonl"), [ROWS[50] | {"labels": ["login", "refund"]}])
    shards = several(a, b, **{"data.test_path": str(test)})
    assert shards.manifest.documents == 60
    assert {d.id: d.labels for d in documents_of(shards, "test")}[ROWS[50]["id"]] == (
        "login",
        "refund",
    )


def corpus(*label_lists):
    rows = [row | {"labels": label_lists[n % len(label_lists)]} for n, row in enumerate(ROWS)]
    return write_jsonl(Path("a.jsonl"), rows)


def test_a_map_renames_merges_and_drops_and_a_changed_map_shards_again():
    path = corpus(["Bug", "bug"], ["spam"], ["help", "Bug"])
    saved("old,new\nBug,bug\nspam,\n", "map.csv")
    shards = shard(path, labels__map="map.csv")
    assert shards.manifest.labels == {"bug": 40, "help": 20} and "labels.map names" not in notes(
        shards
    )
    saved("Bug,bug\nspma,\n", "map.csv")
    shards = shard(path, labels__map="map.csv")
    assert "spam" in shards.labels and "no document has: spma" in notes(shards)


@pytest.mark.parametrize(
    ("key", "content", "fault"),
    [
        ("labels__map", "a,b\nb,c\n", r"x.csv:1: 'a' becomes 'b'"),
        ("labels__map", "a,b\na,c\n", r"x.csv:2: 'a' is here a second time"),
        ("labels__hierarchy", "a,b\nb,a\n", "circle"),
    ],
)
def test_a_file_that_contradicts_itself_is_refused(key, content, fault):
    with pytest.raises(DataError, match=fault):
        shard(corpus(["a"], ["b"]), **{key: str(saved(content, "x.csv"))})


def test_a_child_implies_its_parents_which_outlast_a_rare_child():
    path = corpus(["a/b/c"], ["a/b/c"], ["a/d"], ["e"], ["e"], ["e"])
    shards = shard(path, labels__hierarchy="/", labels__min_count=11)
    assert shards.manifest.labels == {"a": 30, "a/b": 20, "a/b/c": 20, "e": 30}
    assert "dropped 1 labels: a/d" in notes(shards)
    assert shards.labels == ["a", "a/b/c", "e"]
    saved("child,parent\nx,y\nx,z\nz,top\n", "tree.csv")
    shards = shard(corpus(["x"], ["y"]), labels__hierarchy="tree.csv")
    assert shards.manifest.labels == {"top": 30, "x": 30, "y": 60, "z": 30}
    assert shards.labels == ["x", "y"]


def test_renaming_a_labels_folder_shards_again():
    write_folders(Path("corpus"))
    assert shard("corpus").labels == ["bill", "help", "ship"]
    Path("corpus/ship").rename("corpus/shipping")
    assert shard("corpus").labels == ["bill", "help", "shipping"]
