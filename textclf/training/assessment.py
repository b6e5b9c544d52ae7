"""All that only describes a model: its scores, its learning curve, and what each step gained."""

from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from textclf.datasets.dataset import Dataset
from textclf.datasets.split import NOT_TEST
from textclf.evaluation.evaluating import Evaluation, evaluate_test_part, unknown_label_notes
from textclf.model.bundle import Bundle
from textclf.model.model import Model
from textclf.model.profile import TrainingProfile
from textclf.runs.metrics import Distillation, Gain, ModelLabels, RunMetrics, SizePoint
from textclf.runs.run import sample_texts
from textclf.scoring.comparison import agreement, lead, tally_of
from textclf.scoring.ranking import Ranking
from textclf.scoring.scores import LONG_TAIL, Scores
from textclf.scoring.thresholds import FEW_DOCUMENTS
from textclf.system import log
from textclf.system.stopwatch import Stopwatch
from textclf.text.clusters import Clusters
from textclf.text.known_words import CommonWords, KnownWords
from textclf.text.texts import Texts
from textclf.training.calibration import Calibration
from textclf.training.column_notes import column_gains
from textclf.training.continuing import compare_with_earlier
from textclf.training.ensemble import Ensemble
from textclf.training.lessons import LessonTexts
from textclf.training.plan import token_notes

_COMPARED_AFTER_REFIT, _STEADYING = 2000, 3  # The second keeps rare labels' offsets near zero.
# The learning curve. Each size is four times the last, so all cost a third of the member's own fit.
_STEP, _SMALLER_SIZES, _FEWEST_DOCUMENTS = 4, 3, 12
_MOST_TOKENS_LEARNT, _MOST_TOKENS_SCORED, _FEWEST_SCORED = 500_000, 300_000, 200
_CHARACTERS_PROFILED = 5000
_PROFILED_TRAINING, _PROFILED_VALIDATION = 20_000, 2000  # documents whose words are counted
_IMITATOR = "imitator"
_TIMED_TEXTS, _TIMED_SECONDS, _FIRST_TIMED = 4000, 0.5, 32


@dataclass(frozen=True)
class Assessment:
    """What is known of a model. A first model has seen no labels, and so has no scores."""

    metrics: RunMetrics
    samples: Texts  # on which an export is checked
    held_out: Calibration | None = None
    parts: dict[str, Evaluation] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)  # that the report repeats
    words: KnownWords | None = None  # This and the next tell drift.
    profile: TrainingProfile | None = None


def assess(bundle: Bundle, ensemble: Ensemble) -> Assessment:
    """Score the model that an ensemble came to, and warn of what weakens the scores."""
    plan, dataset, stage = ensemble.plan, ensemble.dataset, ensemble.places.stopwatch.stage
    with stage("calibration"), log.thread_pool(min(plan.hardware.cores, 2)) as aside:
        on_held_out = aside.submit(ensemble.calibration.evaluate, ensemble.kept)
        curve = aside.submit(_learning_curve, ensemble.teacher or ensemble)
        profiles, parts = aside.submit(_profiles, bundle.model, ensemble), {}
        if len(dataset.part("test")):
            with stage("test"):
                learnt = dataset.part(*plan.learnt_parts)
                parts["test"] = evaluate_test_part(dataset, learnt, bundle)
        valid, expected = on_held_out.result()
        parts = {"valid": valid} | parts
        before_refit = ensemble.calibration.tune(ensemble.kept).bundle.model
        change = compare_with_earlier(plan, before_refit, dataset)
    teacher = ensemble.teacher if plan.distills else None
    distillation = _distillation(teacher, bundle.model) if teacher else None
    sources = [dataset.shards.manifest.pretrained, *(m.source for m in bundle.members.values())]
    sources += distillation.pretrained if distillation else []
    positive = [*parts.values()][-1].standings.main.get("positive_class")
    metrics = RunMetrics(
        {name: part.standings for name, part in parts.items()},
        {name: own.seconds for name, own in ensemble.fitted.items()},
        next((own.history for own in ensemble.fitted.values() if own.history), None),
        plan.settings.config["threshold"],
        bundle.model.unreachable_labels,
        dropped_members=bundle.dropped,
        folds=plan.folds,
        refit=plan.refits,
        expected_micro_f1=expected,
        pretrained=sorted(set(filter(None, sources))),
        change=change,
        learning_curve=curve.result(),
        distillation=distillation,
        unlabelled_gain=None if plan.distills else _gain_of_unlabelled(ensemble),
        positive_label=None if positive is None else dataset.labels[positive],
        column_gains=column_gains(ensemble),
        model_labels=_worth_of_model_labels(ensemble.teacher or ensemble),
    )
    warnings = [*(change.warnings() if change else ()), *_warn(bundle, ensemble, parts)]
    samples = sample_texts(dataset.part("valid").batches())
    return Assessment(metrics, samples, ensemble.calibration, parts, warnings, *profiles.result())


