"""A document has the same id however its file is read."""

import io
import json
import os
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from tests.corpus.reading import TEXTS, labelled_in, read, saved
from textclf.config import DataConfig
from textclf.corpus.files import display_names
from textclf.corpus.layout import Layout
from textclf.corpus.reader import Reader
from textclf.corpus.standard_input import StandardInput

ROWS = [{"text": text, "tags": "a|b"} for text in (TEXTS[0], "", "Two\nlines here.", TEXTS[3])]
FRAME = pd.DataFrame(ROWS)
WITH_IDS = FRAME.assign(id=list("5678"), ref=list("wxyz"))


def workbook(name):
    book = openpyxl.Workbook()
    for number, row in enumerate([["text", "tags"], *FRAME.values.tolist()], 3):
        for column, cell in enumerate(row, 2):
            book.active.cell(number, column, cell)
    book.save(name)


def writes(content):
    return lambda name: saved(content, name)


def ids(files, labelled=True, related=None, names=None, **keys):
    reader = Reader(list(map(Path, files)), DataConfig(**keys), labelled, related, names=names)
    return [document.id for document in labelled_in(reader)]


def piped_ids(monkeypatch, content, related=None, **keys):
    monkeypatch.setattr(
        "sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(content.encode())))
    )
    return [document.id for document in StandardInput(DataConfig(**keys), related).documents()]


def trained_layout(**keys):
    """Return a training file's layout as a run gives it back."""
    layout = read(saved(WITH_IDS.to_csv(index=False), "train.csv"), **keys)[1].layout
    return Layout.from_stored(json.loads(json.dumps(layout.to_stored())))


@pytest.mark.parametrize(
    ("name", "write", "rows"),
    [
        ("a.csv", writes(FRAME.to_csv(index=False)), [2, 3, 4, 5]),
        ("a.csv", writes("Tickets for May,\n\n" + FRAME.to_csv(index=False)), [4, 5, 6, 7]),
        (
            "a.tsv",
            writes(FRAME.to_csv(index=False, sep="\t").replace("b\n", "b\n\n")),
            [2, 4, 6, 8],
        ),
        ("a.csv.gz", lambda name: FRAME.to_csv(name, index=False), [2, 3, 4, 5]),
        ("a.xlsx", workbook, [4, 5, 6, 7]),
        ("a.jsonl", writes("\n\n".join(map(json.dumps, ROWS))), [1, 3, 5, 7]),
        ("a.json", writes(json.dumps(ROWS)), [1, 2, 3, 4]),
        ("a.json", writes(json.dumps({"items": ROWS}, indent=2)), [1, 2, 3, 4]),
        ("a.json", writes("\n".join(json.dumps(row, indent=2) for row in ROWS)), [1, 2, 3, 4]),
        ("a.json", writes(FRAME.to_json(orient="columns")), [1, 2, 3, 4]),
        ("a.json", writes(FRAME.to_json(orient="split")), [1, 2, 3, 4]),
        ("a.parquet", FRAME.to_parquet, [1, 2, 3, 4]),
        (
            "a.txt",
            writes("__label__a One\n__label__a\n\n__label__b Two\n__label__a 3"),
            [1, 2, 4, 5],
        ),
    ],
)
def test_a_generated_id_names_the_file_and_the_row(name, write, rows):
    write(name)
    expected = [f"{name}:{row}" for row in rows]
    assert ids([name], labelled=False) == expected
    del expected[1]  # has no text
    assert ids([name]) == expected
    assert ids([saved(FRAME.to_csv(index=False), "other.csv"), name])[3:] == expected


def test_plain_text_is_numbered_by_line():
    path = saved("It broke\n\nIt is late\n", "a.txt")
    assert ids([path], labelled=False) == ["a.txt:1", "a.txt:2", "a.txt:3"]


