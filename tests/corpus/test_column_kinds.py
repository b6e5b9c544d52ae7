"""A feature column's cells are read rightly or refused."""

from collections import Counter
from datetime import date

import pytest

from textclf.corpus.cells import as_feature
from textclf.corpus.column_kinds import Column

ISO, COMMAS = ["2023-08-30", "2023-11-07"], ["251,50", "415", "1.162,50"]
DAY = date(2024, 1, 7).toordinal()


@pytest.mark.parametrize(
    ("training", "cell", "value"),
    [
        (COMMAS, "4.500", 4500),
        (COMMAS, "4,50", 4.5),
        (COMMAS, "4.5", 4.5),
        (COMMAS, as_feature(4.125), 4.125),
        (COMMAS, "1,234.5", 1234.5),
        (["1.5", "1,200"], "4.500", 4.5),
        (["1.5", "1,200"], "4,500", 4500),
        (["3,5", "4", "3", "4,5", "5"], "3,5", 3.5),
        (ISO, "07.01.2024", DAY),
        (ISO, "07/Jan/24 02:05 PM", DAY),
        (ISO, "Jan 7, 2024", DAY),
        (ISO, "2024-01-07T14:05:00Z", DAY),
        (ISO, "1704636300000", DAY),
        (ISO, "1704636300", DAY),
        (ISO, "45298", DAY),
        (ISO, "20240107", DAY),
        (ISO, "25/01/2024", DAY + 18),
        (["30/08/2023", "07/11/2023"], "07/01/2024", DAY),
        (["08/30/2023", "11/07/2023"], "01/07/2024", DAY),
        (["08/30/2023", "11/07/2023"], "07.01.2024", DAY),
        (["30/Aug/23 02:05 PM", "Sep 25, 2009"], "2024-01-07", DAY),
    ],
)
def test_a_cell_is_read_by_its_own_form_and_else_as_in_training(training, cell, value):
    assert Column.of("a", Counter(training)).value(cell) == value


@pytest.mark.parametrize(
    ("training", "cell"),
    [
        (ISO, "07/01/2024"),
        (ISO, "last week"),
        (["30/08/2023", "07/11/2023"], "01/25/2024"),
        (COMMAS, "2024-01-07"),
        (COMMAS, "1,2,3"),
        (COMMAS, "twelve"),
    ],
)
def test_a_cell_that_cannot_be_read_does_not_fit(training, cell):
    column = Column.of("a", Counter(training))
    assert not column.fits(cell) and column.fits("") and column.fits("NA")


@pytest.mark.parametrize("cells", [["3,8", "2,9", "8,12", *"2389", "12"], ["3,8", "1,2,3", "5"]])
def test_lists_of_codes_are_no_decimals(cells):
    assert list(Column.of("a", Counter(cells)).terms("2,9")) == ["=2", "=9"]


def test_no_bound_gives_a_long_number_away():
    column = Column.of("card", Counter([str(4111_1111_1111_1111 + 7919 * n) for n in range(50)]))
    assert set(column.bounds) == {4.11111e15}
