"""Write a report's files."""

import math
import re
from pathlib import Path
from typing import Any

from textclf.config import flatten
from textclf.evaluation.evaluating import OURS
from textclf.members import member_class, trainers
from textclf.report import LABEL_ERRORS, LABELS, MISTAKES, PAGE
from textclf.report.charts import (
    Chart,
    axis_from_zero,
    axis_up_to_one,
    counting_axis,
    line_chart,
    logarithmic_axis,
)
from textclf.report.contents import LabelRow, Report
from textclf.report.details import details, place_of, short_cells, short_id
from textclf.report.tables import ERROR_FIELDS, MISTAKE_FIELDS, write_tables
from textclf.runs.advice import checking_labels
from textclf.runs.metrics import verdict
from textclf.scoring.comparison import Standings
from textclf.scoring.metrics import SHARES_SHOWN, cost_rows, headline
from textclf.scoring.ranking import ENOUGH_EXAMPLES
from textclf.system.installation import python
from textclf.system.outputs import Output
from textclf.system.pages import render
from textclf.system.storage import replacing

_MOST_ROWS = 1000  # of labels that show at once, since a browser lays a table out slowly
_EPOCH_CHARTS = {  # for each chart, the key of each curve in an epoch's result
    "loss": {"training": "loss", "validation": "valid.loss"},
    "scores": {"micro F1": "valid.micro_f1", "macro F1": "valid.macro_f1"},
    "seconds": {"training": "train_seconds", "validation": "valid_seconds"},
}
_STARTS = {  # what stands at the start of each of our files
    PAGE: '<meta name="generator" content="textclf">',
    LABELS: ",".join(LabelRow._fields) + "\r\n",
    LABEL_ERRORS: ",".join(ERROR_FIELDS),
    MISTAKES: ",".join(MISTAKE_FIELDS),
}


def report_files(folder: Path) -> list[Output]:
    """Return the files that `write_report` writes."""
    return [
        Output(
            folder / name,
            "part of a report",
            re.compile(b"(?s).{0,99}" + re.escape(start.encode())),
        )
        for name, start in _STARTS.items()
    ]


def write_report(folder: Path, report: Report) -> None:
    """Write the page and the tables."""
    write_tables(folder, report)
    standings = report.parts[report.shown].standings
    page = render(
        "report/report.html",
        report=report,
        HEADLINE=headline(standings.main),
        titles={name: _title(name) for name in standings.rivals},
        rival=_chief_rival(standings),
        ENOUGH_EXAMPLES=ENOUGH_EXAMPLES,
        short_id=short_id,
        place_of=place_of,
        short_cells=short_cells,
        review_points=[
            p for p in report.parts[report.shown].review_curve if p["share"] in SHARES_SHOWN
        ],
        MOST_ROWS=_MOST_ROWS,
        details=details(report)._asdict(),
        verdict=verdict(report.learning_curve) if report.learning_curve else None,
        cost=cost_rows(cost) if (cost := standings.main.get("rule_cost")) else [],
        charts=_charts(report),
        keys=_keys(report),
        pasteable=lambda command: python(from_anywhere=True) + command.removeprefix("python"),
        checking_labels=checking_labels,
    )
    with replacing(folder / PAGE) as partial:
        partial.write_text(page, "utf-8", "replace")


def _title(rival: str) -> str:
    return "textclf's run" if rival == OURS else member_class(rival).title


def _chief_rival(standings: Standings) -> str | None:
    """Return the best of the members that were added to the first, or the only rival."""
    rivals = standings.distinct_rivals
    names = list(rivals)[1:] or list(rivals)
    return max(names, key=lambda name: rivals[name].metrics["micro_f1"], default=None)


def _keys(report: Report) -> dict[str, Any]:
    """Return the run's keys that are worth showing: its members' and its data's."""
    if not report.settings:
        return {}
    keys, shards = report.settings.keys, report.settings.shards.settings.flat()
    members = trainers(keys).values()
    shown = {key: keys[key] for key in ("model.name", "model.members")}
    shown |= {key: value for trainer in members for key, value in trainer.keys().items()}
    if not any(trainer.reads_tokens for trainer in members):
        shards = {key: value for key, value in shards.items() if not key.startswith("tokenizer.")}
    return shown | shards


def _charts(report: Report) -> dict[str, Chart]:
    bins = [(entry.score, entry.true) for entry in report.mistakes.calibration]
    unit = axis_from_zero(1)
    charts = {
        "calibration": line_chart({"observed": bins, "ideal": [(0, 0), (1, 1)]}, unit, unit),
        "curve": line_chart({}, unit, unit),
    }
    if sizes := report.learning_curve:
        line = [(math.log2(documents), score) for documents, score in sizes]
        across = logarithmic_axis([point.documents for point in sizes])
        charts["size"] = line_chart({"quickest member": line}, across)
    if curve := report.parts[report.shown].review_curve:
        lines = {
            "the others": [(point["share"], point["micro_f1"]) for point in curve],
            "all, once corrected": [
                (point["share"], point["micro_f1_corrected"]) for point in curve
            ],
        }
        up = axis_up_to_one(min(point["micro_f1"] for point in curve))
        charts["review"] = line_chart(lines, axis_from_zero(1, ".0%"), up)
    if report.history:
        epochs = [flatten(epoch) for epoch in report.history.epochs]
        for name, keys in _EPOCH_CHARTS.items():
            series = {title: [(e["epoch"], e[key]) for e in epochs] for title, key in keys.items()}
            charts[name] = line_chart(series, counting_axis(len(epochs)))
    return charts
