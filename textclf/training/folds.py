"""Cross-validation: have members score each fold of the documents, fitted on all the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from textclf.datasets.dataset import Dataset
from textclf.datasets.split import NOT_TEST, stratify
from textclf.scoring.scores import Scores
from textclf.system import log, ray
from textclf.system.folders import remove
from textclf.system.pool import Pool
from textclf.training.lessons import LessonTexts
from textclf.training.plan import Plan
from textclf.training.workplaces import Workplaces

_SIZE_TOLERANCE = 0.25  # within which the validation part serves as a fold


class Fold(NamedTuple):
    """Documents that are held out together."""

    number: int  # from 1
    documents: Dataset
    is_validation_part: bool  # which the members' first fit has scored already

    @property
    def training_documents(self) -> Dataset:
        """Those that a model may learn, if it is to be scored on this fold."""
        return self.documents.whole.part(*NOT_TEST).without_copies(self.documents)


def split_into_folds(documents: Dataset, count: int) -> list[Fold]:
    """Divide documents by `fold_numbers`."""
    numbers, valid = fold_numbers(documents, count), documents.part("valid")
    folds = {number: documents[numbers == number] for number in np.unique(numbers).tolist()}
    return [Fold(n, own, np.array_equal(own.rows, valid.rows)) for n, own in folds.items()]


def fold_numbers(documents: Dataset, folds: int) -> np.ndarray:
    """Return int[documents]: each one's fold, counted from 1.

    The validation part is the first fold if it is about the size of one.
    """
    is_valid = documents.part("valid").has(documents)
    is_fold = abs(is_valid.mean() * folds - 1) <= _SIZE_TOLERANCE
    is_left = ~(is_valid & is_fold)
    groups = np.unique(documents[is_left].groups, return_inverse=True)[1]
    sizes = [len(rows) for rows in np.array_split(groups, folds - int(is_fold))]
    numbers, seed = np.ones(len(documents), int), documents.shards.manifest.settings.seed
    numbers[is_left] = folds - stratify(documents[is_left].truth, groups, sizes, seed, pin=False)
    return numbers


def join_folds(parts: Sequence[Dataset], logits: Sequence[Scores]) -> Scores:
    """Put the logits of several sets of documents into the order of the shards."""
    return Scores.concatenate(logits)[np.argsort(np.concatenate([own.rows for own in parts]))]


@dataclass(frozen=True)
class CrossValidation:
    """Fits some members on each fold. Their logits wait among the checkpoints, for a resume."""

    plan: Plan
    names: Sequence[str]  # of the members
    places: Workplaces

    def logits(self, folds: Sequence[Fold], first: Mapping[str, Scores]) -> dict[str, Scores]:
        """Return each member's logits for all folds. `first` are those of the validation part."""
        waiting = [
            fold
            for fold in folds
            if not (fold.is_validation_part or all(self._is_done(n, fold) for n in self.names))
        ]
        self._fit_folds(waiting, folds[-1].number)
        by_fold = [first if fold.is_validation_part else self._load(fold) for fold in folds]
        parts = [fold.documents for fold in folds]
        return {name: join_folds(parts, [own[name] for own in by_fold]) for name in self.names}

    def lesson_logits(self, fold: Fold) -> dict[str, Scores]:
        """Return what the members that were fitted for a fold made of the `LessonTexts`."""
        return self._load(fold, of_lessons=True)

    def _fit_folds(self, folds: Sequence[Fold], count: int) -> None:
        """Fit in turn, or on a Ray cluster side by side."""
        if not (folds and (cluster := ray.current())):
            for fold in folds:
                log.info(f"Fold {fold.number} of {count}.")
                with log.reporting_to(
                    log.HeldMessages(infos=True)
                ):  # Each would repeat the first's.
                    self._fit_fold(fold)
            return
        trainers = self.plan.trainers
        share = cluster.share(len(folds), any(trainers[name].has_epochs for name in self.names))
        sent = CrossValidation(
            replace(self.plan, trainers={n: t.with_keys(share.keys) for n, t in trainers.items()}),
            self.names,
            Workplaces(self.places.run, own_folders=self.places.own_folders),
        )
        log.info(f"Training {len(folds)} further folds, {share.workers} at a time.")
        with Pool.for_cluster(cluster, share) as pool:
            calls = pool.map(CrossValidation._fit_fold, ((sent, fold) for fold in folds), ahead=1)
            for fold, _ in zip(folds, calls, strict=True):
                log.info(f"Fold {fold.number} of {count} is done.")

    def _fit_fold(self, fold: Fold) -> None:
        for name in (name for name in self.names if not self._is_done(name, fold)):
            trainer, title = self.plan.trainers[name], f"fold-{fold.number}"
            place = self.places.for_further_fit(self.plan, name, title, fold.documents)
            fitted = trainer.fit(fold.training_documents, fold.documents, place)
            if self.plan.teaches:
                lessons = LessonTexts.of(fold.documents).logits(fitted.member, trainer.cores)
                lessons.save(self._path(name, fold, of_lessons=True))
            fitted.logits.save(self._path(name, fold))
            remove(place.checkpoints.folder)

    def _is_done(self, name: str, fold: Fold) -> bool:
        return self._path(name, fold).exists()

    def _load(self, fold: Fold, of_lessons: bool = False) -> dict[str, Scores]:
        counts = len(fold.documents.labels), fold.documents.kept_labels
        return {n: Scores.load(self._path(n, fold, of_lessons), *counts) for n in self.names}

    def _path(self, name: str, fold: Fold, of_lessons: bool = False) -> Path:
        suffix = ".taught" * self.plan.teaches + ".lessons" * of_lessons + ".npy"
        title = f"fold-{fold.number}"
        return self.places.further_path(self.plan, name, title, fold.documents, suffix)
