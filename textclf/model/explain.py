"""The words that drove a label, found by deleting each and scoring again.

This needs nothing of the model but its scores, so it explains the whole blend, on any runtime.
"""

from collections.abc import Callable, Iterable
from typing import TypedDict

import numpy as np

from textclf.text.words import Span, word_spans

_WORDS_SHOWN = 8
_LEAST_SHARE = 0.05  # of the strongest word's weight
_CHARACTERS_A_ROUND = 2_000_000
_MOST_TRIALS, _FEWEST_TRIALS = 256, 16


class Word(TypedDict):
    word: str
    weight: float  # how far the label's log odds fall without it
    spans: list[Span]


def explain(
    text: str, labels: list[int], log_odds: Callable[[Iterable[str]], np.ndarray]
) -> list[list[Word]]:
    """Return each label's words, the strongest first.

    A text of many different words is narrowed down: groups go first, then the best groups' words.
    """
    spans = word_spans(text)
    words = list(spans)
    trials = int(np.clip(_CHARACTERS_A_ROUND // max(len(text), 1), _FEWEST_TRIALS, _MOST_TRIALS))
    while True:
        size = max(-(-len(words) // trials), 1)
        groups = [words[first : first + size] for first in range(0, len(words), size)]
        cuts = ([span for word in group for span in spans[word]] for group in [[], *groups])
        found = log_odds(without(text, cut) for cut in cuts)[:, labels]
        falls = found[0] - found[1:]
        if size == 1:
            break
        ranks = np.argsort(np.argsort(-falls, axis=0), axis=0).min(axis=1)  # each label has a say
        words = [w for n in np.argsort(ranks, kind="stable")[: trials // 4] for w in groups[n]]
    return [
        [
            Word(word=words[n], weight=round(float(fall[n]), 4), spans=spans[words[n]])
            for n in np.argsort(-fall, kind="stable")[:_WORDS_SHOWN]
            if fall[n] > max(_LEAST_SHARE * fall.max(), 1e-3)
        ]
        for fall in falls.T
    ]


def without(text: str, spans: Iterable[Span]) -> str:
    edges = [0, *(edge for span in sorted(spans) for edge in span), len(text)]
    return " ".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