def _profiles(model: Model, ensemble: Ensemble) -> tuple[KnownWords, TrainingProfile]:
    """Sum up the training documents, for new ones to be compared with."""
    dataset = ensemble.dataset
    training, validation = (
        [text[:_CHARACTERS_PROFILED] for text in dataset.part(part).sample(most).texts()]
        for part, most in (("train", _PROFILED_TRAINING), ("valid", _PROFILED_VALIDATION))
    )
    words, truth = CommonWords.of(training), dataset.part(*ensemble.plan.learnt_parts).truth
    shares = (model.hierarchy.complete(truth) if model.hierarchy else truth).mean(axis=0)
    refit = ensemble.plan.refits, _refit_offsets(model, ensemble)
    return KnownWords.of(words, validation), TrainingProfile(Clusters.of(words), shares, *refit)


def _refit_offsets(model: Model, ensemble: Ensemble) -> np.ndarray:
    """Return how far a refit moved each label's log odds, on documents that both fits learnt."""
    if not ensemble.refitted or ensemble.plan.folds:  # The folds' scores are those of several fits.
        return np.zeros(len(model.labels))
    texts = ensemble.dataset.part("train").sample(_COMPARED_AFTER_REFIT).read_texts()
    first = model.with_members({name: own.member for name, own in ensemble.fitted.items()})
    before, after = (own.scores(texts) for own in (first, model))

    def total(scores: Scores, values: np.ndarray) -> np.ndarray:
        return np.bincount(scores.all_labels.ravel(), values.ravel(), len(model.labels))

    slopes = sum(total(own, own.values * (1 - own.values)) for own in (before, after)) / 2
    return (total(after, after.values) - total(before, before.values)) / (slopes + _STEADYING)


def _warn(bundle: Bundle, ensemble: Ensemble, parts: dict[str, Evaluation]) -> list[str]:
    """Print the warnings, and return those that the report repeats."""
    if (documents := len(ensemble.calibration.documents)) < FEW_DOCUMENTS:
        log.warn(
            f"With only {documents} validation documents, the thresholds and the scores are "
            f"rough. Add documents{'' if ensemble.plan.folds else ', or raise split.valid'}."
        )
    notes = bundle.rule_warnings()
    trainers, settings = ensemble.plan.trainers, ensemble.plan.settings
    if any(trainers[name].reads_tokens for name in bundle.model.members):
        notes += [
            own
            for own in token_notes(settings.keys, ensemble.dataset.shards)
            if own not in settings.notes
        ]
    if test := parts.get("test"):
        notes += [f"In the test part, {note}" for note in unknown_label_notes(test)]
    for note in notes:
        log.warn(note)
    return notes


