"""One classifier's scores beside those of others on the same documents."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self, cast

from textclf.scoring.metrics import Metrics

BLEND = "blend"  # what a model is called beside its members


class Rival(NamedTuple):
    """A classifier that the main one is compared with."""

    metrics: Metrics
    lead: Mapping[str, Mapping[str, float]]  # the main one's over it, from `bootstrap.lead`

    def stored(self, subject: str) -> dict[str, Any]:
        """Return its entry in metrics.json, where `subject` names the main classifier."""
        return {**self.metrics, f"{subject}_lead": self.lead}

    @classmethod
    def restored(cls, stored: Mapping[str, Any], subject: str) -> Self:
        """Read what `stored` returned."""
        metrics = dict(stored)
        lead = metrics.pop(f"{subject}_lead")
        return cls(cast(Metrics, metrics), lead)


class Standings(NamedTuple):
    """The main classifier's scores, and its rivals'."""

    main: Metrics
    rivals: dict[str, Rival]
    subject: str = BLEND  # what the main one is called

    @property
    def distinct_rivals(self) -> dict[str, Rival]:
        """The rivals, less a member that makes up the whole of a blend."""
        if self.subject != BLEND:
            return self.rivals
        return {n: r for n, r in self.rivals.items() if r.metrics["loss"] != self.main["loss"]}
