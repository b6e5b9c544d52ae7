"""Answers are worked out and written a batch at a time, from any kind of column."""

import json

import numpy as np
import pyarrow as pa
import pytest

import textclf
from textclf.corpus.documents import Document, Documents
from textclf.errors import ArgumentError
from textclf.members.base import Hardware
from textclf.model.answers import Answers
from textclf.model.prediction_files import OutputColumns, encoder
from textclf.runs.export import Export
from textclf.system.file_formats import JSON_LINES

ARROW_FORMS = {
    "array": pa.array,
    "large": lambda texts: pa.array(texts, pa.large_string()),
    "view": lambda texts: pa.array(texts, pa.string_view()),
    "slice": lambda texts: pa.array(["left out", *texts])[1:],
    "chunks": lambda texts: pa.chunked_array([texts[:3], texts[3:]]),
    "dictionary": lambda texts: pa.array(texts).dictionary_encode(),
    "table": lambda texts: pa.table({"number": range(len(texts)), "text": texts}),
    "batch": lambda texts: pa.record_batch({"text": texts}),
    "stream": lambda texts: pa.table({"text": texts}).to_reader(max_chunksize=7),
}


@pytest.mark.parametrize("form", ARROW_FORMS.values(), ids=ARROW_FORMS)
def test_arrow_gives_what_a_list_does(form, shipped):
    model = textclf.load(shipped.export)
    texts = ["", "Ünï 字", *(row["text"] for row in shipped.rows[:30])]
    assert model.predict(form(texts)) == model.predict(texts)
    np.testing.assert_array_equal(model.predict_proba(form(texts)), model.predict_proba(texts))


def test_a_null_among_arrows_texts_is_refused_with_its_row(shipped):
    with pytest.raises(ArgumentError, match=r"texts\[1\] is None"):
        textclf.load(shipped.export).predict(pa.array(["refund", None]))


def test_lines_that_are_spelt_by_the_column_are_the_predictions(shipped):
    model = Export(shipped.export).load_bundle(Hardware()).model
    ids = ["plain", 'a "quote" \\', "new\nline\u2028", "é字", ""]
    rows = [Document(ids[n % 5], row["text"]) for n, row in enumerate(shipped.rows[:200])]
    documents = Documents.of(rows)
    answers = Answers(model, documents, model.score_documents(documents), model.rule)
    columns = OutputColumns(model.answer_labels, ["id", "labels", "scores"])
    lines = encoder(JSON_LINES, columns)(answers).content.splitlines()
    expected = list(answers.predictions())
    assert any(not own["labels"] for own in expected) or any(own["labels"][1:] for own in expected)
    for line, own in zip(map(json.loads, lines), expected, strict=True):
        assert (line["id"], line["labels"]) == (own["id"], own["labels"])
        assert list(line["scores"]) == list(own["scores"])
        assert line["scores"] == pytest.approx(own["scores"], rel=1e-6)
