"""Have the blended members teach the linear one: to distil them, or to use unlabelled texts.

The student is judged on labels that people gave. For each group of held-out documents there is a
student of its own, and neither it, nor its teacher, nor that teacher's blend has seen the group.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from scipy import sparse
from scipy.special import logit

from textclf.config import Goal
from textclf.datasets.dataset import Dataset
from textclf.datasets.split import NOT_TEST
from textclf.evaluation.evaluating import evaluate_test_part
from textclf.members.base import Fitted, Lessons, Member
from textclf.model.model import Model
from textclf.runs.metrics import Distillation, Gain
from textclf.scoring.comparison import lead, tally_of
from textclf.scoring.guesses import soft_labels
from textclf.scoring.metrics import Outcome
from textclf.scoring.scores import Scores
from textclf.scoring.thresholds import tune_thresholds
from textclf.system import log
from textclf.system.stopwatch import Stopwatch
from textclf.training.calibration import HeldOut
from textclf.training.fitting import Places, fold_numbers, lesson_logits, settled
from textclf.training.lessons import LessonTexts
from textclf.training.plan import Plan

_DOUBT = 1.5  # log odds to either side of the teacher's threshold, within which a label is soft
_MOST_FOR_CHARACTERS = 5_000_000
_EPSILON = 1e-6
_TIMED_TEXTS, _TIMED_SECONDS, _FIRST_TIMED = 4000, 0.5, 32


@dataclass(frozen=True)
class Teacher:
    """The members that a model would keep, with their held-out logits."""

    plan: Plan
    fitted: Mapping[str, Fitted]
    held_out: HeldOut
    names: Sequence[str]
    places: Places

    def students(self) -> tuple[dict[str, Fitted], HeldOut]:
        """Return the quick members, one of them taught, and their logits for the same documents."""
        log.info(f"Teaching the linear baseline from {self._texts.size:,} texts.")
        documents, stopwatch = self.held_out.documents, Stopwatch()
        first = self._logits({name: self.fitted[name].member for name in self.names})
        blocks, rows = [], []
        for train, group, logits in self._groups(first):
            others = self.held_out.without(group) if len(group) < len(documents) else self.held_out
            blocks.append(self._taught(train, group, logits, others).logits)
            rows.append(group.rows)
        whole = documents.whole
        student = self._taught(whole.part("train"), whole.part("valid"), first, self.held_out)

        quick = [name for name in self.held_out.logits if self.plan.members[name].is_quick]
        fitted = {name: self.fitted[name] for name in quick}
        fitted[self._student] = student._replace(seconds=stopwatch.seconds)
        logits = {name: self.held_out.logits[name] for name in quick}
        logits[self._student] = Scores.joined(blocks)[np.argsort(np.concatenate(rows))]
        members = {name: own.member for name, own in fitted.items()}
        return fitted, HeldOut(documents, logits, members, self.plan.policy)

    def refitted_students(self, members: Mapping[str, Member]) -> dict[str, Member]:
        """Return members that were fitted on everything, after they have taught the student."""
        everything, logits = self.held_out.documents.whole.part(*NOT_TEST), self._logits(members)
        student = self._taught(everything, everything[:1], logits, self.held_out)
        return {**members, self._student: student.member}

    def beside(self, student: Model, refitted: Mapping[str, Member]) -> Distillation:
        """Score the teacher as the student was scored, and time both."""
        bundle, outcome = self.held_out.tuned(self.names)
        model = replace(bundle.model.with_members(refitted), cores=student.cores)
        scores, whole = {"valid": outcome.counts.micro_f1}, self.held_out.documents.whole
        if len(whole.part("test")):
            learnt = whole.part(*self.plan.learnt_parts)
            test = evaluate_test_part(whole, learnt, replace(bundle, model=model))
            scores["test"] = test.standings.main["micro_f1"]
        rates = (documents_a_second(own, whole) for own in (model, student))
        sources = [member.source for member in model.members.values() if member.source]
        return Distillation(list(self.names), sources, self._texts.size, scores, *rates)

    def gain_of_unlabelled(self, outcome: Outcome) -> Gain | None:
        """Measure a model against the members that read no unlabelled text, if any other did."""
        plain = [
            name for name in self.held_out.logits if not self.plan.members[name].reads_unlabelled
        ]
        if self.plan.distills or len(plain) in (0, len(self.held_out.logits)):
            return None
        without = self.held_out.tuned([name for name in plain if name in self.names] or plain)[1]
        texts = len(self.held_out.documents.unlabelled_texts())
        return Gain(texts, **lead(tally_of(outcome), tally_of(without))["micro_f1"])

    def _groups(
        self, first: Mapping[str, Scores]
    ) -> Iterator[tuple[Dataset, Dataset, Mapping[str, Scores]]]:
        """Yield what a student learns, what it is scored on, and its teacher's logits."""
        documents = self.held_out.documents
        whole, valid = documents.whole, documents.part("valid")
        if not self.plan.folds:
            is_odd = np.unique(valid.groups, return_inverse=True)[1] % 2 > 0
            halves = valid[~is_odd], valid[is_odd]
            yield from ((whole.part("train"), half, first) for half in halves if len(half))
            return
        trainers = settled(self.plan, self.fitted, self.names)
        numbers = fold_numbers(documents, self.plan.folds)
        for number in np.unique(numbers).tolist():
            fold = documents[numbers == number]
            is_first = np.array_equal(fold.rows, valid.rows)
            logits = first if is_first else lesson_logits(trainers, self.places, number, fold)
            yield whole.part(*NOT_TEST).without_copies(fold), fold, logits

    def _logits(self, members: Mapping[str, Member]) -> dict[str, Scores]:
        return {name: self._texts.logits(members[name], self.plan.cores) for name in self.names}

    def _taught(
        self, train: Dataset, valid: Dataset, logits: Mapping[str, Scores], tuning: HeldOut
    ) -> Fitted:
        """Fit the student on some documents, and on the teacher's labels for the lessons."""
        bundle, outcome = tuning.tuned(self.names)
        threshold = logit(
            np.clip(tune_thresholds(outcome.ranking, Goal())[0], _EPSILON, 1 - _EPSILON)
        )
        is_used = self._texts.allowed_beside(train)
        log_odds = bundle.model.blend.log_odds(logits)[is_used]
        shares = soft_labels((log_odds.values - threshold) / _DOUBT)
        marked = log_odds.matrix(shares > 0)
        targets = sparse.csr_array(
            (shares[shares > 0], marked.indices, marked.indptr), marked.shape
        )
        trainer = settled(self.plan, self.fitted, [self._student])[self._student]
        # With many lessons, runs of characters add little, and take most of the time.
        if sum(map(len, chain(*self._texts.pieces))) > _MOST_FOR_CHARACTERS:
            trainer = trainer.with_keys({"train.linear_characters": False})
        place = replace(
            self.places[self._student], lessons=Lessons(self._texts.pieces, is_used, targets)
        )
        return trainer.fit(train, valid, place)

    @property
    def _texts(self) -> LessonTexts:
        return LessonTexts.of(self.held_out.documents)

    @property
    def _student(self) -> str:
        return next(name for name, own in self.plan.members.items() if own.takes_lessons)


def documents_a_second(model: Model, dataset: Dataset) -> float:
    """Time a model on ever more of some documents, until that takes long enough to tell."""
    texts, count = dataset.sample(_TIMED_TEXTS).read_texts(), _FIRST_TIMED
    while True:
        some, stopwatch = texts[np.arange(count) % len(texts)], Stopwatch()
        model.scores(some)
        if stopwatch.seconds > _TIMED_SECONDS or count > _TIMED_TEXTS:
            return count / stopwatch.seconds
        count *= 4
