"""A model with all that is stored beside it, to change its rule, compare it and watch it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from textclf.config import Goal
from textclf.corpus.relabelling import Relabelling
from textclf.errors import Damaged
from textclf.members.base import Member
from textclf.model.model import Model
from textclf.model.profile import TrainingProfile
from textclf.scoring.decision import DecisionRule, LabelStructure
from textclf.scoring.metrics import Outcome, RuleCost, effect
from textclf.scoring.policy import Policy
from textclf.scoring.ranking import Ranking
from textclf.scoring.review import ScoreSample


@dataclass(frozen=True)
class Bundle:
    """What a run or an export holds. Predicting needs only the `model`."""

    model: Model
    policy: Policy  # what its rule was made from
    goal_rule: DecisionRule  # its rule without single labels' rules and bounds
    ranking: Ranking | None  # of the validation part, from which thresholds are tuned
    relabelling: Relabelling  # from a file's labels to the model's
    is_single_label: bool  # Each document that it learnt from has exactly one label.
    alone: dict[str, "Bundle"] = field(default_factory=dict)  # each of several members, to compare
    sample: ScoreSample | None = None  # of the validation part, for review and drift
    profile: TrainingProfile | None = None  # for drift and audits
    learnt: np.ndarray | None = None  # uint64: the keys of the documents that it has learnt
    file_hashes: str = ""  # identifies the files that it was read from

    @property
    def members(self) -> dict[str, Member]:
        """The members that were trained, whether or not the blend uses them."""
        return {
            name: own.model.members[name] for name, own in self.alone.items()
        } | self.model.members

    @property
    def dropped(self) -> list[str]:
        """The members that added nothing, and are kept only to be compared or built on."""
        return [name for name in self.alone if name not in self.model.members]

    def with_members(self, others: Mapping[str, Member]) -> Self:
        """Return the bundle with some members replaced, under the same blends and thresholds."""
        alone = {name: own.with_members(others) for name, own in self.alone.items()}
        return replace(self, model=self.model.with_members(others), alone=alone)

    def with_policy(self, policy: Policy) -> Self:
        """Return the bundle with the rule that a policy comes to on its validation data."""
        if self.ranking is None and policy.needs_labels(self.policy):
            raise Damaged(
                "The model's validation folder is missing, or it is a first model and has none, so "
                "it cannot be tuned for a goal, a precision or a recall. Restore that folder, or "
                "give thresholds of your own, such as threshold.value=0.6."
            )
        goal_rule, labels = self.goal_rule, self.model.labels
        ranking = self.ranking or Ranking.empty(len(labels))
        if policy.goal != self.policy.goal and (self.ranking or policy.value is not None):
            goal_rule = policy.goal_rule(ranking, self._structure)
        rule = policy.constrain(goal_rule, ranking, labels)
        if policy.review and self.sample:
            rule = replace(rule, review_above=self.sample.doubt_of_least_sure(policy.review, rule))
        alone = {name: own.with_policy(policy) for name, own in self.alone.items()}
        model = replace(self.model, rule=rule)
        return replace(self, model=model, policy=policy, goal_rule=goal_rule, alone=alone)

    def rule_cost(self, outcome: Outcome) -> RuleCost | None:
        """Score the rule beside its goal alone, or a goal beside the default, if they differ."""
        plain, labels = self.goal_rule if self.policy.has_constraints else None, self.model.labels
        if not plain and self.ranking and self.policy.goal not in (None, Goal()):
            plain = Policy().goal_rule(self.ranking, self._structure)
        if not plain:
            return None
        ruled = {name: n for n, name in enumerate(labels) if name in self.policy.rules}
        plain_choice = plain.chosen(replace(outcome.scores, label_count=len(labels)))
        return RuleCost(
            with_rule=effect(outcome.chosen, outcome.truth, ruled),
            without_rule=effect(plain_choice, outcome.truth, ruled),
        )

    def rule_warnings(self) -> list[str]:
        """Name the labels for which the policy asks more than the validation data can show."""
        if not self.ranking:
            return []
        return list(self.policy.warnings(self.model.rule, self.ranking, self.model.labels))

    @property
    def _structure(self) -> LabelStructure:
        """What the labels obey, whatever the goal."""
        return replace(self.goal_rule.structure, is_single=self.is_single_label)
