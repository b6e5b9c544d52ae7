"""What a reader must know beside a score, in sentences."""

from collections.abc import Iterator

from textclf.scoring.comparison import Interval
from textclf.scoring.metrics import Ends, Metrics

_NOTABLE = 0.01  # in micro-F1


def spell_interval(ends: Ends | None) -> str:
    """Spell an interval, or nothing for the scores of an older run."""
    return f"{ends['low']:.3f} to {ends['high']:.3f}" if ends else ""


def judge(scores: Metrics, subject: str, expected: Interval | None = None) -> Iterator[str]:
    """Yield what speaks against taking a score as it stands, the gravest first.

    subject: what the documents are called, as in "test documents"
    expected: where the validation part put the score of new documents
    """
    score, guessing = scores["micro_f1"], scores.get("guessing_micro_f1", 0)
    rest, ends = scores.get("without_near_copies"), scores.get("micro_f1_interval")
    if score < guessing:
        yield (
            f"On the {subject}, the model does worse than always guessing their commonest labels: "
            f"a micro F1 of {score:.3f} against {guessing:.3f}."
        )
    if expected and ends and ends["high"] < expected.low - _NOTABLE:
        yield (
            f"The {subject} score far below the validation part, which promised at least "
            f"{expected.low:.3f}. They differ from the others in their texts or in how they were "
            "labelled. If new documents are like them, expect their score, and add some like "
            "them to training."
        )
    if rest:
        copies = scores["documents"] - rest["documents"]
        found = f"Near copies of learnt texts make up {copies:,} of the {subject}"
        if "micro_f1" in rest:
            yield (
                f"{found}. Without them, the micro F1 is {rest['micro_f1']:.3f} (95% interval "
                f"{spell_interval(rest['micro_f1_interval'])})."
            )
        else:
            yield f"{found}, which is all. Their score says nothing of other texts."
