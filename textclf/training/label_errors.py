"""Likely label errors in a whole corpus, each document scored by a model that never saw it."""

import numpy as np

from textclf.config import Config, Goal
from textclf.datasets.dataset import Dataset
from textclf.datasets.split import NOT_TEST
from textclf.evaluation.suggestions import Suggestion
from textclf.model.model import Model
from textclf.runs.run import Run
from textclf.scoring.metrics import Outcome
from textclf.scoring.mistakes import find_mistakes
from textclf.scoring.policy import Policy
from textclf.system import log
from textclf.system.scratch import scratch_folder
from textclf.system.stopwatch import Stopwatch
from textclf.training.calibration import HeldOut
from textclf.training.fitting import cross_validate, fit_members, settled
from textclf.training.plan import Plan
from textclf.training.training import workplaces

_FOLDS, _LINEAR = 5, "baseline"


def likely_errors(run: Run, dataset: Dataset, model: Model, config: Config) -> list[Suggestion]:
    """List the likeliest first. Each keeps its given labels, and its reason says what to check."""
    checked, labels = dataset.part(*NOT_TEST), dataset.labels
    cases = find_mistakes(
        held_out_outcome(run, checked, model, config.threads), config.suggest.count
    ).suspects
    rows = sorted(case.row for case in cases)
    documents = dict(zip(rows, checked[np.array(rows, int)].documents(), strict=True))
    suggestions = []
    for case in cases:
        document, verb = documents[case.row], "remove" if case.is_given else "add"
        reason = f"{verb} {labels[case.label]}? It scores {case.score:.2f}"
        if dataset.shards.manifest.summary.is_single_label and not case.is_given:
            reason = f"{labels[case.label]} instead? It scores {case.score:.2f}"
        suggestions.append(Suggestion(document.id, document.text, list(document.labels), reason))
    return suggestions


def held_out_outcome(run: Run, checked: Dataset, model: Model, threads: int | None) -> Outcome:
    """Return the outcome on the training and validation parts.

    A run with folds has such scores. For any other, the linear member is cross-validated. The test
    part is left alone: mending only the errors that a model sees there would flatter that model.
    """
    held_out = run.held_out(checked.whole)
    if held_out and len(held_out[0]) == len(checked):
        scores = model.blend(held_out[1])
        return Outcome.of(scores, model.rule.chosen(scores), checked.truth, model.rule)
    log.info(f"To score every document unseen, the linear member is trained in {_FOLDS} folds.")
    keys = Config().flat() | {"model.members": [_LINEAR], "threads": threads}
    plan = Plan.of(keys, Policy(goal=Goal()), {})
    with scratch_folder() as folder:
        places = workplaces(plan, Run(folder), Stopwatch())
        fitted = fit_members(plan, checked, places)
        logits = cross_validate(settled(plan, fitted, fitted), fitted, checked, _FOLDS, places)
    return HeldOut(checked, logits, {_LINEAR: fitted[_LINEAR].member}, plan.policy).tuned(
        [_LINEAR]
    )[1]
