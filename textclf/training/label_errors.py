"""Likely label errors in a whole corpus, each document scored by a model that never saw it."""

from collections.abc import Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np

from textclf.config import Config
from textclf.corpus.label_files import DESCRIPTIONS_KEY
from textclf.datasets.dataset import Dataset
from textclf.datasets.split import NOT_TEST
from textclf.evaluation.suggestion_files import Suggestion
from textclf.members import member_class
from textclf.model.model import Model
from textclf.runs.run import Run
from textclf.scoring.decision import DecisionRule
from textclf.scoring.metrics import Outcome
from textclf.scoring.mistakes import MOST_SUSPECTS, find_mistakes
from textclf.scoring.policy import Policy
from textclf.scoring.scores import Scores
from textclf.system import log
from textclf.system.scratch import scratch_folder
from textclf.system.storage import user_path
from textclf.training.ensemble import Ensemble
from textclf.training.folds import CrossValidation, split_into_folds
from textclf.training.plan import Plan
from textclf.training.workplaces import Workplaces

_FOLDS = 5


class Doubt(NamedTuple):
    """A document whose labels may be wrong."""

    row: int
    reason: str


def likely_errors(run: Run, dataset: Dataset, model: Model, config: Config) -> list[Suggestion]:
    """List the likeliest first. Each keeps its given labels, and its reason says what to check."""
    checked = dataset.part(*NOT_TEST)
    outcome = held_out_outcome(run, checked, model, config.threads)
    doubts = _doubts(outcome, dataset, config.suggest.count)
    rows = sorted(own.row for own in doubts)
    documents = dict(zip(rows, chain(*checked[np.array(rows, int)].batches()), strict=True))
    return [Suggestion.of(documents[row], documents[row].labels, reason) for row, reason in doubts]


def find_doubts(ensemble: Ensemble) -> list[Doubt]:
    """List the likely errors in all that an ensemble without a test part was given."""
    calibration, dataset = ensemble.calibration, ensemble.dataset
    logits = calibration.logits
    if len(calibration.documents) < len(dataset):
        first = {name: own.logits for name, own in ensemble.fitted.items()}
        validation = CrossValidation(ensemble.plan, ensemble.kept, ensemble.places)
        logits = validation.logits(split_into_folds(dataset, _FOLDS), first)
    model = calibration.tune(ensemble.kept).bundle.model
    return _doubts(_plain_outcome(model, logits, dataset), dataset, MOST_SUSPECTS)


def _doubts(outcome: Outcome, dataset: Dataset, count: int) -> list[Doubt]:
    is_single, doubts = dataset.shards.manifest.summary.is_single_label, []
    for case in find_mistakes(outcome, count).suspects:
        name = dataset.labels[case.label]
        question = (
            f"remove {name}" if case.is_given else f"{name} instead" if is_single else f"add {name}"
        )
        doubts.append(Doubt(case.row, f"{question}? It scores {case.score:.2f}"))
    return doubts


def held_out_outcome(run: Run, checked: Dataset, model: Model, threads: int | None) -> Outcome:
    """Return the whole model's outcome on the training and validation parts.

    A run with folds has such scores. For any other, its members are cross-validated. The test part
    is left alone: mending only the errors that a model sees there would flatter that model.
    """
    documents, logits = run.held_out(checked.whole) or (checked.part("valid"), {})
    if len(documents) < len(checked):
        valid = checked.part("valid")
        first = {
            name: logits[name][valid.has(documents)]
            if logits
            else member.logits_of(valid, model.cores)
            for name, member in model.members.items()
        }
        logits = _cross_validate(run, checked, first, threads)
    return _plain_outcome(model, logits, checked)


def _plain_outcome(model: Model, logits: Mapping[str, Scores], checked: Dataset) -> Outcome:
    """Choose labels by a score of a half. What is likely does not depend on the user's rule."""
    scores, rule = model.blend(logits), DecisionRule(np.full(len(model.labels), 0.5))
    return Outcome.of(scores, rule.chosen(scores), checked.truth, rule)


def _cross_validate(
    run: Run, checked: Dataset, first: dict[str, Scores], threads: int | None
) -> dict[str, Scores]:
    """Fit the members as the run did, on each further fold. `first` are the run's own logits."""
    titles = " and the ".join(member_class(name).title for name in first)
    log.info(f"To score every document unseen, the {titles} will be trained in {_FOLDS} folds.")
    settings = run.settings()
    keys: dict[str, object] = {
        "model.members": list(first),
        "model.baseline": False,
        "train.distill": False,
    }
    if history := run.metrics().history:
        keys["train.epochs"] = history.best_epoch
    if not user_path(str(settings.keys[DESCRIPTIONS_KEY])).is_file():
        keys[DESCRIPTIONS_KEY] = None
    plan = Plan.of(settings.with_keys(keys | {"threads": threads}), Policy())
    with scratch_folder() as folder:
        validation = CrossValidation(plan, list(first), Workplaces(Run(folder)))
        return validation.logits(split_into_folds(checked, _FOLDS), first)
