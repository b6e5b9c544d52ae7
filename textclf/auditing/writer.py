"""Write an audit's page and audit.json."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from textclf.auditing import verdict
from textclf.auditing.findings import Audit, BySlice
from textclf.auditing.shares import Estimate
from textclf.report import PAGE
from textclf.system.outputs import Output
from textclf.system.pages import render

SUMMARY, _VERSION = "audit.json", 1
_DECIMALS = 6
_MOST_CHARTED = 300  # labels, beside those that have changed


def audit_files(folder: Path) -> list[Output]:
    """Return the page and the summary."""
    page_start = re.compile(rb"(?s).{0,999}<title>Audit of ")
    summary_start = re.compile(rb'{"format_version":\d+,"documents":\d+,"shares":')
    return [
        Output(folder / PAGE, "an audit's page", page_start),
        Output(folder / SUMMARY, "an audit's figures", summary_start),
    ]


def write_audit(folder: Path, audit: Audit) -> None:
    """Write both files."""
    page = render("auditing/page.html", audit=audit, verdict=verdict, figures=_figures(audit))
    contents = page.encode(errors="replace"), orjson.dumps(_summary(audit)) + b"\n"
    for output, content in zip(audit_files(folder), contents, strict=True):
        with output.open() as file:
            file.write(content)


def _rounded(values: Any) -> Any:
    return np.round(values, _DECIMALS).tolist()


def _records(labels: list[str], **columns: Any) -> dict[str, dict[str, Any]]:
    """Return each label's value in each of some columns."""
    rows = zip(*columns.values(), strict=True)
    return {n: dict(zip(columns, row, strict=True)) for n, row in zip(labels, rows, strict=False)}


def _spelt(estimate: Estimate) -> dict[str, Any]:
    return {name: _rounded(values) for name, values in estimate._asdict().items()}


def _columns(audit: Audit) -> dict[str, list[Any]]:
    training = [None] * len(audit.labels) if audit.training is None else _rounded(audit.training)
    others = {"counted": _rounded(audit.counted), "changed": audit.has_changed.tolist()}
    return {**_spelt(audit.shares), "training": training, **others}


def _summary(audit: Audit) -> dict[str, Any]:
    """Return the content of audit.json, which docs/formats.md describes."""
    summary = {
        "format_version": _VERSION,
        "documents": audit.documents,
        "shares": _records(audit.labels, **_columns(audit)),
        "new_groups": [
            {"words": own.words, "size": len(own.ids), "ids": list(own.ids)}
            for own in audit.groups or ()
        ],
        "unfamiliar": audit.unfamiliar,
        "drift": audit.drift,
        "notes": audit.notes,
    }
    if check := audit.check:
        summary["micro_f1"] = _spelt(check.micro_f1)
        summary |= {"checked": check.rows, "rows_to_halve": check.rows_to_halve}
    if by := audit.by:
        summary["by"] = {
            name: {"documents": by.documents[name], "shares": _records(audit.labels, **_spelt(own))}
            for name, own in by.shares.items()
        }
        summary["changes"] = [
            {
                "label": audit.labels[label],
                "in": name,
                "from": _rounded(before),
                "to": _rounded(after),
            }
            for label, name, before, after in by.changes
        ]
    return summary


def _figures(audit: Audit) -> dict[str, Any]:
    """Return what the page's script draws its table and its charts from."""
    by = audit.by
    charts = _charts(by) if by else []
    return {
        "labels": audit.labels,
        **_columns(audit),
        "slices": by and list(by.shares),
        "charts": charts,
        "isMonths": by and by.is_months,
    }


def _charts(by: BySlice) -> list[dict[str, Any]]:
    """Return some labels' shares in each slice, and the slices in which they have changed."""
    shares = np.array(list(by.shares.values()))  # [slices, 3, labels]
    changed: dict[int, list[str]] = {}
    for change in by.changes:
        changed.setdefault(change.label, []).append(change.slice)
    common = np.argsort(-shares[:, 0].mean(axis=0), kind="stable")[:_MOST_CHARTED].tolist()
    labels = list(dict.fromkeys([*list(changed)[:_MOST_CHARTED], *common]))
    return [
        {"label": n, "points": _rounded(shares[:, :, n]), "changed": changed.get(n, [])}
        for n in labels
    ]
