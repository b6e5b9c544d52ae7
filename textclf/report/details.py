"""What the page shows when a label is opened, as values that its script reads from JSON."""

from typing import NamedTuple, TypedDict

from textclf.corpus.documents import Document
from textclf.report.charts import Points, curve_points
from textclf.report.contents import LabelRow, Report

_TEXT_CHARACTERS, _ALL_CHARACTERS = 1500, 2_500_000  # of one text, and of all together
_FEWEST_CHARACTERS, _CELL_CHARACTERS = 300, 200
_ID_CHARACTERS = 80
_MOST_CONFUSIONS = 5  # of each kind


class Mistake(TypedDict):
    """One document, for one label."""

    row: int  # its key in `Details.documents`
    score: float


class OfOneKind(TypedDict):
    """A label's false negatives, or its false positives."""

    count: int
    surest: list[Mistake]
    instead: list[tuple[int, int]]  # another label, and how often it changed places with this one


class LabelDetails(TypedDict):
    """One label."""

    summary: str
    curve: Points
    dot: tuple[float, float] | None
    missed: OfOneKind
    wrong: OfOneKind


class Quote(TypedDict):
    """A document with a mistake."""

    id: str
    text: str
    place: str  # its file and row, unless the id says that
    cells: dict[str, str]
    labelled: list[int]
    predicted: list[int]


class Details(NamedTuple):
    """Each listed label by its number, and each document once."""

    names: list[str]  # of all labels
    labels: dict[int, LabelDetails]
    documents: dict[int, Quote]
    unlisted: list[list[str]]  # the table's cells for every other label, to be found by name


def details(report: Report) -> Details:
    """Gather each label's curve, mistakes and confusions."""
    found, documents = report.mistakes, {}
    labels = {number: _label(report, number) for number in report.listed}
    cases = [case for case in (*found.missed, *found.wrong) if case.label in labels]
    room = _ALL_CHARACTERS // max(len({case.row for case in cases}), 1)
    characters = min(max(room, _FEWEST_CHARACTERS), _TEXT_CHARACTERS)
    numbers = {name: number for number, name in enumerate(report.labels)}
    for _, document, case in report.examples(report.shown, cases):
        mistakes = labels[case.label]["missed" if case.is_given else "wrong"]
        mistakes["surest"].append(Mistake(row=case.row, score=round(case.score, 3)))
        is_cut = len(document.text) > characters
        documents[case.row] = Quote(
            id=short_id(document.id),
            text=document.text[:characters] + ("… (cut)" if is_cut else ""),
            place=place_of(document),
            cells=short_cells(document),
            labelled=[numbers[name] for name in document.labels],
            predicted=case.chosen,
        )
    for missed, chosen, count in found.confusions:
        if missed not in labels or chosen not in labels:
            continue
        for mistakes, other in (
            (labels[missed]["missed"], chosen),
            (labels[chosen]["wrong"], missed),
        ):
            if len(mistakes["instead"]) < _MOST_CONFUSIONS:
                mistakes["instead"].append((other, count))
    others = (report.label_rows[number] for number in report.costliest if number not in labels)
    return Details(report.labels, labels, documents, list(map(_cells, others)))


def short_id(id_: str) -> str:
    """Cut a long id in the middle, since a generated one ends in its row's number."""
    half = _ID_CHARACTERS // 2
    return id_ if len(id_) <= _ID_CHARACTERS else f"{id_[:half]}…{id_[1 - half :]}"


def place_of(document: Document) -> str:
    """Name a document's file and row, unless its id does."""
    is_told = document.place in ("", document.id)
    return "" if is_told else f"{short_id(document.file)}, row {document.row:,}"


def short_cells(document: Document) -> dict[str, str]:
    """Return a document's filled cells, as far as a page has room for them."""
    return {name: cell[:_CELL_CHARACTERS] for name, cell in document.cells.items() if cell}


def _cells(row: LabelRow) -> list[str]:
    shares = (f"{share:.3f}" for share in (row.precision, row.recall, row.f1))
    return [row.label, f"{row.support:,}", f"{row.mistakes:,}", *shares]


def _label(report: Report, number: int) -> LabelDetails:
    row = report.label_rows[number]
    curve, dot = curve_points(report.mistakes.ranking.curve(number), row.hits, row.predicted)
    summary = (
        f"{row.support:,} of the documents have this label, and the model predicted it for "
        f"{row.predicted:,}. Its precision is {row.precision:.3f}, its recall {row.recall:.3f} "
        f"and its F1 {row.f1:.3f}."
    )
    if row.threshold is not None:
        summary += f" It is predicted from a score of {row.threshold:.3f}."
    return LabelDetails(
        summary=summary,
        curve=curve,
        dot=dot,
        missed=OfOneKind(count=row.missed, surest=[], instead=[]),
        wrong=OfOneKind(count=row.wrong, surest=[], instead=[]),
    )
