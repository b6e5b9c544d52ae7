"""How many of a text's words a model has met, told without keeping any of those words."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from textclf import migrations
from textclf.system.storage import read_arrays, write_arrays
from textclf.text.folding import RULES
from textclf.text.privacy import count_uses, is_private
from textclf.text.tokenizer import Tokenizer, Tokens

_TOKENS_READ = 300
_MOST_WORDS, _IGNORED_BITS = 30_000, 10


@dataclass(frozen=True)
class KnownWords:
    """The commonest words of some training texts, and how often validation texts have others."""

    hashes: np.ndarray  # uint32[words], rising
    usual_shares: np.ndarray  # float32[validation texts], from `unknown_shares`
    word_rules: int

    @classmethod
    def of(cls, training: Sequence[str], validation: Sequence[str]) -> Self:
        """Learn the words of the one, and count the unknown ones in the other."""
        tokens = _first_tokens(training, RULES)
        _, uses = count_uses(tokens.indices, tokens.lengths, len(tokens.hashes))
        commonest = np.argsort(-uses, kind="stable")[:_MOST_WORDS].tolist()
        # A short hash would not hide a private word from someone who tries many.
        public = [n for n in commonest if not is_private(tokens.distinct[n], uses[n])]
        known = np.unique(tokens.hashes[public or commonest[:1]])
        return cls(known, cls(known, np.empty(0), RULES).unknown_shares(validation), RULES)

    def unknown_shares(self, texts: Sequence[str]) -> np.ndarray:
        """Return float32[texts]: the share of each one's first words that are not known."""
        tokens = _first_tokens(texts, self.word_rules)
        is_unknown = ~self._is_known.take(tokens.hashes >> _IGNORED_BITS)
        starts = np.cumsum(tokens.lengths) - tokens.lengths
        counts = np.add.reduceat(is_unknown.take(tokens.indices), starts, dtype=np.int32)
        return (counts / tokens.lengths).astype(np.float32)

    @cached_property
    def _is_known(self) -> np.ndarray:
        """A flag for each start of a hash. Under 1 in 100 unknown words passes for a known one."""
        flags = np.zeros(2**32 >> _IGNORED_BITS, bool)
        flags[self.hashes >> _IGNORED_BITS] = True
        return flags

    def save(self, path: Path) -> None:
        """Write the fields as an .npz file."""
        write_arrays(path, asdict(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read what `save` wrote."""
        arrays = migrations.with_word_rules(read_arrays(path))
        return cls(arrays["hashes"], arrays["usual_shares"], int(arrays["word_rules"]))


def _first_tokens(texts: Sequence[str], rules: int) -> Tokens:
    return Tokenizer(_TOKENS_READ, "head", word_rules=rules).split(texts)
