"""What databases, survey and annotation tools, APIs and R write."""

import json

import pytest

from tests.corpus.reading import LABELS, PAIRS, TEXTS, pairs, read, saved
from tests.corpus.test_layouts import table, with_cells
from textclf.errors import DataError

NAMES = ["bill", "ship", "help", "login"]
MANY = [(f"Case {n} of 30. {text}", labels) for n, (text, labels) in enumerate(PAIRS * 5)]


def lines(rows):
    return saved("".join(json.dumps(row) + "\n" for row in rows), "a.jsonl")


def hot(labels, on=1, off=0):
    return [on if name in labels else off for name in NAMES]


@pytest.mark.parametrize(
    "write",
    [
        *(mark.join for mark in ("#", "::", " & ", ";#")),
        lambda labels: "|".join(labels) or "\\N",
        lambda labels: f"c{labels}".replace(",)", ")") if labels else "character(0)",
        lambda labels: str([{"id": 1, "name": name} for name in labels]),
        lambda labels: json.dumps(dict(zip(NAMES, hot(labels, True, False), strict=True))),
        lambda labels: json.dumps({"choices": labels}) if labels[1:] else "".join(labels),
    ],
)
def test_more_ways_to_write_labels(write):
    truth = [*LABELS, ("ship",)]
    assert [labels for _, labels in pairs(with_cells(map(write, truth)))] == truth


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["C", "C++", "C#"], [("C",), ("C++",), ("C#",)]),
        (["0 1 1", "1 0 0"], [("1", "2"), ("0",)]),
        (["0,1,1", "1,0,0"], [("1", "2"), ("0",)]),
        (["0,1", "1", "0"], [("0", "1"), ("1",), ("0",)]),
    ],
)
def test_marks_that_are_no_plain_separators(cells, expected):
    assert [labels for _, labels in pairs(with_cells(cells))] == expected


@pytest.mark.parametrize("header", [[("text", "primary_category", "secondary_category")], []])
def test_slots(header):
    truth = [*MANY, ("It is late again, sadly.", ("ship",))]
    rows = [(text, *(*labels, "", "")[:2]) for text, labels in truth]
    assert pairs(table(header + rows)) == truth


@pytest.mark.parametrize(
    ("name", "cells"),
    [("is_valid", (0, 1)), ("num_labels", (1, 1)), ("unclear", (True, False))],
)
def test_bookkeeping_is_no_label(name, cells):
    rows = [(text, cells[n % 2], *hot(labels)) for n, (text, labels) in enumerate(MANY)]
    assert pairs(table([("text", name, *NAMES), *rows])) == MANY


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("content_type", ("Blog post", "News item")),
        ("label_confidence", (0.5, 0.75)),
        ("model_label", ("bill", "ship")),
        ("multi_label", (True, True)),
    ],
)
def test_a_familiar_word_in_a_name_does_not_mislead(name, cells):
    rows = [(text, cells[n % 2], "|".join(labels)) for n, (text, labels) in enumerate(MANY)]
    assert pairs(table([("verbatim", name, "gold"), *rows])) == MANY


@pytest.mark.parametrize("header", [("short_description", "description"), ("Assunto", "Mensagem")])
def test_more_titles(header):
    rows = [(f"Case number {n}", text, "a|b") for n, text in enumerate(TEXTS)]
    assert pairs(table([(*header, "tags"), *rows]))[0][0] == f"Case number 0\n\n{TEXTS[0]}"


def test_mostly_empty_tags_do_not_beat_a_full_column():
    rows = [(text, NAMES[n % 4], "Veteran" * (n < 3)) for n, (text, _) in enumerate(MANY)]
    with pytest.raises(DataError, match=r"label_column='\[Tags,Product line\]'"):
        pairs(table([("text", "Product line", "Tags"), *rows]))


@pytest.mark.parametrize(
    "header",
    [
        [("Feedback", *NAMES)],
        [("Feedback", "Topics", "", "", ""), ("Open-Ended Response", *NAMES)],
    ],
)
def test_boxes_that_hold_their_own_label(header):
    rows = [(text, *(name * (name in labels) for name in NAMES)) for text, labels in MANY]
    assert pairs(table(header + rows)) == MANY


def test_checked_boxes():
    rows = [(text, *hot(labels, "Checked", "Unchecked")) for text, labels in MANY]
    assert pairs(table([("text", *NAMES), *rows])) == MANY


def test_qualtrics_has_three_header_rows():
    header = [("text", "tags"), ("What happened?", "Where?"), ('{"ImportId":"QID1"}',) * 2]
    assert pairs(table(header + [(text, ",".join(labels)) for text, labels in MANY])) == MANY


def test_r_leaves_the_row_names_out_of_the_header():
    rows = [(n, text, "|".join(labels)) for n, (text, labels) in enumerate(PAIRS, 1)]
    assert pairs(table([("text", "tags"), *rows], quoting=1)) == PAIRS


def test_prodigy_answers():
    tasks = [
        {"text": text, "label": "bill", "_input_hash": 1, "answer": answer}
        for text, answer in zip(TEXTS, ("accept", "ignore", "reject"), strict=False)
    ]
    assert pairs(lines(tasks)) == [(TEXTS[0], ("bill",)), (TEXTS[2], ())]
    assert read(lines(tasks))[1].counts["unlabelled"] == 1
    assert [document.text for document in read(lines(tasks), labelled=False)[0]] == TEXTS[:3]


def test_prodigy_choices_even_after_many_rows_of_another_origin():
    rows = [{"text": f"Case {n}", "accept": ["bill", "ship"]} for n in range(2100)]
    task = {"accept": ["help"], "options": [{"id": "help"}], "_input_hash": 1}
    rows += [task | {"text": answer, "answer": answer} for answer in ("reject", "accept")]
    assert pairs(lines(rows))[2099:] == [("Case 2099", ("bill", "ship")), ("accept", ("help",))]


def test_doccano_intents_are_found_by_name():
    rows = ({"text": text, "cats": labels, "seen": ["x", "y"]} for text, labels in PAIRS)
    assert pairs(lines(rows)) == PAIRS


@pytest.mark.parametrize(
    "nest", [lambda s: {"choices": s} if s[1:] else "".join(s), lambda s: [list(s)]]
)
def test_wrapped_lists(nest):
    assert pairs(lines({"text": text, "topic": nest(labels)} for text, labels in PAIRS)) == PAIRS


def test_records_deep_in_an_answer():
    hits = [{"_source": {"text": text, "tags": labels}} for text, labels in PAIRS]
    assert pairs(saved(json.dumps({"took": 3, "hits": {"hits": hits}}), "a.json")) == PAIRS


def test_a_short_first_line_is_no_header():
    path = saved("Bad review\nIt broke\nIt is late\n", "a.txt")
    assert read(path, labelled=False)[0][0].text == "Bad review"


def test_constant_columns_are_no_boxes():
    assert pairs(table([(text, "|".join(labels), "en", "web") for text, labels in MANY])) == MANY


def test_a_cell_too_many_after_an_id_is_no_row_name():
    with pytest.raises(DataError, match="4 cells instead of 3"):
        pairs(saved("id,text,tags\n1,It broke,a,b\n2,It is late,b,c\n"))
