"""A workbook from `suggest` has all that a person needs, and forgives no slip in silence."""

import os
import subprocess
from pathlib import Path

import openpyxl
import pytest

from tests.helpers import command
from tests.labelling.helpers import KEYS, LABELS, TRUTH, write_corpus
from textclf.text.slips import find_slip


def test_it_has_the_labels_and_the_users_columns_and_a_slip_stops_the_pasted_command():
    write_corpus(100)
    command("train", *KEYS, "data.blank_labels=unlabelled", "run=run")
    shell = {"PATH": os.defpath}  # where `python` is not textclf's
    pasted = command("suggest", "run=run", "output=my next.xlsx", env=shell).stderr.splitlines()[-1]
    book = openpyxl.load_workbook("my next.xlsx")
    header, *rows = book.worksheets[0].iter_rows()
    assert [cell.value for cell in header[5:]] == ["channel", "own_checked"]
    assert [row[0] for row in book["labels"].values] == ["label", *LABELS]
    assert book["labels"]["B2"].value.startswith("about ")
    for row in rows:
        row[2].value, row[3].value = "|".join(TRUTH[row[1].value]), "x"

    def train_with_first(labels):
        rows[0][2].value = labels
        book.save("my next.xlsx")
        strict = ["/bin/bash", "-O", "failglob", "-c", f"{pasted} run=again"]
        return subprocess.run(strict, env=os.environ | shell, capture_output=True, text=True)

    refused = train_with_first("login|biling")
    assert refused.returncode and "Did you mean 'billing'?" in refused.stderr
    assert rows[0][0].value in refused.stderr
    done = train_with_first("login|a truly new label")
    assert not done.returncode, done.stderr
    assert "a truly new label" in Path("again/model/model.json").read_text()


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        *((slip, "billing") for slip in ("biling", "billling", "bulling", "bililng", "Billin")),
        *((other, None) for other in ("billed", "tier2", "tier", "bus", "ibllign")),
    ],
)
def test_one_letter_more_less_other_or_swapped_is_a_slip(name, meant):
    assert find_slip(name, ["bug", "tier1", "billing"]) == meant
