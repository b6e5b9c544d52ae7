"""Notice when the documents that a model labels are unlike those that it was validated on."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from textclf.model.bundle import Bundle
from textclf.model.new_groups import NewGroups, find_new_groups
from textclf.model.sampling import LowestLots
from textclf.scoring.review import notable
from textclf.scoring.scores import Scores, coordinates
from textclf.system import log
from textclf.text.columns import Columns
from textclf.text.texts import Texts

_FEWEST_DOCUMENTS = 20
# A measure has drifted if it has moved further than chance explains, by this much again:
_STANDARD_ERRORS = 3
_DEVIATIONS = 0.5  # of single validation documents, and at least
_LEAST_CHANGE = 0.1
_MIX_DISTANCE = 0.3  # the share of all labels that would have to be other ones
_TITLES = {
    "empty_share": "the share of documents in which no label reaches its threshold",
    "confidence": "the mean score of the best label",
    "unknown_words": "the share of unknown words",
}
LABEL_MIX, NEW_GROUPS = "label_mix", "new_groups"
_SAMPLED_TEXTS, _SAMPLED_CHARACTERS = 2000, 4000  # among which new groups are looked for
_GROUPS_NAMED, _WORDS_NAMED = 3, 3


class Reading(NamedTuple):
    """One measure of the documents seen, beside the validation part's."""

    seen: float
    usual: float
    has_drifted: bool


@dataclass(frozen=True, eq=False)
class _Sampled(Columns):
    """Some of the documents seen."""

    texts: Texts
    confidences: np.ndarray  # float[documents], the score of each one's best label


class DriftMeasures(NamedTuple):
    """What a monitor needs to know of some documents."""

    documents: int
    means: dict[str, float]  # of each measure
    mix: np.ndarray  # float[labels], the sum of each label's scores
    lots: np.ndarray  # float[sampled], random from 0 to 1
    sampled: _Sampled


