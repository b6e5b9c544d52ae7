import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from textclf.system.sheets import Sheet, guard_cell, label_cell, unguard_cell


@given(st.lists(st.text("=+-@'\" \t\r\n;,1aé", max_size=5), min_size=2, max_size=4))
def test_no_cell_is_a_formula_and_each_reads_back(row):
    file = io.BytesIO()
    Sheet(file, is_ascii=False).add(row)
    assert file.getvalue().startswith(b"\xef\xbb\xbf")
    [cells] = csv.reader(io.StringIO(file.getvalue().decode("utf-8-sig"), newline=""))
    assert list(map(unguard_cell, cells)) == row
    for cell in cells:
        assert not cell.lstrip().startswith(tuple("=+-@")) or not cell[1:].strip("1,")


@pytest.mark.parametrize("text", ["=1", "+1", "-a", "@a", "＝1", " =1", "\ta", "\ra", "'=1"])
def test_every_start_of_a_formula_is_guarded(text):
    assert guard_cell(text) == f"'{text}"


@pytest.mark.parametrize("text", ["-1", "-1.5", "-1,5", "-1e-5", "-3%", "-", "a=1", "'a", ""])
def test_numbers_and_plain_text_stay_as_they_are(text):
    assert guard_cell(text) == text


def test_text_is_quoted_where_a_semicolon_could_start_a_cell():
    file = io.BytesIO()
    sheet = Sheet(file, is_ascii=True)
    sheet.add(["a", 1])
    sheet.add(["a;=1", 1])
    assert file.getvalue() == b'a,1\r\n"a;=1",1\r\n'


@pytest.mark.parametrize(
    ("labels", "cell"), [(["a", "b"], "a|b"), (["a|é"], '["a|é"]'), (["[a]"], '["[a]"]')]
)
def test_labels_are_joined_unless_that_could_be_misread(labels, cell):
    assert label_cell(labels) == cell
