"""The whole of training, from a plan and a dataset to a finished run."""

from textclf.datasets.dataset import Dataset
from textclf.system import log
from textclf.training.assessment import assess
from textclf.training.ensemble import Ensemble, fit_ensemble
from textclf.training.plan import Plan
from textclf.training.publishing import publish
from textclf.training.teaching import refit_taught, teach
from textclf.training.workplaces import Workplaces


def train(plan: Plan, dataset: Dataset, places: Workplaces) -> None:
    """Fit the members, blend and tune them on held-out documents, score the model, and save it."""
    stage = places.stopwatch.stage
    ensemble = fit_ensemble(plan, dataset, places)
    if plan.teaches:
        with stage("teaching"):
            ensemble = teach(ensemble)
    if plan.refits:
        with stage("refit"):
            ensemble = refit(ensemble)
    with stage("calibration"):
        log.info("Calibrating and tuning thresholds.")
        bundle = ensemble.tune()
    publish(bundle, assess(bundle, ensemble), plan, places)


def refit(ensemble: Ensemble) -> Ensemble:
    """Have the kept members learn the validation part too. Their blend and thresholds stay."""
    if ensemble.teacher:
        return refit_taught(ensemble, ensemble.teacher)
    return ensemble.refit_members(ensemble.kept)
