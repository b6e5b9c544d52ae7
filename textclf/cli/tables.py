"""The tables of scores, rules, runs and predictions that commands end with."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from textclf.cli import terminal
from textclf.config import as_typed
from textclf.model.answers import Prediction
from textclf.scoring.comparison import Standings
from textclf.scoring.metrics import SHARES_SHOWN, Metrics, ReviewPoint, cost_rows, headline
from textclf.scoring.verdict import spell_interval

if TYPE_CHECKING:
    from textclf.jobs.compare import RunTable

_SETTINGS_IN_A_CELL = 4
_FEWEST_ROWS, _BAR_WIDTH = 5, 20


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
    rows = [
        [title, *(found.get(key, "") for found in columns.values())]
        for key, title in titles.items()
    ]
    intervals = [spell_interval(found.get("micro_f1_interval")) for found in columns.values()]
    rows.insert(1, ["  95% interval", *intervals])
    for number, level in enumerate(main.get("levels", ())):
        for key in ("micro_f1", "macro_f1"):
            scores = (found["levels"][number][key] for found in columns.values())
            rows.insert(-1, [f"{titles[key]} at level {level['level']}", *scores])
    terminal.table(["", *columns], rows)
    if leads:
        terminal.result("\n".join(["", *leads]))
    show_rule(part, main)


def show_rule(part: str, metrics: Metrics) -> None:
    """Print what the rule does to a part's scores, if it is more than the default."""
    if cost := metrics.get("rule_cost"):
        terminal.result("")
        rows = [
            [title, before, after, f"{after - before:+.4f}"]
            for title, before, after in cost_rows(cost)
        ]
        terminal.table([part, "without the rule", "with it", "change"], rows)
    if review := metrics.get("review"):
        terminal.result(
            f"\n{part}: {review['share']:.1%} of the documents are flagged for review. The others "
            f"have a micro F1 of {review['micro_f1']:.4f}."
        )


def show_review_curve(curve: Sequence[ReviewPoint]) -> None:
    """Print some points of the score against the share of documents sent to review."""
    if points := [point for point in curve if point["share"] in SHARES_SHOWN]:
        terminal.result("")
        terminal.table(
            ["least sure sent to review", *(f"{point['share']:.0%}" for point in points)],
            [
                ["micro F1 of the others", *(point["micro_f1"] for point in points)],
                ["of all, once corrected", *(point["micro_f1_corrected"] for point in points)],
            ],
        )


def show_runs(runs: "RunTable") -> None:
    """Print the table. Settings that are too many for a cell follow in a table of their own."""
    if len(runs.rows) > 1:
        meaning = "Differences are in points of micro F1, with a paired bootstrap's 95% interval."
        terminal.result("\n".join([*runs.notes, meaning, ""]))
    keys = list(next(iter(runs.settings.values()), {}))
    are_many = not runs.titles and len(keys) > _SETTINGS_IN_A_CELL
    shown = [n for n, title in enumerate(runs.header) if not (are_many and title == "settings")]
    header = [runs.header[n] for n in shown]
    left = [n for n, name in enumerate(header) if name.endswith(("settings", "run", "difference"))]
    terminal.table(header, [[row[n] for n in shown] for row in runs.rows], left)
    if are_many:
        terminal.result("")
        rows = [[key, *(as_typed(own[key]) for own in runs.settings.values())] for key in keys]
        terminal.table(["rank", *map(str, range(1, len(runs.rows) + 1))], rows)


def show_prediction(prediction: Prediction) -> None:
    """Print one prediction for a person to read."""
    chosen, explanations = prediction["labels"], prediction.get("explanations")
    terminal.result(
        f"Labels: {', '.join(chosen)}\n" if chosen else "No label scores high enough.\n"
    )
    if prediction.get("unfamiliar"):
        terminal.result("Caution: this is unlike the training texts, so no label may fit it.\n")
    if prediction.get("review"):
        terminal.result("The model is unsure of this, so it is flagged for review.\n")
    header = ["", "label", "score", "", "words"] if explanations else ["", "label", "score", ""]
    rows = []
    for rank, (label, score) in enumerate(prediction["scores"].items()):
        if rank < _FEWEST_ROWS or label in chosen:
            row = ["*" if label in chosen else "", label, float(score)]
            row.append("#" * round(_BAR_WIDTH * score))
            if explanations:
                row.append(", ".join(word["word"] for word in explanations.get(label, [])))
            rows.append(row)
    terminal.table(header, rows, left=(1, 3, 4))
