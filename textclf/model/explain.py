"""The words that drove a label, found by deleting each and scoring again.

This needs nothing of the model but its scores, so it explains the whole blend, on any runtime.
"""

import math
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
# A trial scores the text once with some words deleted. Longer texts get fewer trials a round.
_CHARACTERS_PER_ROUND = 2_000_000
_FEWEST_TRIALS, _MOST_TRIALS = 16, 256
_NARROWING = 4  # One group of words in this many goes on to the next round.
LogOdds = Callable[[Texts], Scores]  # a model's, for some texts


class Word(TypedDict):
    """A word that drove a label, or a feature column as `name=cell`, which has no spans."""

    word: str
    weight: float  # how far the label's log odds fall without it
    spans: list[Span]  # where it stands in the text


def explain(document: Texts, labels: list[int], log_odds: LogOdds) -> list[list[Word]]:
    """Return the words that drove each of these labels of one text, the strongest first.

    A text of many different words is narrowed down: groups go first, then the best groups' words.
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

    words = list(spans)
    trials = int(np.clip(_CHARACTERS_PER_ROUND // max(len(text), 1), _FEWEST_TRIALS, _MOST_TRIALS))
    while len(words) > trials:
        size = math.ceil(len(words) / trials)
        groups = [words[first : first + size] for first in range(0, len(words), size)]
        best_groups = _rank_groups(falls_without(groups))[: trials // _NARROWING]
        words = [word for number in best_groups for word in groups[number]]
    falls = falls_without([[word] for word in words])
    return [_strongest_words(words, label_falls, spans) for label_falls in falls.T]


def _rank_groups(falls: np.ndarray) -> np.ndarray:
    """Order groups by their best rank in any label, given float[groups, labels] falls."""
    rank_by_label = np.argsort(np.argsort(-falls, axis=0), axis=0)
    return np.argsort(rank_by_label.min(axis=1), kind="stable")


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
