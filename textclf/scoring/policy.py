"""What the user asks of a model's decisions, and the rule that it comes to on validation data."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from textclf.config import Goal, ThresholdConfig
from textclf.corpus.relabelling import Relabelling
from textclf.errors import ConfigError
from textclf.scoring.decision import DecisionRule, LabelStructure
from textclf.scoring.hierarchy import Hierarchy
from textclf.scoring.label_rules import LabelRule, read_label_rules
from textclf.scoring.ranking import Ranking
from textclf.scoring.thresholds import NEVER, Precision, lowered_for_recall, tune_thresholds
from textclf.system import log
from textclf.system.records import Record
from textclf.system.storage import user_path

_LABELS_NAMED = 30
_RULES_NAMED = 10
_CONSTRAINTS = ("rules", "min_labels", "max_labels", "review")


class Policy(Record):
    """The keys under `threshold`, as a model keeps them."""

    goal: Goal | None = None  # None if only the thresholds are known
    rules: dict[str, LabelRule] = {}  # noqa: RUF012
    min_labels: int = 0
    max_labels: int | None = None
    review: float = 0.0

    @classmethod
    def of(
        cls,
        config: ThresholdConfig,
        labels: Sequence[str],
        relabelling: Relabelling,
        kept: Self | None = None,
    ) -> Self:
        """Return a new model's policy, with whatever it has `kept` of an earlier model's."""
        policy = cls(goal=Goal()).updated(config, labels, relabelling)
        inherited = {k: getattr(kept, k) for k in _CONSTRAINTS if kept and not getattr(policy, k)}
        return policy.model_copy(update=inherited)._checked(labels)

    def updated(
        self, config: ThresholdConfig, labels: Sequence[str], relabelling: Relabelling
    ) -> Self:
        """Return the policy with the keys that were given in place of its own."""
        given, hierarchy = config.model_fields_set, Hierarchy.of(labels, relabelling)
        known = hierarchy.labels if hierarchy else labels
        changes: dict[str, Any] = config.model_dump(include=given - {*Goal.model_fields, "label"})
        if config.sets_goal:
            changes["goal"] = Goal(goal=config.goal, precision=config.precision, value=config.value)
        if "rules" in given:
            rules = read_label_rules(user_path(config.rules), known) if config.rules else {}
            changes["rules"] = _by_learnt_label(rules, hierarchy)
        if config.label:
            if config.label not in known:
                raise ConfigError(
                    f"threshold.label={config.label} is not among the labels: "
                    f"{log.some(known, _RULES_NAMED)}. Check its spelling."
                )
            rule = LabelRule(kind="precision", value=config.precision)
            if config.value is not None:
                rule = LabelRule(kind="threshold", value=config.value)
            own = _by_learnt_label({config.label: rule}, hierarchy)
            changes["rules"] = changes.get("rules", self.rules) | own
        return self.model_copy(update=changes)._checked(labels)

    def _checked(self, labels: Sequence[str]) -> Self:
        """Refuse bounds that no document could meet."""
        most = min(self.max_labels or len(labels), len(labels))
        if self.min_labels > most:
            limit = "the number of labels" if most == len(labels) else "threshold.max_labels"
            raise ConfigError(
                f"threshold.min_labels={self.min_labels} is more than {limit}, which is {most}. "
                f"Type threshold.min_labels={most} or less."
            )
        return self

    def inherit(self, typed: Collection[str], labels: Sequence[str]) -> Self:
        """Return what a continued run keeps: all but the goal and the keys that were typed anew."""
        rules = {label: rule for label, rule in self.rules.items() if label in labels}
        kept = {key: getattr(self, key) for key in _CONSTRAINTS} | {"rules": rules}
        return self.model_validate({k: v for k, v in kept.items() if f"threshold.{k}" not in typed})

    @property
    def has_constraints(self) -> bool:
        """Whether anything but the goal decides a document's labels."""
        return bool(self.rules or self.min_labels or self.max_labels)

    @property
    def value(self) -> float | None:
        """The user's own threshold for all labels, if there is one."""
        return self.goal.value if self.goal else None

    def needs_labels(self, before: Self) -> bool:
        """Tell whether it takes labelled documents to get here from a model's earlier policy."""
        is_tuned = self.value is None and (self.goal or Goal()) != (before.goal or Goal())
        return is_tuned or any(rule.kind != "threshold" for rule in self.rules.values())

    def goal_rule(self, ranking: Ranking, structure: LabelStructure) -> DecisionRule:
        """Return the rule that the goal alone gives."""
        goal = self.goal or Goal()
        return DecisionRule(tune_thresholds(ranking, goal), structure.for_goal(goal))

    def constrain(
        self, goal_rule: DecisionRule, ranking: Ranking, labels: Sequence[str]
    ) -> DecisionRule:
        """Add the single labels' rules and the bounds to the goal's rule."""
        thresholds, precise = goal_rule.thresholds.copy(), Precision(ranking)
        ruled = {n: self.rules[name] for n, name in enumerate(labels) if name in self.rules}
        for label, rule in ruled.items():
            if rule.kind == "threshold":
                thresholds[label] = rule.value
            elif rule.kind == "precision":
                thresholds[label] = precise.raise_for_precision(
                    label, thresholds[label], rule.value
                )
            else:
                curve = ranking.curve(label)
                thresholds[label] = lowered_for_recall(curve, thresholds[label], rule.value)
        claims = tuple(label for label, rule in ruled.items() if rule.kind == "threshold")
        return self.complete_rule(replace(goal_rule, thresholds=thresholds, claims=claims), labels)

    def complete_rule(self, rule: DecisionRule, labels: Sequence[str]) -> DecisionRule:
        """Complete a rule whose thresholds are final."""
        kinds = {n: self.rules[name].kind for n, name in enumerate(labels) if name in self.rules}
        return replace(
            rule,
            min_labels=self.min_labels,
            max_labels=self.max_labels,
            last_added=tuple(label for label, kind in kinds.items() if kind != "recall"),
            last_dropped=tuple(label for label, kind in kinds.items() if kind == "recall"),
        )

    def sentences(self) -> list[str]:
        """Describe whatever is asked beyond the goal."""
        sentences = []
        if self.rules:
            rules = [f"{label} ({rule})" for label, rule in self.rules.items()]
            sentences.append(f"Labels with a rule of their own: {log.some(rules, _RULES_NAMED)}.")
        bounds = [f"at least {self.min_labels}"] if self.min_labels else []
        bounds += [f"at most {self.max_labels}"] if self.max_labels else []
        if bounds:
            sentences.append(f"Each document gets {' and '.join(bounds)} of the labels.")
        if self.review:
            sentences.append(
                f"Documents are flagged for review if they are as unsure as the least sure "
                f"{100 * self.review:g}% of the validation documents."
            )
        return sentences

    def warnings(self, rule: DecisionRule, ranking: Ranking, labels: list[str]) -> Iterator[str]:
        """Name the labels that have too few validation examples for what is asked of them."""
        is_off, support = rule.thresholds == NEVER, ranking.support
        off = [labels[label] for label in np.flatnonzero(is_off) if labels[label] not in self.rules]
        if off and self.goal:
            yield (
                f"{len(off):,} of {len(labels):,} labels do not reach a precision of "
                f"{self.goal.precision:g}, and are never chosen: "
                f"{log.some(off, _LABELS_NAMED)}. Lower threshold.precision, add examples of "
                "them, or ask it of single labels with threshold.rules=FILE."
            )
        for number, label in enumerate(labels):
            if not (own := self.rules.get(label)):
                continue
            shortfall = f"{label} cannot be shown to reach a {own.kind} of {own.value:g} on its "
            shortfall += f"{support[number]:,} validation examples"
            if own.kind == "precision" and is_off[number]:
                yield f"{shortfall}, and is never chosen. Ask for less, or add examples of it."
            elif own.kind == "recall" and support[number] / (support[number] + 1) < own.value:
                yield f"{shortfall}, so expect to miss more than that. Add examples of it."


def _by_learnt_label(
    rules: dict[str, LabelRule], hierarchy: Hierarchy | None
) -> dict[str, LabelRule]:
    """Keep a parent's rule by asking it of each label below that has no nearer rule."""
    if not hierarchy or hierarchy.has_learnt_parents:
        return rules
    nearest = {
        label: next((rules[name] for name in (label, *above) if name in rules), None)
        for label, above in hierarchy.ancestors.items()
    }
    return {label: rule for label, rule in nearest.items() if rule}