class DriftMonitor:
    """Sums up the documents that it is shown. A model without a profile gives no readings.

    memory: about how many of the latest documents count; by default all do
    sampled: among how many of them new groups are looked for
    """

    def __init__(
        self, bundle: Bundle, memory: int | None = None, sampled: int = _SAMPLED_TEXTS
    ) -> None:
        self._model, self._words, self._memory = bundle.model, bundle.model.words, memory
        self._clusters = bundle.profile.clusters if bundle.profile else None
        self._sample = LowestLots[_Sampled](memory or sampled)
        self._measured = self._added = 0  # documents
        self._groups: tuple[int, NewGroups | None] = 0, None  # as of so many added documents
        self._usual: dict[str, np.ndarray] = {}  # each measure for each validation document
        if bundle.sample and self._words:
            self._usual = self._measures(bundle.sample.notable)
            self._usual["unknown_words"] = self._words.usual_shares
            self._usual_mix = bundle.sample.notable.sum(axis=0, dtype=np.float64)
        self._sums = {name: np.zeros(2) for name in self._usual}  # of the values, and of ones
        self._mix = np.zeros(len(bundle.model.labels))

    def add(self, texts: Texts, scores: Scores) -> None:
        """Take in some documents and their scores."""
        self.add_measured(self.measure(texts, scores))

    def measure(self, texts: Texts, scores: Scores) -> DriftMeasures | None:
        """Do the slow part of `add`, which a monitor in any thread or process can do."""
        if not (self._usual and self._words and len(texts)):
            return None
        kept = notable(scores)
        measures = self._measures(kept) | {"unknown_words": self._words.unknown_shares(texts)}
        means = {name: values.mean() for name, values in measures.items()}
        # Those with higher lots have no chance to stay in the sample, and need not travel.
        self._measured += len(texts)
        lots = np.random.default_rng([len(texts), len(texts.data)]).random(len(texts))
        rows = (lots < 2 * self._sample.size / self._measured) | bool(self._memory)
        some = Texts.of(text[:_SAMPLED_CHARACTERS] for text in texts[rows])
        sampled = _Sampled(some, measures["confidence"][rows])
        return DriftMeasures(len(texts), means, kept.sum(axis=0), lots[rows], sampled)

    def add_measured(self, some: DriftMeasures | None) -> None:
        """Do the rest of `add`."""
        if not some:
            return
        fading = np.exp(-some.documents / self._memory) if self._memory else 1
        for name, mean in some.means.items():
            self._sums[name] = fading * self._sums[name] + some.documents * np.array([mean, 1])
        self._mix = fading * self._mix + some.mix
        self._sample.add(some.lots - self._added * bool(self._memory), some.sampled)
        self._added += some.documents

    def new_groups(self) -> NewGroups | None:
        """Return the groups of documents that are unlike any in training, if there are such."""
        if self._clusters and self._added >= _FEWEST_DOCUMENTS and self._groups[0] != self._added:
            _, sampled = self._sample.kept()
            confidences = sampled.confidences, self._usual["confidence"]
            self._groups = self._added, find_new_groups(self._clusters, sampled.texts, *confidences)
        return self._groups[1]

    def readings(self) -> dict[str, Reading]:
        """Return each measure. That of the label mix is its distance from the usual mix."""
        if not (self._usual and (documents := self._sums["confidence"][1])):
            return {}
        readings = {}
        for name, usual in self._usual.items():
            seen, deviation = self._sums[name][0] / documents, usual.std()
            chance = _STANDARD_ERRORS * deviation * np.sqrt(1 / documents + 1 / len(usual))
            margin = max(_DEVIATIONS * deviation, _LEAST_CHANGE)
            has_drifted = abs(seen - usual.mean()) > chance + margin
            readings[name] = Reading(float(seen), float(usual.mean()), bool(has_drifted))
        readings[LABEL_MIX] = self._mix_reading()
        if self._clusters:
            groups = self.new_groups()
            readings[NEW_GROUPS] = Reading(groups.share if groups else 0.0, 0.0, bool(groups))
        if documents < _FEWEST_DOCUMENTS:
            return {name: found._replace(has_drifted=False) for name, found in readings.items()}
        return readings

    def findings(self) -> dict[str, str]:
        """Say of each measure that has drifted how it has."""
        drifted = {name: found for name, found in self.readings().items() if found.has_drifted}
        return {name: self._finding(name, found) for name, found in drifted.items()}

    def warning(self) -> str | None:
        """Say how the documents depart from the validation part, if they clearly do."""
        if not (findings := self.findings()):
            return None
        return (
            "Drift: these documents are unlike those that the model was validated on, so its "
            f"scores may not hold. Here {'; '.join(findings.values())}. Check data.text_column, "
            "or see what has changed with: python -m textclf.audit input=FILE"
        )

    def _finding(self, measure: str, reading: Reading) -> str:
        if measure == LABEL_MIX:
            return self._mix_finding()
        if measure == NEW_GROUPS and (groups := self.new_groups()):
            names = [f"({', '.join(words[:_WORDS_NAMED])})" for words in groups.words]
            return (
                f"about {reading.seen:.1%} of the texts are in groups that training never had: "
                f"{log.some(names, _GROUPS_NAMED)}"
            )
        return f"{_TITLES[measure]} is {reading.seen:.0%} instead of {reading.usual:.0%}"

    def _measures(self, scores: sparse.csr_array) -> dict[str, np.ndarray]:
        """Return float[documents] for each measure that the scores give."""
        rows, _ = coordinates(scores)
        best, is_empty = np.zeros(scores.shape[0]), np.ones(scores.shape[0])
        np.maximum.at(best, rows, scores.data)
        is_empty[rows[scores.data >= self._model.rule.thresholds[scores.indices]]] = 0
        return {"empty_share": is_empty, "confidence": best}

    def _mix_reading(self) -> Reading:
        """Compare the labels' shares of the scores. `usual` is the distance that chance gives."""
        seen, usual = _shares(self._mix), _shares(self._usual_mix)
        noise = 1 / max(self._mix.sum(), 1) + 1 / max(self._usual_mix.sum(), 1)
        # A normal error's mean size is its deviation times the root of 2 / pi.
        by_label = np.minimum(np.sqrt(2 / np.pi * usual * (1 - usual) * noise), 2 * usual)
        distance, chance = float(abs(seen - usual).sum() / 2), float(by_label.sum() / 2)
        return Reading(distance, chance, distance > chance + _MIX_DISTANCE)

    def _mix_finding(self) -> str:
        seen, usual = _shares(self._mix), _shares(self._usual_mix)
        label = int(abs(seen - usual).argmax())
        return (
            f"the mix of labels differs, in which {self._model.labels[label]} makes up "
            f"{seen[label]:.0%} instead of {usual[label]:.0%}"
        )


def _shares(sums: np.ndarray) -> np.ndarray:
    return sums / (sums.sum() or 1)