def _learning_curve(ensemble: Ensemble) -> list[SizePoint]:
    """Fit the last quick member on a few samples of the training part, and score all alike."""
    plan, dataset = ensemble.plan, ensemble.dataset
    train, valid = dataset.part("train"), dataset.part("valid")
    documents_a_token = len(train) / dataset.shards.split("train").tokens
    most = min(len(train) // _STEP, int(_MOST_TOKENS_LEARNT * documents_a_token))
    quick = [name for name, trainer in plan.trainers.items() if trainer.is_quick]
    is_long_tailed = len(train.labels) > LONG_TAIL  # Each fit then costs much, however small.
    if not quick or most < (len(train.labels) if is_long_tailed else _FEWEST_DOCUMENTS):
        return []
    scored = valid.sample(max(int(_MOST_TOKENS_SCORED * documents_a_token), _FEWEST_SCORED))
    name, sample = quick[-1], train.sample(most + 1)
    trainer, place = plan.trainers[name], ensemble.places.for_first_fit(plan, name)

    def point(documents: Dataset, logits: Scores) -> SizePoint:
        curve = Ranking.of(logits.sigmoid(), scored.truth).curve()
        return SizePoint(len(documents), float(np.max(curve.f1, initial=0)))

    points = [point(train, ensemble.fitted[name].logits[scored.has(valid)])]
    while len(points) <= _SMALLER_SIZES and len(sample) >= _FEWEST_DOCUMENTS and sample.truth.nnz:
        with log.quiet():
            points.append(point(sample, trainer.fit(sample, scored, place).logits))
        sample = sample[:0] if is_long_tailed else sample[::_STEP]
    return points[::-1] if len(points) > 1 else []


def _distillation(teacher: Ensemble, student: Model) -> Distillation:
    """Score the teacher as the student was scored, and time both."""
    (bundle, outcome), dataset = teacher.calibration.tune(teacher.kept), teacher.dataset
    model = replace(bundle.model.with_members(teacher.refitted), cores=student.cores)
    scores = {"valid": outcome.counts.micro_f1}
    if len(dataset.part("test")):
        learnt = dataset.part(*teacher.plan.learnt_parts)
        test = evaluate_test_part(dataset, learnt, replace(bundle, model=model))
        scores["test"] = test.standings.main["micro_f1"]
    rates = (_documents_a_second(own, dataset) for own in (model, student))
    sources = [member.source for member in model.members.values() if member.source]
    return Distillation(teacher.kept, sources, LessonTexts.of(dataset).size, scores, *rates)


def _documents_a_second(model: Model, dataset: Dataset) -> float:
    """Time a model on ever more of some documents, until that takes long enough to tell."""
    texts, count = dataset.sample(_TIMED_TEXTS).read_texts(), _FIRST_TIMED
    while True:
        some, stopwatch = texts[np.arange(count) % len(texts)], Stopwatch()
        model.scores(some)
        if stopwatch.seconds > _TIMED_SECONDS or count > _TIMED_TEXTS:
            return count / stopwatch.seconds
        count *= 4


def _gain_of_unlabelled(ensemble: Ensemble) -> Gain | None:
    """Measure the model against the members that read no unlabelled text, if any other did."""
    untaught = ensemble.teacher or ensemble
    calibration, trainers = untaught.calibration, ensemble.plan.trainers
    plain = [name for name in calibration.logits if not trainers[name].reads_unlabelled]
    if len(plain) in (0, len(calibration.logits)):
        return None
    without = calibration.tune([name for name in plain if name in untaught.kept] or plain).outcome
    difference = lead(tally_of(ensemble.outcome), tally_of(without))["micro_f1"]
    return Gain(len(ensemble.dataset.unlabelled_texts()), **difference)


def _worth_of_model_labels(ensemble: Ensemble) -> ModelLabels | None:
    """Compare a language model's answers with people's, and the model with one that lacks them."""
    calibration, dataset = ensemble.calibration, ensemble.dataset
    others = [name for name in calibration.logits if name != _IMITATOR]
    if _IMITATOR not in calibration.logits or not others:
        return None
    without = calibration.tune([name for name in others if name in ensemble.kept] or others).outcome
    difference = lead(tally_of(ensemble.outcome), tally_of(without))["micro_f1"]
    relabel, typical = (
        dataset.shards.manifest.relabelling,
        dataset.part(*NOT_TEST).without_suggested(),
    )
    pairs = [
        (own.labels, relabel(own.model_labels))
        for own in chain(*typical.batches())
        if own.model_labels is not None
    ]
    agreed = agreement(pairs) if pairs else None
    return ModelLabels(len(dataset.model_labelled()), len(pairs), agreed, **difference)