def test_a_blank_id_cell_gets_a_generated_id():
    path = saved("id,text,tags\n7,It broke,a|b\n8,,a\n,It is late,b\n")
    assert ids([path]) == ["7", "a.csv:4"]
    assert ids([path], labelled=False) == ["7", "8", "a.csv:4"]


def test_a_merged_document_takes_its_first_row():
    rows = [{"text": text, "label": label} for label in "ab" for text in ["", *TEXTS]]
    pd.DataFrame(rows).to_csv("a.csv", index=False)
    assert ids(["a.csv"]) == [f"a.csv:{row}" for row in range(3, 9)]


def test_files_of_one_name_are_told_apart_by_as_few_folders_as_will_do():
    names = {
        "x/2023/a.csv": "x/2023/a.csv",
        "y/2023/a.csv": "y/2023/a.csv",
        "y/2024/a.csv": "2024/a.csv",
        "a.csv": f"{Path.cwd().name}/a.csv",
        "y/2024/b.csv": "b.csv",
    }
    assert display_names(list(map(Path, names))) == {Path(k): v for k, v in names.items()}


def test_one_file_listed_twice_is_no_clash():
    paths = [Path("a.csv"), Path("a.csv"), Path("a.csv").absolute(), Path("x/../a.csv")]
    assert display_names(paths) == dict.fromkeys(paths, "a.csv")


def test_names_are_text_even_where_paths_are_not():
    paths = [Path(os.fsdecode(name)) for name in (b"caf\xe9.csv", b"caf\xe8.csv")]
    assert list(display_names(paths).values()) == ["caf\\xe9.csv", "caf\\xe8.csv"]


def test_a_reader_tells_its_files_apart_or_takes_the_names_given():
    for folder in "xy":
        Path(folder).mkdir()
        saved("text,tags\nIt broke,a|b\n", f"{folder}/a.csv")
    assert ids(["x/a.csv", "y/a.csv"]) == ["x/a.csv:2", "y/a.csv:2"]
    assert ids(["y/a.csv"], names={Path("y/a.csv"): "y/a.csv"}) == ["y/a.csv:2"]


@pytest.mark.parametrize(
    ("trained", "typed", "expected"),
    [
        (None, None, "5678"),
        ("ref", None, "wxyz"),
        ("ref", "id", "5678"),
        ("none", "ref", "wxyz"),
        ("none", None, None),
        ("ref", "none", None),
    ],
)
def test_the_id_column_of_training_is_followed_unless_one_is_typed(
    trained, typed, expected, monkeypatch
):
    related = trained_layout(id_column=trained)
    later = WITH_IDS.drop(columns="tags")
    expected = list(expected or "")
    lines = later.to_json(orient="records", lines=True)
    later.to_parquet("a.parquet")
    for path in (saved(lines, "a.jsonl"), "a.parquet"):
        generated = [f"{path}:{row}" for row in range(1, 5)]
        assert ids([path], False, related, id_column=typed) == (expected or generated)
    assert piped_ids(monkeypatch, lines, related, id_column=typed) == (expected or list("1234"))


def test_a_file_without_the_trained_id_column_has_its_own_detected(monkeypatch):
    related = trained_layout(id_column="ref")
    lines = '{"uid": "u", "text": "It broke"}\n{"uid": "v", "text": "It is late"}\n'
    assert ids([saved(lines, "a.jsonl")], False, related) == ["u", "v"]
    assert piped_ids(monkeypatch, lines, related) == ["u", "v"]


def test_standard_input_is_numbered_by_line(monkeypatch):
    assert piped_ids(monkeypatch, "It broke\n\nIt is late\n") == ["1", "2", "3"]
    assert piped_ids(monkeypatch, '{"text": "One"}\n\n{"text": "Two"}\n') == ["1", "3"]


def test_a_layout_stored_without_ignores_ids_is_restored():
    stored = trained_layout().to_stored()
    del stored["ignores_ids"]
    assert Layout.from_stored(stored) == trained_layout()
