"""From members' held-out logits to models: which members to keep, their blend, the thresholds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from textclf.datasets.dataset import Dataset
from textclf.evaluation.copies import Copies
from textclf.evaluation.evaluating import Evaluation
from textclf.members.base import Member
from textclf.model.bundle import Bundle
from textclf.model.model import Model
from textclf.scoring.blending import HALF_TRUSTS, Blender
from textclf.scoring.comparison import (
    Interval,
    Rival,
    by_group,
    forecast,
    lead,
    score_with_interval,
    tally,
    tally_of,
)
from textclf.scoring.decision import LabelStructure
from textclf.scoring.metrics import Ends, Outcome
from textclf.scoring.policy import Policy
from textclf.scoring.ranking import Ranking
from textclf.scoring.review import ScoreSample
from textclf.scoring.scores import Scores
from textclf.system import log
from textclf.system.pool import in_parallel

# What a member must take off the blend's loss: in nats for each true label, and beyond chance.
_LEAST_GAIN, _STANDARD_ERRORS = 0.01, 1.65


class TunedModel(NamedTuple):
    """A model, and what it does on the documents that it was tuned on."""

    bundle: Bundle
    outcome: Outcome


class Calibration:
    """Some members' logits for documents that they did not learn, and the models made from those.

    members: all that were fitted on the training part
    first_fold: where the logits are those of all folds, the first alone, which every member has
    """

    def __init__(
        self,
        documents: Dataset,
        logits: Mapping[str, Scores],
        members: Mapping[str, Member],
        policy: Policy,
        cores: int = 1,
        first_fold: "Calibration | None" = None,
    ) -> None:
        self.documents, self.logits = documents, logits
        self._members, self._policy, self._first_fold = members, policy, first_fold
        self._cores = cores
        self._manifest, self._truth = documents.shards.manifest, documents.truth
        is_single = self._manifest.summary.is_single_label
        self._structure = LabelStructure.of(documents.labels, self._manifest.relabelling, is_single)
        support = documents.shards.label_counts("train")
        data_hungry = [name for name, member in members.items() if member.is_data_hungry]
        described = np.searchsorted(documents.labels, documents.shards.described).tolist()
        self._blender = Blender(
            logits, self._truth, support, data_hungry, is_single, described, documents.kept_labels
        )
        self._results: dict[tuple[str, ...], TunedModel] = {}  # of `tune`
        self._half_trusts: dict[tuple[str, ...], int] = {}  # that `tune` chose for some members

    @cached_property
    def _copies(self) -> Copies:
        return Copies.of_part(self.documents, self.documents.whole.part("train"))

    def drop_needless(self, droppable: Sequence[str], among: Sequence[str] = ()) -> list[str]:
        """Return the members that are left once those that add nothing have been dropped.

        A blend is judged on documents that it was not fitted to. Of two members that make each
        other needless, the earlier in `droppable` goes, unless it is clearly the better one.
        """
        names = list(among or self.logits)
        while len(names) > 1:
            tried, needless = [name for name in droppable if name in names], {}
            subsets = [names, *([other for other in names if other != name] for name in tried)]
            whole, *without = in_parallel(self._blender.losses, subsets, self._cores)
            for name, losses in zip(tried, without, strict=True):
                gains = losses - whole
                error = gains.std() * np.sqrt(len(gains))
                if gains.sum() < max(_LEAST_GAIN, _STANDARD_ERRORS * error):
                    needless[name] = gains.sum()
            if not needless:
                break
            least = min(needless.values())
            names.remove(next(name for name in needless if needless[name] < least + _LEAST_GAIN))
        return names

    def is_surely_better(
        self, names: Sequence[str], other: "Calibration", theirs: Sequence[str]
    ) -> bool:
        """Tell whether some members beat others on the same documents by more than chance.

        They must lower the loss, and the interval of their lead in micro-F1 must lie above 0.
        """
        if self._blender.losses(names).sum() >= other._blender.losses(theirs).sum():
            return False
        tallies = tally_of(self.tune(names).outcome), tally_of(other.tune(theirs).outcome)
        return lead(*(by_group(own, self._copies.groups) for own in tallies))["micro_f1"]["low"] > 0

    def without(self, documents: Dataset) -> "Calibration":
        """Return the same for all but some of the documents."""
        rows = ~documents.has(self.documents)
        logits = {name: own[rows] for name, own in self.logits.items()}
        return Calibration(self.documents[rows], logits, self._members, self._policy, self._cores)

    def tune(self, names: Sequence[str]) -> TunedModel:
        """Blend the named members and tune their rule. Also return what that does here.

        Ever commoner labels are left to the members that need few examples, until the macro-F1 is
        no lower than theirs alone.
        """
        if tuple(names) not in self._results:
            self._results[tuple(names)] = self._tune_trust(names)
        return self._results[tuple(names)]

    def _tune_trust(self, names: Sequence[str]) -> TunedModel:
        frugal = self._blender.frugal(names)
        if len(frugal) in (0, len(names)):
            return self._tune_rule(names, HALF_TRUSTS[0])
        to_match, best = self.tune(frugal).outcome.counts.macro_f1, -1.0
        for half_trust in HALF_TRUSTS:
            tried = self._tune_rule(names, half_trust)
            if (score := tried.outcome.counts.macro_f1) > best:
                best, result, self._half_trusts[tuple(names)] = score, tried, half_trust
            if best >= to_match:
                break
        return result

    def _tune_rule(self, names: Sequence[str], half_trust: int) -> TunedModel:
        blend = self._blender.blend(names, half_trust=half_trust)
        policy, truth = self._policy, self._truth
        scores = blend(self.logits)
        ranking = Ranking.of(scores, truth)
        goal_rule = policy.goal_rule(ranking, self._structure)
        model = Model(self.documents.labels, {n: self._members[n] for n in names}, blend, goal_rule)
        labelling = self._manifest.relabelling, self._structure.is_single
        bundle = Bundle(model, policy, goal_rule, ranking, *labelling)
        bundle = replace(bundle, sample=ScoreSample.of(scores, truth)).with_policy(policy)
        rule = bundle.model.rule
        return TunedModel(bundle, Outcome(scores, rule.chosen(scores), truth, ranking, rule))

    def tune_with_each_alone(self, names: Sequence[str]) -> Bundle:
        """Return the model from `tune`, with one for each of several members to compare it to."""
        sources = self._sources_of_each_alone()
        jobs = [*((own, [name]) for name, own in sources.items()), (self, list(names))]
        bundles = []
        with log.progress("Calibrating", len(jobs), "models") as advance:
            for tuned in in_parallel(lambda job: job[0].tune(job[1]), jobs, self._cores):
                bundles.append(tuned.bundle)
                advance(1)
        bundle, alone = bundles.pop(), dict(zip(sources, bundles, strict=True))
        return replace(bundle, alone=alone)

    def _sources_of_each_alone(self) -> dict[str, "Calibration"]:
        """Return where each of several members has its held-out logits."""
        first_fold = self._first_fold or self
        names = self._members if len(self._members) > 1 else ()
        return {name: self if name in self.logits else first_fold for name in names}

    def evaluate(self, names: Sequence[str]) -> tuple[Evaluation, Interval]:
        """Return a model's scores beside each member's, and the micro-F1 to expect of it.

        Tuning flatters, so the intervals come from `_untuned_tally`.
        """
        (bundle, outcome), untuned = self.tune(names), self._untuned_tally(names)
        rivals, ours, copies = {}, tally_of(outcome), self._copies
        for name, own in self._sources_of_each_alone().items():
            theirs, rows = own.tune([name]).outcome, own.documents.has(self.documents)
            leads = lead(ours[rows], tally_of(theirs))
            for metric, (low, high) in forecast(untuned[rows], own._untuned_tally([name])).items():
                seen = leads[metric]["difference"]
                leads[metric] |= {"low": min(low, seen), "high": max(high, seen)}
            rivals[name] = Rival(own._copies.measure(theirs), leads)
        evaluation = Evaluation.of(outcome, rivals, self.documents.batches(), copies, bundle)
        return evaluation, forecast(self._by_new_group(untuned))["micro_f1"]

    def untuned_micro_f1(self, names: Sequence[str]) -> tuple[float, Ends]:
        """Return a model's score with its interval, free of the flattery of tuning."""
        return score_with_interval(self._by_new_group(self._untuned_tally(names)))

    def _by_new_group(self, tallies: np.ndarray) -> np.ndarray:
        """Sum a tally over each group of copies that the members have not learnt."""
        is_new = ~self._copies.is_learnt | self._copies.is_learnt.all()
        return by_group(tallies[is_new], self._copies.groups[is_new])

    def _untuned_tally(self, names: Sequence[str]) -> np.ndarray:
        """Tally each slice of the documents under a blend and thresholds from the other slices."""
        blender, truth, policy = self._blender, self._truth, self._policy
        slices = [blender.slice_of == number for number in range(blender.slices)]
        order = np.argsort(np.argsort(blender.slice_of, kind="stable"))
        half_trust = self._half_trusts.get(tuple(names), HALF_TRUSTS[0])
        by_slice = [
            blender.blend(names, number, half_trust)(
                {name: self.logits[name][rows] for name in names}
            )
            for number, rows in enumerate(slices)
        ]
        scores, tallies = Scores.concatenate(by_slice)[order], []
        for rows, own in zip(slices, by_slice, strict=True):
            ranking = Ranking.of(scores[~rows], truth[~rows])
            goal_rule = policy.goal_rule(ranking, self._structure)
            rule = policy.constrain(goal_rule, ranking, self.documents.labels)
            tallies.append(tally(rule.chosen(own), truth[rows], own))
        return np.concatenate(tallies)[order]
