"""The one rule for a document that several people have labelled, whatever their tool."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self


class Answer(NamedTuple):
    """What one person said of a document."""

    applies: Mapping[str, bool]  # by label
    is_complete: bool = True  # No other label applies. Otherwise those were not asked about.

    @classmethod
    def of(cls, labels: Sequence[str]) -> Self:
        """Take a person's whole choice."""
        return cls(dict.fromkeys(labels, True))


class Agreement(NamedTuple):
    """What some answers come to."""

    labels: tuple[str, ...]
    is_disputed: bool
    is_open: bool  # Most chose some label, and no label has enough votes.


def vote(answers: Sequence[Answer]) -> Agreement:
    """Give the labels that at least half of those who judged them chose."""
    ayes = Counter(name for own in answers for name, applies in own.applies.items() if applies)
    voters = {n: sum(own.is_complete or n in own.applies for own in answers) for n in ayes}
    labels = tuple(name for name in ayes if 2 * ayes[name] >= voters[name])
    choosers = sum(any(own.applies.values()) for own in answers)
    is_disputed = any(ayes[name] < voters[name] for name in ayes)
    return Agreement(labels, is_disputed, not labels and 2 * choosers > len(answers))
