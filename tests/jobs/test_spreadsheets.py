"""The user's own table comes back, with the predictions beside it."""

import csv
import json
from datetime import datetime
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import textclf
from tests.helpers import foreign_texts, read_csv, write_jsonl
from textclf.cli import commands
from textclf.config import make_config
from textclf.jobs.demo import demo
from textclf.jobs.predict import predict as predict_job

TEXTS = ["The parcel never arrived.", "", "  My password locked me out.\nReally. ", "Ünï 😀"]
HEADER = ["Ticket", "text", " zip ", "labels", "note"]
ROWS = [[f"T{n}", text, "007", "old|tags", "1e5"] for n, text in enumerate([*TEXTS, TEXTS[0]])]


@pytest.fixture
def predict(trained):
    def run(source, output, **keys):
        keys |= {"run": str(trained.run), "input": str(source), "output": output}
        commands.predict(make_config(keys))

    return run


def write_csv(rows):
    with Path("in.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return "in.csv"


def read_back(name):
    if name.endswith(".xlsx"):
        return pd.read_excel(name, dtype=object, keep_default_na=False)
    if name.endswith(".parquet"):
        return pd.read_parquet(name)
    if name.endswith(".jsonl"):
        return pd.DataFrame(map(json.loads, Path(name).read_bytes().splitlines()))
    return pd.read_csv(name, sep="\t" if name.endswith(".tsv") else ",", dtype=str, na_filter=False)


@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx", "parquet", "jsonl"])
def test_every_row_comes_back_unchanged(ending, predict, trained):
    predict(write_csv([HEADER, *ROWS]), f"out.{ending}", keep_columns=True)
    table = read_back(f"out.{ending}")
    is_sheet = ending not in ("parquet", "jsonl")
    assert list(table.columns[:5]) == [name if is_sheet else name.strip() for name in HEADER]
    assert table.iloc[:, :5].to_numpy().tolist() == ROWS
    said = [cell if isinstance(cell, str) else "|".join(cell) for cell in table["predicted_labels"]]
    assert said == ["|".join(n) for n in textclf.load(trained.run).predict(r[1] for r in ROWS)]


def test_a_workbook_keeps_its_types_and_text_stays_text(predict):
    cells = ["=1+1 parcel", datetime(2024, 2, 29), 3, 0.25, True, "007", "<r>x</r>", "http://a.b"]
    book = openpyxl.Workbook()
    book.active.append(["text", *"bcdefgh"])
    book.active.append(cells)
    book.active["A2"].data_type, book.active["D2"].number_format = "s", "0%"
    book.save("in.xlsx")
    predict("in.xlsx", "OUT.XLSX", keep_columns=True)
    with Path("OUT.XLSX").open("rb") as file:
        _, row = openpyxl.load_workbook(file).active.rows
    assert [cell.value for cell in row[:8]] == cells
    assert (row[0].data_type, row[3].number_format, row[-1].data_type) == ("s", "0%", "n")


def test_fasttexts_labels_come_back_as_a_list(predict):
    Path("in.txt").write_text("__label__a __label__b The parcel\n__label__a Hi\n")
    predict("in.txt", "out.jsonl", keep_columns=True)
    assert read_back("out.jsonl").iloc[0, :2].tolist() == ["The parcel", ["a", "b"]]


def test_parquet_columns_keep_their_types(predict):
    table = pa.table({"text": TEXTS[:2], "n": pa.array([1, None], pa.int8()), "k": [[1], []]})
    pq.write_table(table, "in.parquet")
    predict("in.parquet", "out.parquet", keep_columns=True)
    assert (
        pq.read_table("out.parquet").select(table.column_names).equals(pq.read_table("in.parquet"))
    )


def test_a_csv_has_every_score_of_many_labels():
    texts = [f"word{n} word{n + 1}" for n in range(60)] * 4
    textclf.TextClassifier("linear").fit(texts, [text.split() for text in texts]).save("run")
    source = write_csv([["text"], *([text] for text in texts[:3])])
    predict_job(make_config({"run": "run", "input": source, "output": "out.csv"}))
    classifier = textclf.load("run")
    for row, scores in zip(read_csv("out.csv"), classifier.predict_proba(texts[:3]), strict=True):
        assert [float(row[f"score:{name}"]) for name in classifier.labels] == pytest.approx(scores)


@pytest.mark.parametrize("name", ["out.xls", "out.ODS", "out.csv.gz", "out.html"])
def test_another_formats_ending_is_refused(name, predict):
    with pytest.raises(textclf.TextclfError, match=r"End it in one of \.csv"):
        predict(write_csv([HEADER, *ROWS]), name)
    assert not Path(name).exists()


def test_control_characters_never_reach_the_terminal_raw(predict, capfd):
    row = {"id": "\x1b[2J\x9b2J\x7f", "text": "parcel \x85\u202e", "\x9d": "\x07"}
    predict(write_jsonl(Path("in.jsonl"), [row]), "-", keep_columns=True, explain=True)
    out, err = capfd.readouterr()
    assert (out + err).replace("\n", "").isprintable()
    assert json.loads(out).items() >= row.items()


def test_a_file_ends_with_a_summary_and_only_drift_is_warned_of(predict, trained, capsys):
    demo(make_config({"output": "alike.xlsx", "demo.documents": 300, "demo.words": 12}))
    predict("alike.xlsx", "out.csv")
    summary = capsys.readouterr().err
    empty = sum(not row["labels"] for row in read_csv("out.csv"))
    assert "Labelled 300 documents into out.csv" in summary
    assert f"Without a label:   {empty} (" in summary
    assert "Drift" not in summary
    for count, is_warned in [(5, False), (100, True)]:
        predict(write_csv([["text"], *([text] for text in foreign_texts(count))]), "out.csv")
        assert ("the share of unknown words is" in capsys.readouterr().err) == is_warned
