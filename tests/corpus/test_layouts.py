"""Which columns mean what, and how labels are written."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.corpus.reading import LABELS, PAIRS, TEXTS, counts, labelled_in, pairs, read, saved
from tests.helpers import shared, write_jsonl
from textclf.config import DataConfig
from textclf.corpus.reader import Reader
from textclf.errors import DataError


def table(rows, name="a.csv", **options):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **options).writerows(rows)
    return name


def with_cells(cells):
    return table([("text", "labels"), *((f"Text number {n}.", c) for n, c in enumerate(cells))])


@pytest.mark.parametrize("number", range(16))
def test_every_sample_layout_gives_its_counts(number):
    name, expected = list(json.loads(shared("layouts/expected.json").read_bytes()).items())[number]
    assert counts(shared(f"layouts/{name}")) == expected


@pytest.mark.parametrize(
    ("names", "documents", "labels"),
    [
        (["cooking/cooking.train", "cooking/cooking.valid"], 15_404, 736),
        ([f"brighter_zh/{part}.csv" for part in ("train", "dev", "test")], 5484, 6),
    ],
)
def test_corpora_in_their_native_layouts(names, documents, labels):
    found = labelled_in(Reader([shared(f"corpora/{name}") for name in names], DataConfig()))
    assert (len(found), len({name for d in found for name in d.labels})) == (documents, labels)


@pytest.mark.parametrize(
    "write",
    [
        *(mark.join for mark in ("|", " | ", ";", "; ", ",", ", ", " ", "，", "、", "\n")),
        lambda labels: str(list(labels)),
        lambda labels: json.dumps(labels),
        lambda labels: str(np.array(labels)),
        lambda labels: repr(np.array(labels, object)),
        lambda labels: str(list(np.array(labels))),
        lambda labels: "{" + ",".join(labels) + "}",
        lambda labels: "[" + ", ".join(labels) + "]",
        lambda labels: "".join(f"<{name}>" for name in labels),
        lambda labels: "|".join(["", *labels, ""]),
        str,
    ],
)
def test_ways_to_write_a_list(write):
    truth = [*LABELS, ("ship",)]
    assert [labels for _, labels in pairs(with_cells(map(write, truth)))] == truth


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (
            ["NA", "None|null", "nan", "007|1.10"],
            [("NA",), ("None", "null"), ("nan",), ("007", "1.10")],
        ),
        (["3.0", "4", ""], [("3",), ("4",), ()]),
        (["[1 2]", "[3]"], [("1", "2"), ("3",)]),
        (["[0, 1, 1]", "[1, 0, 0]"], [("1", "2"), ("0",)]),
        (["Arts, culture|Law", "Law"], [("Arts, culture", "Law"), ("Law",)]),
        (["App crash", "Late parcel"], [("App crash",), ("Late parcel",)]),
        (["a;b", "a,b", "a", "b"], [("a", "b"), ("a", "b"), ("a",), ("b",)]),
        (["Gru\u0308n", "Grün"], [("Grün",), ("Grün",)]),
        (["a|b", "(no genres listed)"], [("a", "b"), ("(no genres listed)",)]),
    ],
)
def test_cells_keep_their_meaning(cells, expected):
    assert [labels for _, labels in pairs(with_cells(cells))] == expected


@pytest.mark.parametrize("mark", [",", " "])
def test_one_stray_separator_does_not_hide_the_usual_one(mark):
    truth = [(f"t{a}", f"t{b}") for a in range(8) for b in range(a)]
    found = pairs(with_cells([*map(mark.join, truth), "t1;t2"]))
    assert [labels for _, labels in found] == [*truth, ("t1", "t2")]


def test_a_separator_that_first_occurs_late_is_found():
    assert pairs(with_cells(["a", "b"] * 1500 + ["a|b"]))[-1][1] == ("a", "b")


@pytest.mark.parametrize(
    ("on", "off"), [(1, 0), (1.0, 0.0), (True, False), ("x", ""), ("ja", "nein")]
)
def test_one_column_for_each_label(on, off):
    names = ["bill", "ship", "help", "login"]
    rows = [[text, *(on if name in labels else off for name in names)] for text, labels in PAIRS]
    found = pairs(table([["message", *names], *rows]))
    assert [(text, set(labels)) for text, labels in found] == [(t, set(s)) for t, s in PAIRS]


def test_a_cell_that_is_no_flag_is_a_bad_row():
    rows = [[text, n % 2, "n/a" if n == 3 else 0] for n, text in enumerate(TEXTS)]
    with pytest.raises(DataError, match=r"a\.csv:5: 'n/a' is neither 0 nor 1"):
        pairs(table([["text", "a", "b"], *rows]))


@pytest.mark.parametrize(
    "header", [None, ("Nr.", "Titel", "Kategorien"), ("row", "what they said", "desk")]
)
def test_columns_are_found_by_name_or_by_content(header):
    rows = [(n + 70, text, "|".join(labels)) for n, (text, labels) in enumerate(PAIRS)]
    for order in (slice(None), slice(None, None, -1)):
        assert pairs(table([row[order] for row in [header] * bool(header) + rows])) == PAIRS


def test_title_and_body_are_joined_and_numbered_label_columns_too():
    rows = [
        (text, f"Case number {n}", *(*tags, "", "")[:2]) for n, (text, tags) in enumerate(PAIRS)
    ]
    found = pairs(table([("Body", "Subject", "Tag 1", "Tag 2"), *rows]))
    assert found == [(f"Case number {n}\n\n{text}", tags) for n, (text, tags) in enumerate(PAIRS)]


def test_a_long_table_is_merged_however_far_apart_its_rows_lie():
    rows = [(n, f"Text number {n}.", name) for name in "ab" for n in range(2500)]
    documents, reader = read(table([("id", "text", "label"), *rows]))
    assert [document.labels for document in documents] == [("a", "b")] * 2500
    assert reader.counts == {"documents": 2500, "merged into an earlier row": 2500, "header": 1}


def test_label_studio_takes_annotations_but_not_cancelled_ones_or_predictions():
    def chose(labels, **more):
        return {"result": [{"value": {"choices": list(labels)}, "type": "choices"}], **more}

    tasks = [
        {
            "annotations": [chose(labels, was_cancelled=False), chose(["x"], was_cancelled=True)],
            "predictions": [chose(["y"])],
            "data": {"text": text},
        }
        for text, labels in PAIRS
    ]
    assert pairs(saved(json.dumps(tasks), "a.json")) == PAIRS


@pytest.mark.parametrize(
    "nest", [lambda s: [{"name": x, "id": 4} for x in s], lambda s: dict.fromkeys(s, 1) | {"z": 0}]
)
def test_labels_as_objects(nest, tmp_path):
    rows = [{"text": text, "tags": nest(labels)} for text, labels in PAIRS]
    assert pairs(write_jsonl(tmp_path / "a.jsonl", rows)) == PAIRS


@pytest.mark.parametrize(
    ("rows", "key", "settle", "labels"),
    [
        (
            [("text", "tags", "topics"), *((t, "a|b", "c|d") for t in TEXTS)],
            "data.label_column",
            {"label_column": "Topics"},
            ("c", "d"),
        ),
        (
            [("body", "description", "tags"), *((t, t, "a|b") for t in TEXTS)],
            "data.text_column",
            {"text_column": ["body", "description"]},
            ("a", "b"),
        ),
        (
            [("text", "label"), *((t, "Arts, culture") for t in TEXTS)],
            "data.label_separator",
            {"label_separator": "none"},
            ("Arts, culture",),
        ),
        (
            [
                ("id", "text", "label"),
                *((f"{n}{x}", t, x) for n, t in enumerate(TEXTS) for x in "ab"),
            ],
            "data.merge_rows",
            {"merge_rows": True},
            ("a", "b"),
        ),
    ],
)
def test_two_readings_stop_with_the_key_that_settles_them(rows, key, settle, labels):
    with pytest.raises(DataError, match=key):
        read(table(rows))
    texts = [f"{text}\n\n{text}" for text in TEXTS] if "text_column" in settle else TEXTS
    assert pairs(table(rows), **settle) == [(text, labels) for text in texts]


def test_what_was_detected_is_printed_before_any_document_is_read(capsys):
    pd.DataFrame({"text": TEXTS, "tags": map("|".join, LABELS)}).to_csv("a.csv", sep=";")
    Reader([Path("a.csv")], DataConfig())
    said = " ".join(capsys.readouterr().err.split())
    for fact in ("encoding utf-8", "delimiter ;", "label_column tags", "separator |", "'ship'"):
        assert fact in said


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.txt", "Hello, it broke\n\nYes, again\n", ["Hello, it broke", "", "Yes, again"]),
        ("a.csv", 'text\n"One, two"\nThree, four\n""\n', ["One, two", "Three, four", ""]),
        ("a.csv", "id,text\n1,It broke\n2,\n", ["It broke", ""]),
        ("a.json", '["It broke", ""]', ["It broke", ""]),
    ],
)
def test_without_labels_every_input_is_a_document(name, content, texts):
    assert [d.text for d in read(saved(content, name), labelled=False)[0]] == texts
