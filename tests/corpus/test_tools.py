"""What labelling tools and public data sets write, beyond a table of texts and labels."""

import json
import re
import shlex
from pathlib import Path

import pytest

from tests.corpus.reading import pairs, saved
from tests.helpers import documents_of, shard, shared, write_jsonl
from textclf.cli.composing import compose
from textclf.datasets.preparing import prepare
from textclf.errors import DataError

TEXTS = [f'Case {n}: it isn\'t working; please help, and "soon".' for n in range(12)]
NAMES = ["bill", "ship", "help"]
TRUTH = [(text, (NAMES[n % 3],)) for n, text in enumerate(TEXTS)]


def lines(rows, name="a.jsonl"):
    return write_jsonl(Path(name), list(rows))


def nested(statuses):
    return {"responses": {"label": [{"value": [s], "user_id": "u", "status": s} for s in statuses]}}


def listed(statuses):
    return {"label": [{"user_id": "u", "value": [s], "status": s} for s in statuses]}


def by_question(statuses):
    return {"responses": [{"values": {"label": {"value": [s]}}, "status": s} for s in statuses]}


def flat(statuses):
    return {"label.responses": [[s] for s in statuses], "label.responses.status": statuses}


@pytest.mark.parametrize("form", [nested, listed, by_question, flat])
def test_only_argillas_submitted_responses_are_labels(form):
    statuses = [["submitted"], ["draft"], ["discarded", "submitted"], []] * 3
    rows = [{"text": text} | form(own) for text, own in zip(TEXTS, statuses, strict=True)]
    assert pairs(lines(rows)) == [(text, ("submitted",)) for text in TEXTS[::2]]


def test_a_rejection_in_prodigy_speaks_only_of_its_label():
    answers = [(0, "bill", "reject"), (0, "ship", "accept"), (1, "bill", "reject")]
    answers += [(2, "bill", "reject"), (2, "ship", "reject"), (3, "bill", "accept")]
    rows = (
        {"text": TEXTS[n], "label": name, "answer": a, "_input_hash": n} for n, name, a in answers
    )
    assert pairs(lines(rows)) == [(TEXTS[0], ("ship",)), (TEXTS[2], ()), (TEXTS[3], ("bill",))]


def test_doccanos_files_for_each_member_give_each_document_once():
    Path("export").mkdir()
    for member, done in (("a", range(6)), ("b", range(4, 10)), ("c", range(4, 5))):
        rows = [
            {
                "id": n,
                "text": text,
                "label": [*labels, *"x" * (member == "c")] * (n in done),
                "Comments": [],
            }
            for n, (text, labels) in enumerate(TRUTH)
        ]
        lines(rows, f"export/{member}.jsonl")
    shards = shard("export", data__blank_labels="unlabelled")
    assert [(d.text, d.labels) for d in documents_of(shards, "train", "valid")] == TRUTH[:10]
    assert shards.manifest.summary.unlabelled == 2
    assert shard("export").manifest.documents == 12


@pytest.mark.parametrize("delimiter", ",;\t")
def test_single_quotes(delimiter):
    rows = (
        f"{labels[0]}{delimiter}'{text.replace(chr(39), chr(39) * 2)}'\n" for text, labels in TRUTH
    )
    assert pairs(saved("".join(rows))) == TRUTH


@pytest.mark.parametrize("record", [lambda *cells: cells, lambda t, n: {"text": t, "label": n}])
def test_a_list_for_each_part(record):
    rows = [record(text, labels[0]) for text, labels in TRUTH]
    assert pairs(saved(json.dumps({"train": rows[:8], "oos_val": rows[8:]}), "a.json")) == TRUTH


def test_a_label_before_each_text_is_read_where_it_is_no_common_word():
    path = saved("".join(f"X:{labels[0]} {text}\n" for text, labels in TRUTH), "a.txt")
    assert pairs(path) == [(text, (f"X:{labels[0]}",)) for text, labels in TRUTH]
    assert pairs(path, labelled=False)[0][0] == f"X:bill {TEXTS[0]}"
    path = saved("".join(f"{NAMES[n % 3]} it{' is' * n} late\n" for n in range(12)), "a.txt")
    with pytest.raises(DataError, match=r"data\.delimiter=space"):
        pairs(path)
    assert pairs(path, delimiter="space")[1] == ("it is late", ("ship",))


def test_a_column_for_each_aspect():
    stances = [("good", ""), ("", "bad"), ("bad", "bad"), ("good", "bad")] * 3
    rows = (f"The case number {n} is here.,{a},{b}\n" for n, (a, b) in enumerate(stances))
    found = [labels for _, labels in pairs(saved("text,food,staff\n" + "".join(rows)))]
    assert found[:3] == [("food=good",), ("staff=bad",), ("food=bad", "staff=bad")]


@pytest.mark.parametrize(
    ("name", "restate", "unit", "keys"),
    [
        ("labels", lambda row: " ".join(map(str, row)), 1, {}),
        ("labels", lambda row: f'"{row}"', 1, {}),
        ("class", lambda row: row.index(1), 1, {}),
        ("label", lambda row: row.index(3) + 1, 3, {"label_threshold": 2}),
    ],
)
def test_a_column_that_restates_the_others_is_no_label(name, restate, unit, keys):
    rows = [[unit * (name in labels) for name in NAMES] for _, labels in TRUTH]
    cells = (
        f"Case {n} is here.,{restate(row)},{','.join(map(str, row))}\n"
        for n, row in enumerate(rows)
    )
    path = saved(f"text,{name},{','.join(NAMES)}\n" + "".join(cells))
    assert [labels for _, labels in pairs(path, **keys)] == [labels for _, labels in TRUTH]


@pytest.mark.parametrize("number", range(8))
def test_the_third_set_of_layouts_is_read_as_it_is_or_with_the_key_that_is_advised(number):
    name, expected = list(json.loads(shared("layouts/third/expected.json").read_bytes()).items())[
        number
    ]
    words = [f"data.path={shared(f'layouts/third/{name}')}"]
    tries = [[*words, *(f"{key}={value}" for key, value in expected.get("keys", {}).items())]]
    try:
        prepare(compose(words))
        tries.append(words)
    except DataError as error:
        assert "keys" in expected
        tries.append([*words, *shlex.split(re.search(r"type (data\.\S+?)[.,]? ", str(error))[1])])
    for manifest in (prepare(compose(each)).manifest for each in tries):
        assert (manifest.documents, manifest.labels) == (expected["documents"], expected["labels"])
