"""The table of scores that `train` and `evaluate` end with."""

from collections.abc import Mapping
from typing import Any

from textclf.commands.rule_tables import show_rule
from textclf.scoring.metrics import headline
from textclf.scoring.standings import Standings
from textclf.system import console


def show_scores(parts: Mapping[str, Standings]) -> None:
    """Print each part's classifiers side by side, and the main one's lead over the others."""
    columns: dict[str, Mapping[str, Any]] = {}
    leads = []
    for part, (main, rivals, subject) in parts.items():
        columns |= {f"{part}\n{name}": rival.metrics for name, rival in rivals.items()}
        columns[f"{part}\n{subject}" if rivals else part] = main
        for name, rival in parts[part].distinct_rivals.items():
            points = {key: 100 * value for key, value in rival.lead["micro_f1"].items()}
            leads.append(
                f"{part}: {subject} minus {name} is {points['difference']:+.1f} points of micro F1 "
                f"(95% interval {points['low']:+.1f} to {points['high']:+.1f})."
            )
    titles = headline(main)
    rows = [[title, *(found[key] for found in columns.values())] for key, title in titles.items()]
    for number, level in enumerate(main.get("levels", ())):
        for key in ("micro_f1", "macro_f1"):
            scores = (found["levels"][number][key] for found in columns.values())
            rows.insert(-1, [f"{titles[key]} at level {level['level']}", *scores])
    console.table(["", *columns], rows)
    if leads:
        console.result("\n".join(["", *leads]))
    show_rule(part, main)
