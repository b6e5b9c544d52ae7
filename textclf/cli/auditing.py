"""What `audit` ends with."""

from pathlib import Path

import numpy as np

from textclf.auditing import verdict
from textclf.auditing.findings import Audit
from textclf.auditing.verdict import percent
from textclf.auditing.writer import SUMMARY
from textclf.cli import terminal
from textclf.report import PAGE
from textclf.system import log

_LABELS_SHOWN = 8


def show_audit(audit: Audit, folder: Path) -> None:
    """Print the commonest labels' shares, and the verdict. The page has the details."""
    shares, low, high = audit.shares
    rows = [
        [
            audit.labels[n],
            percent(shares[n]),
            f"{percent(low[n])} to {percent(high[n])}",
            "" if audit.training is None else percent(audit.training[n]),
        ]
        for n in np.argsort(-shares, kind="stable")[:_LABELS_SHOWN]
    ]
    terminal.table(
        [f"of {audit.documents:,} documents", "share", "95% interval", "in training"], rows
    )
    lines = ["", *verdict.on_shares(audit), *verdict.on_new_texts(audit), *verdict.on_checks(audit)]
    for sentence, command in verdict.next_steps(audit):
        lines.append(f"{sentence}\n  {command}" if command else sentence)
    if audit.files.label_groups:
        lines.append(f"To give the first new group a label, type:\n  {audit.files.label_groups[0]}")
    terminal.result(
        "\n".join([*lines, "", f"Page:     {folder / PAGE}", f"Figures:  {folder / SUMMARY}"])
    )
    for note in audit.notes:
        log.warn(note)
