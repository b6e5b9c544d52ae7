"""What `train` and `evaluate` print of a decision rule: its cost, and the gain from reviewing."""

from collections.abc import Sequence

from textclf.scoring.metrics import Metrics, ReviewPoint
from textclf.scoring.tradeoffs import cost_rows
from textclf.system import console

_SHARES_SHOWN = (0, 0.05, 0.1, 0.2, 0.3, 0.5)


def show_rule(part: str, metrics: Metrics) -> None:
    """Print what the rule does to a part's scores, if it is more than the default."""
    if cost := metrics.get("rule_cost"):
        console.result("")
        rows = [
            [title, before, after, f"{after - before:+.4f}"]
            for title, before, after in cost_rows(cost)
        ]
        console.table([part, "without the rule", "with it", "change"], rows)
    if review := metrics.get("review"):
        console.result(
            f"\n{part}: {review['share']:.1%} of the documents are flagged for review. The others "
            f"have a micro F1 of {review['micro_f1']:.4f}."
        )


def show_review_curve(curve: Sequence[ReviewPoint]) -> None:
    """Print some points of the score against the share of documents sent to review."""
    if points := [point for point in curve if point["share"] in _SHARES_SHOWN]:
        console.result("")
        console.table(
            ["least sure sent to review", *(f"{point['share']:.0%}" for point in points)],
            [
                ["micro F1 of the others", *(point["micro_f1"] for point in points)],
                ["of all, once corrected", *(point["micro_f1_corrected"] for point in points)],
            ],
        )
