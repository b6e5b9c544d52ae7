"""What to tell of the feature columns: how each is read, and what it adds or gives away."""

import numpy as np
from scipy import sparse

from textclf.config import Goal
from textclf.corpus.column_kinds import Column
from textclf.corpus.feature_columns import MOST_DOCUMENTS, FeatureColumns
from textclf.corpus.limits import NAME_EXCERPT
from textclf.datasets.dataset import Dataset
from textclf.runs.metrics import ColumnGain
from textclf.scoring.comparison import lead, tally
from textclf.scoring.decision import DecisionRule
from textclf.scoring.metrics import Counts
from textclf.scoring.ranking import Ranking
from textclf.scoring.thresholds import tune_thresholds
from textclf.system import log
from textclf.text.columns import Coded
from textclf.training.ensemble import Ensemble

_MOST_TRIED, _FEWEST_EXAMPLES = 6000, 15
_SURE_SHARE, _FEWEST_USES = 0.8, 2  # of a value's documents that have a label, for it to imply that
_ALL_LABELS, _ONE_LABEL = 0.85, 0.95  # the F1 from which a column is suspect
_MOST_SHARE = 0.7  # A label that more documents have is easy to guess anyway.
_LABELS_NAMED = 5
_MOST_SCORED = 2000


def reading_notes(dataset: Dataset) -> list[str]:
    """Say how each column is read. Return warnings of the cells that cannot be read that way."""
    names, notes = dataset.shards.feature_columns, []
    for name in names:
        column = Column.of(name, _count_cells(dataset.part("train").sample(MOST_DOCUMENTS), name))
        log.info(f"The column {name!r} is read as {column.reading}.")
        cells = _count_cells(dataset, name)
        if odd := [cell for cell in cells if not column._replace(has_words=False).fits(cell)]:
            notes.append(
                f"{sum(map(cells.__getitem__, odd)):,} cells of the column {name!r} are no "
                f"{column.kind}s, and count as categories: "
                f"{log.some([repr(cell[:NAME_EXCERPT]) for cell in odd], _LABELS_NAMED)}."
            )
    return notes


def column_gains(ensemble: Ensemble) -> list[ColumnGain]:
    """Score validation documents with each column blank, and with all, at the best threshold."""
    names, valid = ensemble.dataset.shards.feature_columns, ensemble.dataset.part("valid")
    fitted = {name: ensemble.fitted[name] for name in ensemble.kept}
    if not (names and any(own.member.table for own in fitted.values())):
        return []
    sample = valid.sample(_MOST_SCORED)
    texts, rows = sample.read_texts(), sample.has(valid)
    blend = ensemble.calibration.tune(ensemble.kept).bundle.model.blend

    def tally_without(blank: list[str]) -> np.ndarray:
        others = texts.with_blank(blank)
        logits = {
            name: own.member.logits(others) if own.member.table else own.logits[rows]
            for name, own in fitted.items()
        }
        scores = blend(logits)
        thresholds = tune_thresholds(Ranking.of(scores, sample.truth), Goal())
        structure = ensemble.outcome.structure
        return tally(DecisionRule(thresholds, structure).chosen(scores), sample.truth)

    whole, left_out = tally_without([]), [[name] for name in names] + [names] * (len(names) > 1)
    return [ColumnGain(own, **lead(whole, tally_without(own))["micro_f1"]) for own in left_out]


def _count_cells(dataset: Dataset, name: str) -> dict[str, int]:
    return Coded.concat([texts.cells[name] for texts in dataset.pieces()]).counts()


def giveaway_notes(dataset: Dataset) -> list[str]:
    """Warn of each column whose values, learnt on half of some documents, label the other half."""
    names, notes = dataset.shards.feature_columns, []
    sample = dataset.part("train").sample(_MOST_TRIED)
    for name in names:
        texts = sample.read_texts().with_columns([name])
        values = FeatureColumns.learn(texts).encode(texts).sign()
        learnt, truth = values[::2], sample.truth[1::2]
        together, uses = (learnt.T @ sample.truth[::2]).tocsr(), learnt.sum(axis=0)
        implied = (
            sparse.diags_array((uses >= _FEWEST_USES) / uses.clip(1)) @ together
        ) >= _SURE_SHARE
        counts = Counts.of((values[1::2] @ implied).sign(), truth)
        is_telling = counts.support < _MOST_SHARE * truth.shape[0]
        is_given = is_telling & (counts.support >= _FEWEST_EXAMPLES) & (counts.f1 >= _ONE_LABEL)
        given = log.some([dataset.labels[n] for n in np.flatnonzero(is_given)], _LABELS_NAMED)
        if counts.where(is_telling).micro_f1 >= _ALL_LABELS:
            given = "the labels"
        if given:
            notes.append(
                f"The column {name!r} alone nearly gives {given} away. If it is filled in only "
                "afterwards, the scores will not hold: take it out of data.feature_columns."
            )
    return notes
