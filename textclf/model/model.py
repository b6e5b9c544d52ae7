"""A trained model: members, their blend, and a rule from scores to labels."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from textclf.config import ModelConfig, ThresholdConfig
from textclf.corpus.relabelling import Relabelling
from textclf.errors import Damaged
from textclf.members.base import Member
from textclf.model.decision import DecisionRule
from textclf.scoring.blend import Blend
from textclf.scoring.ranking import Ranking
from textclf.scoring.thresholds import NEVER, tune_thresholds
from textclf.system import console

_LABELS_NAMED = 30


@dataclass(frozen=True)
class Model:
    """Everything that a prediction depends on."""

    settings: ModelConfig
    labels: list[str]
    members: dict[str, Member]  # that the blend uses
    blend: Blend
    rule: DecisionRule
    ranking: Ranking | None = None  # of the validation part, from which thresholds are tuned
    alone: dict[str, "Model"] = field(default_factory=dict)  # each of several members, to compare
    file_hashes: str = ""  # identifies the files that it was read from
    relabelling: Relabelling = field(default_factory=Relabelling)  # from a file's labels to these
    is_single_label: bool = False  # Each document that it learnt from has exactly one label.

    @property
    def all_members(self) -> dict[str, Member]:
        """The members that were trained, whether or not the blend uses them."""
        return {name: single.members[name] for name, single in self.alone.items()} | self.members

    @property
    def dropped(self) -> list[str]:
        """The members that added nothing, and are kept only to be compared or built on."""
        return [name for name in self.alone if name not in self.members]

    def with_members(self, others: Mapping[str, Member]) -> Self:
        """Return the model with some members replaced, under the same blend and thresholds."""
        return replace(
            self,
            members={name: others.get(name, member) for name, member in self.members.items()},
            alone={name: single.with_members(others) for name, single in self.alone.items()},
        )

    def logits(self, texts: Sequence[str]) -> dict[str, np.ndarray]:
        """Return each member's float32[texts, labels] logits."""
        return {name: member.logits(texts) for name, member in self.members.items()}

    def prepare(self) -> None:
        """Do the members' slow set-up now, so that its errors come before any work."""
        for member in self.members.values():
            member.prepare()

    @property
    def unreachable_labels(self) -> list[str]:
        """The labels that are never chosen, since they cannot reach the precision asked for."""
        return [self.labels[label] for label in np.flatnonzero(self.rule.thresholds == NEVER)]

    def retuned(self, goal: ThresholdConfig) -> Self:
        """Return the model with thresholds for another goal. That needs no training."""
        if self.ranking is None:
            raise Damaged(
                "The model's validation folder is missing, so its thresholds cannot be set anew. "
                "Restore that, or leave the threshold keys out."
            )
        structure = replace(self.rule.structure, is_single=self.is_single_label)
        return replace(
            self,
            rule=DecisionRule(tune_thresholds(self.ranking, goal), structure.for_goal(goal)),
            alone={name: model.retuned(goal) for name, model in self.alone.items()},
        )


def warn_of_unreachable(model: Model, goal: ThresholdConfig) -> None:
    """Name the labels that a goal of precision has switched off."""
    if labels := model.unreachable_labels:
        fewest = math.ceil(round(1 / (1 - goal.precision), 6)) - 1
        console.warn(
            f"{len(labels):,} of {len(model.labels):,} labels cannot be shown to reach a precision "
            f"of {goal.precision:g}, and are never chosen: {console.some(labels, _LABELS_NAMED)}. "
            f"That takes {fewest} validation examples or more. "
            "Lower threshold.precision, or add examples of them."
        )
