"""A trained model: members, their blend, and a rule from scores to labels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import expit

from textclf.config import Goal, ModelConfig, ThresholdConfig
from textclf.corpus.relabelling import Relabelling
from textclf.errors import Damaged
from textclf.members.base import Member
from textclf.scoring.blend import Blend
from textclf.scoring.decision import DecisionRule
from textclf.scoring.metrics import RuleCost
from textclf.scoring.outcome import Choices
from textclf.scoring.policy import Policy
from textclf.scoring.precision import NEVER
from textclf.scoring.ranking import Ranking
from textclf.scoring.sample import ScoreSample
from textclf.scoring.scores import Scores
from textclf.scoring.structure import LabelStructure
from textclf.scoring.tradeoffs import LabelCounts
from textclf.system.forks import no_fork
from textclf.text.known_words import KnownWords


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
    policy: Policy = field(default_factory=Policy)  # what the rule was made from
    goal_rule: DecisionRule | None = None  # the rule without single labels' rules and bounds
    # The profile of the validation part, which an earlier release's model lacks:
    sample: ScoreSample | None = None
    words: KnownWords | None = None
    learnt: np.ndarray | None = None  # uint64: the `text_key` of each text that it has learnt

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

    def log_odds(self, texts: Sequence[str]) -> np.ndarray:
        """Return the scores before their sigmoid."""
        with no_fork():
            return self.blend.log_odds({name: m.logits(texts) for name, m in self.members.items()})

    def scores(self, texts: Sequence[str]) -> np.ndarray:
        """Return float32[texts, labels] from 0 to 1: the blend of the members' logits."""
        return expit(self.log_odds(texts))

    def count_cut(self, texts: Sequence[str]) -> Counter[str]:
        """Count the texts that each member does not read whole."""
        return Counter({name: member.count_cut(texts) for name, member in self.members.items()})

    def cut_notes(self, cut: Counter[str], texts: int) -> list[str]:
        """Say what `count_cut` came to over a number of texts, if any was cut."""
        return [
            f"{cut[name]:,} of {texts:,} texts were cut to {member.max_tokens:,} tokens for the "
            f"{member.title}."
            for name, member in self.members.items()
            if cut[name]
        ]

    def prepare(self) -> None:
        """Do the members' slow set-up now, so that its errors come before any work."""
        with no_fork():
            for member in self.members.values():
                member.prepare()

    @property
    def unreachable_labels(self) -> list[str]:
        """The labels that are never chosen, since they cannot reach the precision asked for."""
        return [self.labels[label] for label in np.flatnonzero(self.rule.thresholds == NEVER)]

    def under(self, config: ThresholdConfig) -> Self:
        """Return the model with the keys that were given in place of its own, without training."""
        return self.following(self.policy.updated(config, self.labels))

    def following(self, policy: Policy) -> Self:
        """Return the model with the rule that a policy comes to on its validation data."""
        if self.ranking is None:
            raise Damaged(
                "The model's validation folder is missing, so its thresholds cannot be set anew. "
                "Restore that, or leave the threshold keys out."
            )
        goal_rule = self.goal_rule or self.rule
        if policy.goal != self.policy.goal:
            goal_rule = policy.goal_rule(self.ranking, self._structure)
        rule = policy.constrained(goal_rule, self.ranking, self.labels)
        if policy.review and self.sample:
            rule = replace(rule, review_above=self.sample.doubt_of_least_sure(policy.review, rule))
        alone = {name: model.following(policy) for name, model in self.alone.items()}
        return replace(self, policy=policy, goal_rule=goal_rule, rule=rule, alone=alone)

    def rule_cost(self, scores: Scores, truth: sparse.csr_array) -> RuleCost | None:
        """Score the rule beside its goal alone, or a goal beside the default, if they differ."""
        plain = self.goal_rule if self.policy.has_constraints else None
        if not plain and self.ranking and self.policy.goal not in (None, Goal()):
            plain = Policy().goal_rule(self.ranking, self._structure)
        if not plain:
            return None
        ruled = {name: n for n, name in enumerate(self.labels) if name in self.policy.rules}
        with_rule, without_rule = (
            LabelCounts.of(Choices(scores, truth, rule)).effect(ruled)
            for rule in (self.rule, plain)
        )
        return RuleCost(with_rule=with_rule, without_rule=without_rule)

    def rule_warnings(self) -> list[str]:
        """Name the labels for which the policy asks more than the validation data can show."""
        if not self.ranking:
            return []
        return list(self.policy.warnings(self.rule, self.ranking, self.labels))

    @property
    def _structure(self) -> LabelStructure:
        """What the labels obey, whatever the goal."""
        return replace(self.rule.structure, is_single=self.is_single_label)
