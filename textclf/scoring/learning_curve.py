"""A score against the number of training documents, and what that says about adding more."""

import math
from collections.abc import Sequence
from typing import NamedTuple

_WORTHWHILE_GAIN = 0.01  # in micro-F1, for a doubling


class SizePoint(NamedTuple):
    """The validation score after learning from some documents."""

    documents: int
    micro_f1: float


def verdict(curve: Sequence[SizePoint]) -> str:
    """Say whether more documents would help, from the last two points of a curve."""
    before, last = curve[-2:]
    gain = (last.micro_f1 - before.micro_f1) / math.log2(last.documents / before.documents)
    course = (
        f"From {before.documents:,} to {last.documents:,} training documents, the linear "
        f"baseline gained {100 * (last.micro_f1 - before.micro_f1):.1f} points of micro F1."
    )
    if gain < _WORTHWHILE_GAIN:
        return f"More documents would add little. {course} Look at the labels' mistakes instead."
    return (
        f"More documents would probably help. {course} That is {100 * gain:.1f} for each "
        "doubling, and the next one usually adds somewhat less."
    )
