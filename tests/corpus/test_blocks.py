"""Regular rows are read a block at a time, and must come to what they would one by one."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.corpus.reading import read
from tests.helpers import demo_rows, write_jsonl
from textclf.corpus.blocks import Irregular, Picker
from textclf.corpus.documents import Document, Documents
from textclf.corpus.spool import Spool
from textclf.errors import DataError

ROWS = 30_000
ODD_TEXTS = ['  "quoted", and spaced\u00a0', "two\nlines", "Ünï 字 😀", "", "\\n\t\\"]


def rows():
    found = demo_rows(ROWS, words=25)
    for number, row in enumerate(found):
        row["channel"] = ["mail", " Chat", ""][number % 3]
        if number % 997 == 0:
            row["text"] = ODD_TEXTS[number % len(ODD_TEXTS)]
        if number % 1499 == 0:
            row["labels"] = [[], [" billing ", "billing"]][number % 2]
    return found


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(row | {"labels": "|".join(row["labels"])} for row in rows)


WRITERS = {
    "a.jsonl": write_jsonl,
    "a.csv": write_csv,
    "a.parquet": lambda path, rows: pq.write_table(pa.Table.from_pylist(rows), path),
}


@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize("name", WRITERS)
def test_blocks_give_the_documents_that_rows_do(name, has_ids, monkeypatch):
    written = [{k: v for k, v in row.items() if has_ids or k != "id"} for row in rows()]
    WRITERS[name](Path(name), written)
    pick, picked = Picker.__call__, []

    def count(picker, block, last):
        picked.append(pick(picker, block, last))
        return picked[-1]

    def refuse(*_):
        raise Irregular

    results = []
    for picker in (count, refuse):
        monkeypatch.setattr(Picker, "__call__", picker)
        documents, reader = read(name, feature_columns="channel")
        results.append((documents, reader.counts, reader.notes))
    assert sum(len(block.ids) for block in picked) > ROWS / 2
    assert results[0] == results[1] and len(results[0][0]) > 0.99 * ROWS


def test_a_fault_deep_in_a_block_is_reported_with_its_line():
    lines = [json.dumps(row) for row in rows()]
    lines[24_999] = lines[24_999][:-9]
    Path("a.jsonl").write_text("\n".join(lines))
    with pytest.raises(DataError, match=re.escape("a.jsonl:25000")):
        read("a.jsonl")


def test_a_spool_gives_back_any_of_its_rows(tmp_path):
    documents = [
        Document(f"é{n}", "text " * n, ("a", "b")[: n % 3], {"kind": str(n % 2)}, own_row={"n": n})
        for n in range(10)
    ]
    spool = Spool.write([Documents.of(documents[:4]), Documents.of(documents[4:])], tmp_path)
    some = spool[np.array([1, 3, 4, 9])][np.array([True, False, True, True])]
    assert [row for batch in spool.batches() for row in batch] == documents
    assert [row for batch in some.batches() for row in batch] == [documents[n] for n in (1, 4, 9)]
