"""From texts to token ids: cutting to length, the vocabulary, and their stored form."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from textclf import migrations
from textclf.system.storage import read_json, write_json
from textclf.text.columns import Strings, ranges
from textclf.text.folding import RULES
from textclf.text.privacy import is_masked, masked
from textclf.text.subwords import Subwords
from textclf.text.texts import Texts
from textclf.text.words import split_words

FORMAT_VERSION = 3
RESERVED = ["<padding>", "<unknown>"]  # the first tokens of every vocabulary
UNKNOWN = RESERVED.index("<unknown>")
_cached_subwords = lru_cache(4)(Subwords)  # shared within a process, as it caches the words it cut


class Tokens(NamedTuple):
    """Tokenized texts before there is a vocabulary."""

    distinct: Strings  # also those that were cut off
    hashes: np.ndarray  # uint32[distinct]
    indices: np.ndarray  # int32[tokens] into `distinct`, the texts end to end
    lengths: np.ndarray  # int32[texts], at least 1
    full_lengths: np.ndarray  # the same before cutting


@dataclass(frozen=True)
class Tokenizer:
    """Splits texts into words or subwords, truncates them, and looks up their ids."""

    max_tokens: int
    keep: str  # the end of a longer text that stays: "head" or "tail"
    vocabulary: Sequence[str] = ()  # a token's position is its id
    subwords: str | None = None  # a pretrained model's tokenizer.json
    word_rules: int = RULES
    private: Sequence[int] = ()  # the ids of the words that an export must not name
    is_excerpt: bool = False  # Texts are cut on purpose, so nobody need be told.

    def split(self, texts: Sequence[str]) -> Tokens:
        """Split texts into at most `max_tokens` tokens each. This needs no vocabulary."""
        if self.subwords:
            subwords = _cached_subwords(self.subwords)
            words = Texts.of(texts).memoize(subwords, subwords)
        else:
            words = split_words(texts, rules=self.word_rules)
        indices, full_lengths = words.indices, words.lengths
        lengths = np.minimum(full_lengths, self.max_tokens)
        if (lengths < full_lengths).any():
            starts = words.starts[:-1] if self.keep == "head" else words.starts[1:] - lengths
            indices = indices[ranges(starts, lengths)]
        return Tokens(words.distinct, words.hashes, indices, lengths, full_lengths)

    def ids(self, tokens: Tokens) -> np.ndarray:
        """Look tokens up in the vocabulary. Returns int32[tokens], UNKNOWN for those it lacks."""
        id_by_token, ids = self._id_by_token, np.zeros(len(tokens.hashes), np.int32)
        ids[tokens.indices] = 1
        used = np.flatnonzero(ids)
        distinct = list(tokens.distinct[used])
        distinct_ids = [id_by_token.get(token, UNKNOWN) for token in distinct]
        if self._has_masks:
            distinct_ids = [
                id_by_token.get(masked(token), UNKNOWN) if id_ == UNKNOWN else id_
                for token, id_ in zip(distinct, distinct_ids, strict=True)
            ]
        ids[used] = distinct_ids
        return ids[tokens.indices]

    def encode(self, texts: Sequence[str]) -> list[np.ndarray]:
        """Return each text's int32 ids. An empty text is one unknown token."""
        tokens = self.split(texts)
        return np.split(self.ids(tokens), np.cumsum(tokens.lengths))[:-1]

    def for_excerpts(self, max_tokens: int | None) -> Self:
        """Return a tokenizer that keeps fewer tokens, if that many are fewer."""
        if not max_tokens or max_tokens >= self.max_tokens:
            return self
        return replace(self, max_tokens=max_tokens, is_excerpt=True)

    def mask_private(self) -> Self:
        """Return a tokenizer that gives the same ids, and has hashes for its private words."""
        vocabulary = list(self.vocabulary)
        for id_ in self.private:
            vocabulary[id_] = masked(vocabulary[id_])
        return replace(self, vocabulary=vocabulary, private=())

    @cached_property
    def _has_masks(self) -> bool:
        return any(map(is_masked, self.vocabulary))

    @cached_property
    def _id_by_token(self) -> dict[str, int]:
        return {token: id_ for id_, token in enumerate(self.vocabulary) if id_ >= len(RESERVED)}

    def save(self, path: Path) -> None:
        """Write the tokenizer as JSON."""
        content = {field.name: getattr(self, field.name) for field in fields(self)}
        write_json(path, FORMAT_VERSION, content)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a tokenizer that `save` wrote."""
        content = read_json(path, FORMAT_VERSION, migrations.tokenizer)
        return cls(*(content[field.name] for field in fields(cls)))
