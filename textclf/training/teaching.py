"""Have the blended members teach the linear one: to distil them, or to use unlabelled texts.

The student is judged on labels that people gave. For each group of held-out documents there is a
student of its own, and neither it, nor its teacher, nor that teacher's blend has seen the group.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import logit

from textclf.config import Goal
from textclf.datasets.dataset import Dataset
from textclf.datasets.split import NOT_TEST
from textclf.members.base import Fitted, Lessons, Member
from textclf.scoring.guesses import soft_labels
from textclf.scoring.scores import Scores
from textclf.scoring.thresholds import tune_thresholds
from textclf.system import log
from textclf.system.stopwatch import Stopwatch
from textclf.training.calibration import Calibration
from textclf.training.ensemble import Ensemble, choose_members
from textclf.training.folds import CrossValidation, join_folds, split_into_folds
from textclf.training.lessons import LessonTexts

_DOUBT = 1.5  # log odds to either side of the teacher's threshold, within which a label is soft
_EPSILON = 1e-6


class _Course(NamedTuple):
    """What one student learns, and what it is scored on."""

    train: Dataset
    valid: Dataset
    logits: Mapping[str, Scores]  # of the teacher's members, for the `LessonTexts`


def teach(teacher: Ensemble) -> Ensemble:
    """Return the quick members with one of them taught, if that was asked for or is better."""
    plan, dataset, tuning = teacher.plan, teacher.dataset, teacher.calibration
    log.info(f"Teaching the linear baseline from {LessonTexts.of(dataset).size:,} texts.")
    stopwatch, name = Stopwatch(), plan.student[0]
    lesson_logits = _label_lessons(teacher, {n: own.member for n, own in teacher.fitted.items()})
    parts, blocks = [], []
    for course in _held_out_courses(teacher, lesson_logits):
        is_all = len(course.valid) == len(tuning.documents)
        others = tuning if is_all else tuning.without(course.valid)
        parts.append(course.valid)
        blocks.append(_fit_student(teacher, course, others).logits)
    course = _Course(dataset.part("train"), dataset.part("valid"), lesson_logits)
    student = _fit_student(teacher, course, tuning)._replace(seconds=stopwatch.seconds)

    quick = [own for own in tuning.logits if plan.trainers[own].is_quick]
    fitted = {own: teacher.fitted[own] for own in quick} | {name: student}
    logits = {own: tuning.logits[own] for own in quick} | {name: join_folds(parts, blocks)}
    members = {n: own.member for n, own in fitted.items()}
    calibration = Calibration(tuning.documents, logits, members, plan.policy, plan.hardware.cores)
    kept = choose_members(plan, calibration)
    if plan.distills or calibration.is_surely_better(kept, tuning, teacher.kept):
        return replace(teacher, fitted=fitted, calibration=calibration, kept=kept, teacher=teacher)
    return teacher


def refit_taught(students: Ensemble, teacher: Ensemble) -> Ensemble:
    """Refit the teacher, and have it teach a student that learns the validation part too."""
    teacher = teacher.refit_members([*teacher.kept, *students.kept])
    everything = teacher.dataset.part(*NOT_TEST)
    course = _Course(everything, everything[:1], _label_lessons(teacher, teacher.refitted))
    student = _fit_student(teacher, course, teacher.calibration).member
    refitted = {**teacher.refitted, teacher.plan.student[0]: student}
    return replace(students, teacher=teacher, refitted=refitted)


def _held_out_courses(teacher: Ensemble, lesson_logits: Mapping[str, Scores]) -> Iterator[_Course]:
    """Yield a course for each fold, or without folds for each half of the validation part."""
    documents, plan = teacher.calibration.documents, teacher.plan
    if not plan.folds:
        is_odd = np.unique(documents.groups, return_inverse=True)[1] % 2 > 0
        for half in filter(len, (documents[~is_odd], documents[is_odd])):
            yield _Course(teacher.dataset.part("train"), half, lesson_logits)
        return
    validation = CrossValidation(plan, teacher.kept, teacher.places)
    for fold in split_into_folds(documents, plan.folds):
        logits = lesson_logits if fold.is_validation_part else validation.lesson_logits(fold)
        yield _Course(fold.training_documents, fold.documents, logits)


def _label_lessons(teacher: Ensemble, members: Mapping[str, Member]) -> dict[str, Scores]:
    texts, cores = LessonTexts.of(teacher.dataset), teacher.plan.hardware.cores
    return {name: texts.logits(members[name], cores) for name in teacher.kept}


def _fit_student(teacher: Ensemble, course: _Course, tuning: Calibration) -> Fitted:
    """Fit the student on a course's documents, and on the teacher's labels for the lessons.

    tuning: gives the teacher its blend and its threshold
    """
    (bundle, outcome), texts = tuning.tune(teacher.kept), LessonTexts.of(teacher.dataset)
    threshold = logit(np.clip(tune_thresholds(outcome.ranking, Goal())[0], _EPSILON, 1 - _EPSILON))
    is_used = texts.is_learnable(course.train)
    log_odds = bundle.model.blend.log_odds(course.logits)[is_used]
    shares = soft_labels((log_odds.values - threshold) / _DOUBT)
    marked = log_odds.matrix(shares > 0)
    targets = sparse.csr_array((shares[shares > 0], marked.indices, marked.indptr), marked.shape)
    _, student = teacher.plan.student
    return student.fit_taught(course.train, course.valid, Lessons(texts.pieces, is_used, targets))
