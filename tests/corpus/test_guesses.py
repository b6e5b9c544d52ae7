"""A guess must give a sensible corpus, and several annotators are taken by one rule."""

import json
from itertools import product
from pathlib import Path

import pytest

from tests.corpus.reading import counts, labelled_in, pairs, read, saved
from tests.helpers import demo_rows
from textclf.config import DataConfig
from textclf.corpus.files import find_files
from textclf.corpus.reader import Reader
from textclf.errors import DataError

ROWS = [row for row in demo_rows(60) if row["labels"]][:40]
TEXTS, LABELS = [row["text"] for row in ROWS], [tuple(row["labels"]) for row in ROWS]
PAIRS = list(zip(TEXTS, LABELS, strict=True))


def table(header, rows):
    return saved("\n".join([header, *(",".join(f'"{cell}"' for cell in row) for row in rows)]))


def lines(records, name="a.jsonl"):
    return saved("".join(json.dumps(record) + "\n" for record in records), name)


@pytest.mark.parametrize("name", ["Comment ID", "Message", "document"])
def test_identifiers_are_not_taken_for_the_text(name):
    rows = [(f"NORTH DESK {500 + n} - Q1", text, own[0]) for n, (text, own) in enumerate(PAIRS)]
    assert [text for text, _ in pairs(table(f"{name},Survey answer,label", rows))] == TEXTS


def test_a_corpus_of_identifiers_is_refused_unless_it_is_asked_for():
    path = table("text,label", [(f"scan_{n}.pdf", own[0]) for n, own in enumerate(LABELS)])
    with pytest.raises(DataError, match=r"holds identifiers.*data\.text_column=text"):
        read(path)
    assert len(pairs(path, text_column="text")) == 40


@pytest.mark.parametrize("filler", ["NA", "None", "-", "0", "<pad>", "leer"])
def test_padding_is_no_label(filler):
    padded = [(text, *own, *[filler] * (3 - len(own))) for text, own in PAIRS]
    assert pairs(table("text,label_1,label_2,label_3", padded)) == PAIRS
    assert pairs(table("text,labels", [(row[0], "|".join(row[1:])) for row in padded])) == PAIRS
    assert pairs(lines({"text": row[0], "labels": row[1:]} for row in padded)) == PAIRS


def test_a_name_like_a_missing_value_stays_where_blanks_do_the_padding():
    cells = [("EU", "NA"), ("NA", ""), ("EU", ""), ("SA", "NA")] * 10
    path = table("text,tag1,tag2", [(text, *own) for text, own in zip(TEXTS, cells, strict=True)])
    assert counts(path)["labels"] == {"EU": 20, "NA": 30, "SA": 10}


@pytest.mark.parametrize("link", [" ", " of "])
def test_names_are_not_cut_into_words(link):
    names = product(["smoked", "fresh", "baked", "dried", "raw"], "abcdefgh")
    path = table("text,label", zip(TEXTS, map(link.join, names), strict=True))
    with pytest.raises(DataError, match=r"data\.label_separator=none"):
        read(path)


def test_grades_after_two_colons_leave_no_colon_in_a_name():
    cells = [",".join(f"{name}::2.0" for name in own) for own in LABELS]
    assert pairs(table("text,labels", zip(TEXTS, cells, strict=True)), label_threshold=1.0) == PAIRS


@pytest.mark.parametrize("name", ["a.jsonl", "a.txt"])
@pytest.mark.parametrize("step", [1, -1])
def test_json_lines_of_pairs_are_read(name, step):
    assert pairs(lines(([own, text][::step] for text, own in PAIRS), name)) == PAIRS


def test_an_annif_folder_may_have_both_files_of_labels():
    Path("docs").mkdir()
    for number, (text, own) in enumerate(PAIRS[:9]):
        saved(text, f"docs/{number}.txt")
        saved("\n".join(own), f"docs/{number}.key")
        saved("\n".join(f"<http://x.org/{name}>\t{name}" for name in own), f"docs/{number}.tsv")
    documents = labelled_in(Reader(find_files("docs"), DataConfig()))
    assert [(document.text, document.labels) for document in documents] == PAIRS[:9]


def choices(question, names):
    return {"from_name": question, "type": "choices", "value": {"choices": list(names)}}


def label_studio(number, text, votes):
    annotations = [{"result": [choices("topic", own)]} for own in votes]
    return [{"id": number, "data": {"text": text}, "annotations": annotations}]


def json_min(number, text, votes):
    return [
        {"id": number, "text": text, "annotator": n, "annotation_id": 3 * number + n}
        | {"topic": {"choices": own} if len(own) > 1 else own[0]}
        for n, own in enumerate(votes)
    ]


def prodigy(number, text, votes):
    task = {"text": text, "_input_hash": number, "answer": "accept"}
    return [task | {"accept": own, "_annotator_id": f"db-{n}"} for n, own in enumerate(votes)]


def prodigy_binary(number, text, votes):
    return [
        {"text": text, "_input_hash": number, "label": name, "_session_id": f"db-{n}"}
        | {"answer": "accept" if name in own else "reject"}
        for n, own in enumerate(votes)
        for name in votes[-1]
    ]


def argilla(number, text, votes):
    responses = [{"value": own, "user_id": f"u{n}"} for n, own in enumerate(votes)]
    guess = {"labels": {"value": ["guessed"], "score": [0.9], "agent": "a model"}}
    record = {"id": str(number), "fields": {"text": text}, "suggestions": guess}
    return [record | {"responses": {"labels": responses} if votes else {}, "status": "completed"}]


def flat_argilla(number, text, votes):
    record = {"id": str(number), "text": text, "labels.suggestion": ["guessed"]}
    return [record | {"labels.responses": votes, "labels.responses.users": ["u"] * len(votes)}]


@pytest.mark.parametrize(
    "tool", [label_studio, json_min, prodigy, prodigy_binary, argilla, flat_argilla]
)
def test_a_label_needs_half_of_the_annotators_in_every_tool(tool):
    votes = [[[*own], [*own], [*own, "stray"]] for own in LABELS]
    path = lines(row for n, text in enumerate(TEXTS) for row in tool(n, text, votes[n]))
    documents, reader = read(path)
    assert [(document.text, document.labels) for document in documents] == PAIRS
    assert "The annotators disagree on 40 documents" in " ".join(reader.notes)


@pytest.mark.parametrize("tool", [label_studio, json_min, prodigy, argilla])
def test_a_document_on_which_no_two_agree_is_unlabelled(tool):
    votes = [[["a"], ["b"], ["c"]], *([[*own]] for own in LABELS[1:])]
    assert pairs(lines(r for n, t in enumerate(TEXTS) for r in tool(n, t, votes[n]))) == PAIRS[1:]


@pytest.mark.parametrize("tool", [argilla, flat_argilla])
def test_a_models_suggestions_are_never_labels(tool):
    votes = [[[*own]] * (number % 2) for number, own in enumerate(LABELS)]
    assert pairs(lines(r for n, t in enumerate(TEXTS) for r in tool(n, t, votes[n]))) == PAIRS[1::2]


def test_label_studios_questions_stay_apart():
    tasks = [task for n, (text, own) in enumerate(PAIRS) for task in label_studio(n, text, [own])]
    for number, task in enumerate(tasks):
        answers = {"urgent": number % 2, "angry": number % 5}
        results = [choices(name, ["No" if own else "Yes"]) for name, own in answers.items()]
        task["annotations"][0]["result"] += results
    found = counts(saved(json.dumps(tasks), "a.json"))["labels"]
    assert (found["urgent=Yes"], found["angry=Yes"], "billing" in found) == (20, 8, True)
