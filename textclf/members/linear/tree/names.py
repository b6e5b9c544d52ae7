"""Find the labels whose names, or synonyms, stand in a text."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple, Self
from zlib import crc32

import numpy as np
from scipy import sparse

from textclf.scoring.scores import has_entries
from textclf.text.words import Words, split_words

_QUALIFIER = re.compile(r"\s[(<].*")  # as in "Mercury (Planet)"
_JOINERS = re.compile(r"[_\W]+")
_BETWEEN_SYNONYMS = re.compile(r"[;|,\n、，；]")
_LONGEST_PHRASE, _WORDS_SOUGHT = 8, 4  # tokens of a name that count together, and one by one
_ENDINGS, _SHORTEST_STEM, _PREFIX = "sne", 3, 5
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_MOST_NAMESAKES = 20  # labels that one phrase may stand for
_TRUST_PRIOR = 0.3  # what one more mention is taken to have scored


class Mentions(NamedTuple):
    """The (text, label) pairs in which a name stands, in rising order."""

    rows: np.ndarray
    labels: np.ndarray
    counts: np.ndarray
    first_places: np.ndarray  # in tokens from the text's start


@dataclass(frozen=True)
class Names:
    """The labels' names and synonyms as hashes of their stems."""

    beginnings: np.ndarray  # uint64, rising: every run of tokens with which some phrase starts
    phrases: np.ndarray  # uint64[phrases], rising
    phrase_labels: np.ndarray  # int32[phrases]
    prefixes: np.ndarray  # uint32[labels, _WORDS_SOUGHT]: of each name's words, and then 0
    trust: np.ndarray  # float32[labels]: how often a mention meant the label in training

    @classmethod
    def of(cls, labels: Sequence[str], descriptions: Mapping[str, str]) -> Self:
        """Take every name that has letters, and each short part of a description as a synonym."""
        names = [_QUALIFIER.sub("", label) for label in labels]
        owned = [*enumerate(names)] + [
            (number, synonym)
            for number, label in enumerate(labels)
            for synonym in _BETWEEN_SYNONYMS.split(descriptions.get(label, ""))
            if synonym
        ]
        words = split_words([_JOINERS.sub(" ", phrase) for _, phrase in owned])
        has_letters = np.array([any(map(str.isalpha, phrase)) for _, phrase in owned])
        lengths, stems = words.lengths * has_letters, _hashes(words, _stem)
        hashes, beginnings = np.zeros(len(owned), np.uint64), []
        is_short = (lengths > 0) & (lengths <= _LONGEST_PHRASE)
        for place in range(_LONGEST_PHRASE):
            going = np.flatnonzero(is_short & (lengths > place))
            hashes[going] = _extended(hashes[going], stems[words.starts[going] + place])
            beginnings.append(hashes[going])
        order = np.flatnonzero(is_short)[np.argsort(hashes[is_short], kind="stable")]
        places = np.arange(_WORDS_SOUGHT)
        prefixes = _hashes(words, _prefix).take(
            words.starts[: len(names), None] + places, mode="clip"
        )
        return cls(
            np.unique(np.concatenate(beginnings)),
            hashes[order],
            np.array([number for number, _ in owned], np.int32)[order],
            prefixes * (places < lengths[: len(names), None]),
            np.full(len(labels), _TRUST_PRIOR, np.float32),
        )

    def with_trust(self, found: Sequence[tuple[np.ndarray, np.ndarray]]) -> Self:
        """Learn from `check_mentions` how far each label's mentions can be trusted."""
        labels, is_right = map(np.concatenate, zip(*found, strict=True))
        right, seen = (
            np.bincount(own, minlength=len(self.trust)) for own in (labels[is_right], labels)
        )
        return replace(self, trust=((right + _TRUST_PRIOR) / (seen + 1)).astype(np.float32))

    def check_mentions(
        self, words: Words, truth: sparse.csr_array
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the label of each mention in some texts, and whether the text has that label."""
        found = self.mentions(words)
        return found.labels, has_entries(truth, found.rows, found.labels)

    def mentions(self, words: Words) -> Mentions:
        """Follow each run of tokens for as long as some phrase starts with it."""
        stems, rows = _hashes(words, _stem), np.repeat(np.arange(len(words.lengths)), words.lengths)
        starts, hashes = np.arange(len(stems)), np.zeros(len(stems), np.uint64)
        places, phrases = [], []
        for length in range(_LONGEST_PHRASE):
            is_inside = starts + length < words.starts[rows[starts] + 1]
            starts = starts[is_inside]
            hashes = _extended(hashes[is_inside], stems[starts + length])
            is_begun = self._beginnings.has(hashes)
            starts, hashes = starts[is_begun], hashes[is_begun]
            first, end = (np.searchsorted(self.phrases, hashes, side) for side in ("left", "right"))
            counts = (end - first).clip(max=_MOST_NAMESAKES)
            places.append(np.repeat(starts, counts))
            phrases.append(
                np.repeat(first - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
            )
        order = np.argsort(np.concatenate(places), kind="stable")
        place, labels = (
            np.concatenate(places)[order],
            self.phrase_labels[np.concatenate(phrases)[order]],
        )
        pairs = rows[place] * len(self.trust) + labels
        _, firsts, counts = np.unique(pairs, return_index=True, return_counts=True)
        own = rows[place[firsts]]
        return Mentions(own, labels[firsts], counts, place[firsts] - words.starts[own])

    def coverage(self, words: Words, labels: np.ndarray) -> np.ndarray:
        """For int[texts, slots] labels, return the share of the name's words that the text has."""
        rows = np.arange(len(labels), dtype=np.uint64)
        present = np.sort(
            _extended(np.repeat(rows, words.lengths) * _MIXER, _hashes(words, _prefix))
        )
        sought = self.prefixes[labels]
        is_found = sought > 0
        keys = _extended((rows * _MIXER)[np.nonzero(is_found)[0]], sought[is_found])
        is_found[is_found] = _HashSet(present).has(keys)
        return is_found.sum(axis=2) / np.maximum((sought > 0).sum(axis=2), 1)

    @cached_property
    def _beginnings(self) -> "_HashSet":
        return _HashSet(self.beginnings)

    def to_stored(self) -> dict[str, np.ndarray]:
        """Return the fields as arrays."""
        return {f"names/{each.name}": getattr(self, each.name) for each in fields(self)}

    @classmethod
    def from_stored(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Read what `to_stored` returned."""
        return cls(*(arrays[f"names/{each.name}"] for each in fields(cls)))


def _stem(word: str) -> str:
    """Take off the letters that most European plurals and cases end in. Other words stay."""
    return word[:_SHORTEST_STEM] + word[_SHORTEST_STEM:].rstrip(_ENDINGS)


def _prefix(word: str) -> str:
    return _stem(word)[:_PREFIX]


def _hashes(words: Words, spell: Callable[[str], str]) -> np.ndarray:
    """Return uint32[tokens]: the hash of each token, spelt in some way."""
    distinct = [crc32(spell(word).encode()) for word in words.distinct]
    return np.array(distinct, np.uint32)[words.indices]


def _extended(hashes: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """Return the uint64 hashes of some runs of tokens, each with one more."""
    return (hashes + tokens + np.uint64(1)) * _MIXER


class _HashSet:
    """Rising uint64 hashes. A table of their top bits rules most others out without a search."""

    def __init__(self, hashes: np.ndarray) -> None:
        bits = len(hashes).bit_length() + 3
        self._hashes, self._shift = hashes, np.uint64(64 - bits)
        self._table = np.zeros(1 << bits, bool)
        self._table[hashes >> self._shift] = True

    def has(self, others: np.ndarray) -> np.ndarray:
        result = self._table[others >> self._shift]
        likely = others[result]
        places = np.searchsorted(self._hashes, likely)
        result[result] = self._hashes.take(places, mode="clip") == likely
        return result
