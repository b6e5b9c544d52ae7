"""From members' held-out logits to models: which members to keep, their blend, the thresholds."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from textclf.members.base import Member, TrainingJob
from textclf.model.model import Model
from textclf.scoring.blend import blended
from textclf.scoring.blending import Blender
from textclf.scoring.decision import DecisionRule
from textclf.scoring.outcome import Outcome
from textclf.scoring.ranking import Ranking
from textclf.scoring.sample import ScoreSample
from textclf.scoring.scores import Scores
from textclf.scoring.structure import LabelStructure
from textclf.scoring.untuned import untuned_tally

# What a member must take off the blend's loss: in nats for each true label, and beyond chance.
_LEAST_GAIN, _STANDARD_ERRORS = 0.01, 1.65


class Calibrator:
    """Makes models of any of the members that have `logits` for these parts of the shards."""

    def __init__(
        self,
        members: Mapping[str, Member],
        logits: Mapping[str, Scores],
        parts: tuple[str, ...],
        job: TrainingJob,
    ) -> None:
        self.logits, self.parts = logits, parts
        self._members, self._job = members, job
        manifest = job.shards.manifest
        self._structure = LabelStructure.of(
            job.shards.labels, manifest.relabelling, manifest.summary.is_single_label
        )
        self._policy = job.policy
        self._truth = job.shards.for_folds().truth(*parts).matrix
        only_rescale = len(members) == 1 and all(m.only_rescaled for m in members.values())
        support = None if only_rescale else job.shards.label_counts("train")
        data_hungry = [name for name, member in members.items() if member.is_data_hungry]
        self._blender = Blender(
            logits, self._truth, support, data_hungry, self._structure.is_single
        )

    def useful(self, droppable: Sequence[str]) -> list[str]:
        """Return the members that are left once those that add nothing have been dropped.

        A blend is judged on documents that it was not fitted to. Of two members that make each
        other needless, the earlier in `droppable` goes, unless it is clearly the better one.
        """
        names = list(self.logits)
        while len(names) > 1:
            whole, needless = self._blender.losses(names), {}
            for name in (name for name in droppable if name in names):
                gains = self._blender.losses([other for other in names if other != name]) - whole
                error = gains.std() * np.sqrt(len(gains))
                if gains.sum() < max(_LEAST_GAIN, _STANDARD_ERRORS * error):
                    needless[name] = gains.sum()
            if not needless:
                break
            least = min(needless.values())
            names.remove(next(name for name in needless if needless[name] < least + _LEAST_GAIN))
        return names

    @contextmanager
    def fitted(self, names: Sequence[str]) -> Iterator[tuple[Model, Outcome]]:
        """Yield a model of the named members, and what it does on the held-out documents."""
        config, shards, blend = self._job.config, self._job.shards, self._blender.blend(names)
        members = {name: self._members[name] for name in names}
        with blended(blend, self.logits) as scores:
            ranking = Ranking.of(scores, self._truth)
            goal_rule = self._policy.goal_rule(ranking, self._structure)
            model = Model(
                *(config.model, shards.labels, members, blend, goal_rule, ranking),
                relabelling=shards.manifest.relabelling,
                is_single_label=shards.manifest.summary.is_single_label,
                policy=self._policy,
                sample=ScoreSample.of(scores, self._truth),
            ).following(self._policy)
            yield model, Outcome(scores, self._truth, ranking, model.rule)

    def untuned(self, names: Sequence[str]) -> np.ndarray:
        """Return that model's tally as it would be if it had been tuned on other documents."""
        logits = {name: self.logits[name] for name in names}
        return untuned_tally(self._blender, logits, self._truth, self._tuned_rule)

    def _tuned_rule(self, ranking: Ranking) -> DecisionRule:
        goal_rule = self._policy.goal_rule(ranking, self._structure)
        return self._policy.constrained(goal_rule, ranking, self._job.shards.labels)
