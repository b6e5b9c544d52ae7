"""Rows of cells, from CSV or a sheet, under their header. Titles and totals are passed over."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from textclf.config import DataConfig, listed
from textclf.corpus import names
from textclf.corpus.formats.row import Row, Table, peek, row_size
from textclf.corpus.limits import Unreadable
from textclf.corpus.shapes import Column, flag, is_date, is_number, word_count

_MOST_TITLE_ROWS = 30
_TOTAL = re.compile(r"(grand )?totals?:?|sum|summe|gesamt|合计|总计|итого", re.IGNORECASE)


def with_header(kind: str, rows: Iterator[Row], config: DataConfig, ragged: bool = False) -> Table:
    """ragged: rows may end early, as a sheet's do"""
    sample, rows = peek(rows, row_size)
    first, header = find_header(sample, config)
    body = [row for row in sample if not row.fault and any(row.cells) and row.line > first]
    headings = _subheadings(body) if header else set()
    if header and not ragged and _has_row_names(header, body):
        header, headings = ["", *header], {first}
    if header is None:
        widths = [len(row.cells) for row in sample if not row.fault and row.line >= first] or [1]
        width = max(widths) if ragged else Counter(widths).most_common(1)[0][0]
        header = [""] * width
    elif ragged:
        header = header + [""] * (max(len(row.cells) for row in sample) - len(header))
    table = Table(kind, iter(()), named=any(header))
    table.facts["data.header"] = f"line {first}" if table.named else "none"
    table.rows = _named(rows, first, header, headings, table.passed, ragged)
    return table


def _subheadings(body: list[Row]) -> set[int]:
    """Return the lines of the further header rows that Qualtrics and SurveyMonkey write."""
    for count, row in enumerate(body[:2], 1):
        if row.cells[0].startswith('{"ImportId"') or "Open-Ended Response" in row.cells:
            return {row.line for row in body[:count]}
    return set()


def _has_row_names(header: list[str], body: list[Row]) -> bool:
    """R's `write.table` numbers the rows, and gives that column no cell in the header."""
    numbers = {row.cells[0] for row in body if row.cells[0].isdecimal()}
    return (
        len(numbers) == len(body) > 1
        and all(len(row.cells) == len(header) + 1 for row in body)
        and any(row.cells[-1] for row in body)
        and names.rank(header[0], names.ID) is None
    )


def find_header(sample: list[Row], config: DataConfig) -> tuple[int, list[str] | None]:
    """Return the table's first line, and its cells if it is a header."""
    rows = [row for row in sample if not row.fault and any(row.cells)]
    if config.header is not None:
        chosen = [row.cells for row in rows if row.line == config.header]
        if config.header and not chosen:
            raise Unreadable("no row starts on this line. Check data.header.", config.header)
        return config.header, chosen[0] if chosen else None
    if not rows:
        return 0, None
    start = known_header(rows, config)
    if start is not None:
        return rows[start].line, rows[start].cells
    start = _past_titles(rows)
    return rows[start].line, rows[start].cells if _stands_out(rows[start:]) else None


def known_header(rows: list[Row], config: DataConfig) -> int | None:
    """Return the index of the top row that has the most names that columns often have."""
    typed = listed(config.text_column) + listed(config.label_column)
    given = {names.words(name) for name in typed if not name.isdigit()}
    best, most, full = None, 0, 0
    usual = Counter(_filled(row) for row in rows).most_common(1)[0][0] if rows else 0
    for index, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        below = rows[index + 1 :]
        known = sum(
            (names.is_known(cell) or names.words(cell[:200]) in given)
            and not (cell[-1] in ".!?" and " " in cell)
            and not any(r.cells[n : n + 1] == [cell] and r.cells != row.cells for r in below)
            for n, cell in enumerate(row.cells)
            if cell
        )
        is_data = known < 2 and any(word_count(c) > 4 or is_number(c) for c in row.cells)
        if known > most and _filled(row) >= min(usual, 2) and not is_data:
            best, most = index, known
        full += _filled(row) >= max(usual, 2) and not row.cells[0].endswith(":")
        if full > (best is None) or (full and is_data):  # never pass over documents
            break
    return best


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def _past_titles(rows: list[Row]) -> int:
    """A lone cell is a title only if it is set apart, since a document may have no label."""
    usual = Counter(map(_filled, rows)).most_common(1)[0][0]
    start = 0
    for index, (row, below) in enumerate(itertools.pairwise(rows[:_MOST_TITLE_ROWS])):
        if _filled(row) > 1 or usual < 2:
            break
        spaced = below.line > row.line + 1 + "".join(row.cells).count("\n")
        if spaced or len(row.cells) == 1 or row.cells[0].startswith("#"):
            start = index + 1
    return start


def _stands_out(rows: list[Row]) -> bool:
    """Tell a header of unfamiliar names from a first document."""
    top, header, data, prose = rows[0].cells, False, False, False
    for number, cell in enumerate(top):
        column = Column([row.cells[number] for row in rows[1:] if number < len(row.cells)])
        if not cell:
            continue
        if column.is_figures or column.is_flags:
            fits = is_number(cell) or is_date(cell) or flag(cell) is not None
            header, data = header or not fits, data or fits
        else:
            pieces = {piece for text in column.texts for piece in re.split(r"[\s,;|]+", text[:200])}
            data |= cell in column.texts or (column.recurs and cell.split()[0] in pieces)
            data |= column.is_prose and word_count(cell) > max(3, column.words / 3)
            prose |= column.is_prose and word_count(cell) <= column.words / 3
    if header and data and not prose:
        return False
    if header or data or len(rows) < 2:
        return header
    if prose and not re.search(r"[.!?。]\s*$", "\n".join(top), re.MULTILINE):
        return True
    if len(top) == 1 or any(word_count(cell) > 3 for cell in top):
        return False
    raise Unreadable(
        f"{top[:6]} could be column names or a document. "
        f"Type data.header={rows[0].line} for names, or data.header=0 for a document.",
        rows[0].line,
    )


def _named(
    rows: Iterable[Row],
    first: int,
    header: list[str],
    headings: set[int],
    passed: Counter[str],
    ragged: bool,
) -> Iterator[Row]:
    seen: Counter[str] = Counter()
    columns = []
    for number, name in enumerate(header, 1):
        seen[name] += 1
        columns.append(f"{name} {seen[name]}" if name and seen[name] > 1 else name or str(number))
    width = len(columns)
    least = max((n for n, name in enumerate(header, 1) if name), default=width)
    total = None  # a row that is the table's totals if it turns out to be the last
    for row in rows:
        cells = row.cells
        if not row.fault and not any(cells) and not (width == len(cells) == 1):
            passed["blank"] += 1
        elif row.line < first:
            passed["above the table"] += 1
        elif row.line in headings or (any(header) and cells == header):
            passed["header"] += 1
        else:
            if total:
                yield total
                total = None
            if row.fault:
                yield row
            elif any(cells[width:]) or (len(cells) < least and not ragged):
                fault = (
                    f"this row has {len(cells)} cells instead of {width}. Put quotes around cells "
                    "that hold the delimiter or a line break, or check data.delimiter."
                )
                yield Row(row.line, cells, fault)
            else:
                named = row._replace(cells=dict(zip(columns, cells + [""] * width, strict=False)))
                if _TOTAL.fullmatch(cells[0]) and all(map(is_number, filter(None, cells[1:]))):
                    total = named if width > 1 else None
                if not total:
                    yield named
    passed["totals"] += bool(total)
