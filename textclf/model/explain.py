"""The words that drove a label, found by deleting each and scoring again.

This needs nothing of the model but its scores, so it explains the whole blend, on any runtime.
"""

from collections.abc import Callable, Iterable
from typing import TypedDict

import numpy as np

from textclf.scoring.scores import Scores
from textclf.text.texts import Texts
from textclf.text.word_rules import Span, word_spans

_WORDS_SHOWN = 8
_LEAST_SHARE = 0.05  # of the strongest word's weight, for a word to be shown
_LEAST_WEIGHT = 1e-3
_WEIGHT_DECIMALS = 4
# A trial scores the text once with a group of words deleted. The groups are as small as a round of
# trials with so many characters allows, and each label keeps its best for splitting.
_ROUND_CHARACTERS, _FEWEST_TRIALS = 30_000_000, 64
_FEWEST_KEPT, _FEWEST_PARTS = 2 * _WORDS_SHOWN, 4
_CHARACTERS_AT_ONCE = 2_000_000
LogOdds = Callable[[Texts], Scores]  # a model's, for some texts


class Word(TypedDict):
    """A word that drove a label, or a feature column as `name=cell`, which has no spans."""

    word: str
    weight: float  # how far the label's log odds fall without it
    spans: list[Span]  # where it stands in the text


def explain(document: Texts, labels: list[int], log_odds: LogOdds) -> list[list[Word]]:
    """Return the words that drove each of these labels of one text, the strongest first.

    A long text is narrowed down: groups of words go first, and then the parts of each label's best.
    """
    [text], [cells] = document, document.cells_by_row()
    spans = word_spans(text)
    columns = {f"{name}={cell}": name for name, cell in cells.items() if cell}
    spans |= {word: [] for word in columns}

    def variants(groups: list[list[str]]) -> Texts:
        rests = (without(text, (span for word in own for span in spans[word])) for own in groups)
        blanks = ({columns[word]: "" for word in own if word in columns} for own in groups)
        return Texts.of(rests, [{**cells, **own} for own in blanks])

    def falls_without(groups: list[list[str]]) -> np.ndarray:
        """Return float[groups, labels]: how far the log odds fall without each group of words."""
        trials = log_odds(variants([[], *groups]))
        lowest = trials.values.min(axis=1, keepdims=True)
        trial_log_odds = trials.of_labels(np.array([labels]), lowest).values
        with_every_word = trial_log_odds[0]
        return with_every_word - trial_log_odds[1:]

    def falls_of(groups: list[list[str]]) -> np.ndarray:
        step = max(_CHARACTERS_AT_ONCE // (len(text) + 1), _FEWEST_PARTS)
        firsts = range(0, len(groups) or 1, step)
        return np.vstack([falls_without(groups[first : first + step]) for first in firsts])

    trials = max(_ROUND_CHARACTERS // (len(text) + 1), _FEWEST_TRIALS)
    most_kept = max(trials // (_FEWEST_PARTS * len(labels)), _FEWEST_KEPT)
    groups = _split(list(spans), trials)
    falls = falls_of(groups)
    while any(len(own) > 1 for own in groups):
        best = np.argsort(-falls, axis=0, kind="stable")[:most_kept]
        kept = np.unique(best[np.take_along_axis(falls, best, 0) > _LEAST_WEIGHT])
        parts = max(trials // (len(kept) or 1), _FEWEST_PARTS)
        groups = [part for number in kept for part in _split(groups[number], parts)]
        falls = falls_of(groups)
    words = [word for [word] in groups]
    return [_strongest_words(words, label_falls, spans) for label_falls in falls.T]


def _split(words: list[str], parts: int) -> list[list[str]]:
    """Deal words out, so that neighbours, which often say the same, do not share a group."""
    return [words[first::parts] for first in range(min(parts, len(words)))]


def _strongest_words(
    words: list[str], falls: np.ndarray, spans: dict[str, list[Span]]
) -> list[Word]:
    """Choose the words to show for one label, from its float[words] falls in log odds."""
    if not words:
        return []
    least_fall = max(_LEAST_SHARE * falls.max(), _LEAST_WEIGHT)
    strongest = np.argsort(-falls, kind="stable")[:_WORDS_SHOWN]
    return [
        Word(word=words[n], weight=round(float(falls[n]), _WEIGHT_DECIMALS), spans=spans[words[n]])
        for n in strongest
        if falls[n] > least_fall
    ]


def without(text: str, spans: Iterable[Span]) -> str:
    """Return a text with a space in place of each of these spans, which must not overlap."""
    kept = []
    position = 0
    for start, end in sorted(spans):
        kept.append(text[position:start])
        position = end
    kept.append(text[position:])
    return " ".join(kept)
