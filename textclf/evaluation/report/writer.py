"""Write a report's files."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from textclf.config import flatten
from textclf.evaluation.report import LABEL_ERRORS, LABELS, PAGE
from textclf.evaluation.report.charts import curve_points, line_chart
from textclf.evaluation.report.contents import LabelRow, Report
from textclf.model.model import MAIN
from textclf.scoring.metrics import HEADLINE
from textclf.shards.summary import summary_rows
from textclf.system.pages import render
from textclf.system.sheets import Sheet, label_cell
from textclf.system.storage import replacing

_CELL_CHARACTERS = 32_000  # Excel holds no more.
_ERROR_FIELDS = (
    *("rank", "id", "part", "problem", "label", "score", "suspicion"),
    *("given_labels", "predicted_labels", "text"),
)
_MARKS = {
    PAGE: '<meta name="generator" content="textclf">',
    LABELS: ",".join(LabelRow._fields) + "\r\n",
    LABEL_ERRORS: ",".join(_ERROR_FIELDS) + "\r\n",
}


def in_the_way(folder: Path) -> Path | None:
    """Return a file of the user's that a report would replace."""
    for name, mark in _MARKS.items():
        with suppress(FileNotFoundError), (folder / name).open("rb") as file:
            if mark.encode() not in file.read(200):
                return folder / name
    return None


def write_report(folder: Path, report: Report) -> None:
    by_support = sorted(range(len(report.labels)), key=lambda n: -report.label_rows[n].support)
    _write_table(folder / LABELS, LabelRow._fields, [report.label_rows[n] for n in by_support])
    _write_table(
        folder / LABEL_ERRORS,
        _ERROR_FIELDS,
        [
            [
                *(rank, document.id, part, "extra" if case.is_given else "missing"),
                *(report.labels[case.label], case.score, case.weight, label_cell(document.labels)),
                label_cell([report.labels[label] for label in case.chosen]),
                document.text[:_CELL_CHARACTERS] + "…" * (len(document.text) > _CELL_CHARACTERS),
            ]
            for rank, (part, document, case) in enumerate(report.suspects, 1)
        ],
    )
    summary = report.settings.get("shards", {}).get("summary")
    used = {key: report.settings.get("config", {}).get(key, {}) for key in ("model", "train")}
    page = render(
        "evaluation/report/report.html",
        report=report,
        MAIN=MAIN,
        HEADLINE=HEADLINE,
        labels=[
            (report.label_rows[n], curve_points(report.review.ranking.curve(n))) for n in by_support
        ],
        charts=_charts(report),
        summary=summary_rows(summary) if summary else [],
        settings=flatten(used) | report.settings.get("shards", {}).get("settings", {}),
    )
    with replacing(folder / PAGE) as partial:
        partial.write_text(page, "utf-8", "replace")


def _write_table(path: Path, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        sheet = Sheet(file, all(str(cell).isascii() for row in rows for cell in row))
        for row in (header, *rows):
            sheet.add(round(cell, 6) if isinstance(cell, float) else cell for cell in row)


def _charts(report: Report) -> dict[str, Any]:
    bins = [(entry.score, entry.true) for entry in report.review.calibration]
    charts = {
        "calibration": line_chart({"observed": bins, "ideal": [(0, 0), (1, 1)]}, is_unit=True),
        "curve": line_chart({"": [(0, 0)]}, is_unit=True)._replace(series={}),
    }
    epochs = [flatten(epoch) for epoch in report.history.get("epochs", [])]
    for name, keys in {
        "loss": {"training": "loss", "validation": "valid.loss"},
        "scores": {"micro F1": "valid.micro_f1", "macro F1": "valid.macro_f1"},
        "seconds": {"training": "train_seconds", "validation": "valid_seconds"},
    }.items():
        if epochs:
            series = {title: [(e["epoch"], e[key]) for e in epochs] for title, key in keys.items()}
            charts[name] = line_chart(series)
    return charts
