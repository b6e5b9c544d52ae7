"""A finished run's results: the content of its metrics.json."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self, cast

from textclf.members.history import History, Setup
from textclf.scoring.standings import BLEND, Rival, Standings

FORMAT_VERSION = 1
_PARTS = ("valid", "test")


@dataclass(frozen=True)
class RunMetrics:
    """Scores, times and thresholds."""

    parts: dict[str, Standings]  # "valid", and "test" if there is a test part
    train_seconds: dict[str, float]  # of each member
    history: History | None  # where a member was trained in epochs
    threshold: Mapping[str, Any]  # the keys under `threshold`
    unreachable_labels: list[str]
    seconds: float
    stage_seconds: dict[str, float] = field(default_factory=dict)

    def stored(self) -> dict[str, Any]:
        """Return the form that docs/formats.md describes."""
        content: dict[str, Any] = {"epochs": [], "best_epoch": None}
        if history := self.history:
            content = {**history.setup, "epochs": history.epochs, "best_epoch": history.best_epoch}
        content |= {"threshold": self.threshold, "unreachable_labels": self.unreachable_labels}
        content |= {name: part.main for name, part in self.parts.items()}
        for member, seconds in self.train_seconds.items():
            content[member] = {
                name: part.rivals[member].stored(BLEND) if part.rivals else part.main
                for name, part in self.parts.items()
            }
            content[member]["train_seconds"] = seconds
        return content | {"seconds": self.seconds, "stage_seconds": self.stage_seconds}

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> Self:
        """Read what `stored` returned."""
        members = [k for k, value in stored.items() if isinstance(value, dict) and "valid" in value]
        rivals = members if len(members) > 1 else []
        parts = {
            part: Standings(
                stored[part], {m: Rival.restored(stored[m][part], BLEND) for m in rivals}
            )
            for part in _PARTS
            if part in stored
        }
        history = None
        if stored["epochs"]:
            setup = cast(Setup, {key: stored.get(key) for key in Setup.__annotations__})
            history = History(setup, stored["epochs"], stored["best_epoch"])
        return cls(
            parts,
            {member: stored[member].get("train_seconds", 0.0) for member in members},
            history,
            stored["threshold"],
            stored["unreachable_labels"],
            stored["seconds"],
            stored.get("stage_seconds", {}),
        )
