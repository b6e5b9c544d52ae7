import csv
import io

from hypothesis import given
from hypothesis import strategies as st

from textclf.system.sheets import Sheet, unguarded


@given(st.lists(st.text("=+-@'\" \t\r\n;,1aé", max_size=5), min_size=2, max_size=4))
def test_no_cell_is_a_formula_and_each_reads_back(row):
    file = io.BytesIO()
    Sheet(file, is_ascii=False).add(row)
    assert file.getvalue().startswith(b"\xef\xbb\xbf")
    [cells] = csv.reader(io.StringIO(file.getvalue().decode("utf-8-sig"), newline=""))
    assert list(map(unguarded, cells)) == row
    for cell in cells:
        assert not cell.lstrip().startswith(tuple("=+-@")) or cell[1:].isdigit()
