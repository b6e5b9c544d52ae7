"""How much of a text is in words that a model has met, told without keeping any of those words."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from textclf import migrations
from textclf.system.storage import read_arrays, write_arrays
from textclf.text.folding import RULES
from textclf.text.privacy import count_uses, is_private
from textclf.text.texts import Texts
from textclf.text.tokenizer import Tokenizer, Tokens

_TOKENS_READ = 300
_MOST_WORDS, _IGNORED_BITS = 30_000, 10
_STEPS_A_NAT, _UNKNOWN_USES = 10, 2  # A weight is the log of a word's rarity, in one byte.
# A text is unfamiliar if this much of it is unknown, and as much as of any but a few usual ones.
_LEAST_UNFAMILIAR, _FAMILIAR_SHARE = 0.7, 0.998


class CommonWords(NamedTuple):
    """The commonest words of some texts, less the private ones."""

    tokens: Tokens  # of the texts
    words: np.ndarray  # int[words], into `tokens.distinct`
    uses: np.ndarray  # int[words]: how many of the texts have each

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        """Count the words. A hash would not hide a private one from someone who tries many."""
        tokens = first_tokens(texts, RULES)
        _, uses = count_uses(tokens.indices, tokens.lengths, len(tokens.hashes))
        commonest = np.argsort(-uses, kind="stable")[:_MOST_WORDS]
        is_public = [
            not own for own in map(is_private, tokens.distinct[commonest], uses[commonest])
        ]
        return cls(tokens, commonest[is_public], uses[commonest[is_public]])


@dataclass(frozen=True, eq=False)
class KnownWords:
    """The commonest words of some training texts, and how often validation texts have others."""

    hashes: np.ndarray  # uint32[words]
    weights: np.ndarray  # uint8[words + 1]: more for a rarer word, and last that of an unknown one
    usual_shares: np.ndarray  # float32[validation texts], from `unknown_shares`
    word_rules: int

    @classmethod
    def of(cls, training: CommonWords, validation: Sequence[str]) -> Self:
        """Take the words of the one, and count the unknown ones in the other."""
        rarities = len(training.tokens.lengths) / np.append(training.uses, _UNKNOWN_USES)
        weights = (1 + _STEPS_A_NAT * np.log(rarities.clip(1))).astype(np.uint8)
        known = cls(training.tokens.hashes[training.words], weights, np.empty(0), RULES)
        return replace(known, usual_shares=known.unknown_shares(validation))

    def unknown_shares(self, texts: Sequence[str]) -> np.ndarray:
        """Return float32[texts]: the share of each one's first words that are not known.

        A rarer word counts for more, so that the likes of "the" do not make a text known.
        """
        return Texts.of(texts).memoize(self, self._unknown_shares)

    def _unknown_shares(self, texts: Texts) -> np.ndarray:
        tokens = first_tokens(texts, self.word_rules)
        weights = self._weight_by_hash.take(tokens.hashes >> _IGNORED_BITS).take(tokens.indices)
        starts = np.cumsum(tokens.lengths) - tokens.lengths
        known, unknown = (
            np.add.reduceat(own, starts, dtype=np.int32) for own in (weights, weights == 0)
        )
        unknown *= self.weights[-1]
        return (unknown / (known + unknown)).astype(np.float32)

    def is_unfamiliar(self, texts: Sequence[str]) -> np.ndarray:
        """Return bool[texts]: those that are mostly in unknown words, or have no word at all."""
        return self.unknown_shares(texts) >= self._unfamiliar_share

    @cached_property
    def _unfamiliar_share(self) -> float:
        usual = np.quantile(self.usual_shares, _FAMILIAR_SHARE, method="higher")
        return max(float(usual), _LEAST_UNFAMILIAR)

    @cached_property
    def _weight_by_hash(self) -> np.ndarray:
        """By the start of a hash, or 0. Under 1 in 100 unknown words passes for a known one."""
        weights = np.zeros(2**32 >> _IGNORED_BITS, np.uint8)
        weights[self.hashes >> _IGNORED_BITS] = self.weights[:-1]
        weights[0] = 0  # that of the one token of an empty text
        return weights

    def save(self, path: Path) -> None:
        """Write the fields as an .npz file."""
        write_arrays(path, asdict(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read what `save` wrote."""
        arrays = migrations.known_words(read_arrays(path))
        fields = arrays["hashes"], arrays["weights"], arrays["usual_shares"]
        return cls(*fields, int(arrays["word_rules"]))


def first_tokens(texts: Sequence[str], rules: int) -> Tokens:
    """Return as much of each text as is compared with the training texts."""
    return Tokenizer(_TOKENS_READ, "head", word_rules=rules).split(texts)
