"""From texts to token ids: cutting to length, the vocabulary, and their stored form."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf.config import TokenizerConfig
from textclf.system.storage import read_json, write_json
from textclf.text import arrow
from textclf.text.subwords import Subwords
from textclf.text.words import split_words

FORMAT_VERSION = 1
UNKNOWN = 1
RESERVED = ["<padding>", "<unknown>"]
_subwords = lru_cache(4)(Subwords)  # one for each process, since it remembers the words it cut


class Tokens(NamedTuple):
    """Tokenized texts before there is a vocabulary."""

    distinct: pa.StringArray
    indices: np.ndarray  # int32[tokens] into `distinct`, the texts end to end
    lengths: np.ndarray  # int32[texts], at least 1
    full_lengths: np.ndarray  # the same before cutting


@dataclass(frozen=True)
class Tokenizer:
    max_tokens: int
    keep: str
    vocabulary: Sequence[str] = ()  # a token's position is its id
    subwords: str | None = None  # a pretrained model's tokenizer.json

    def split(self, texts: Sequence[str]) -> Tokens:
        lists = (_subwords(self.subwords) if self.subwords else split_words)(texts)
        flat = lists.flatten()
        full = arrow.numbers(pc.list_value_length(lists))
        lengths = np.minimum(full, self.max_tokens)
        if (lengths < full).any():
            starts = np.cumsum(full) - (full if self.keep == "head" else lengths)
            shifts = starts - (np.cumsum(lengths) - lengths)
            flat = flat.take(np.arange(lengths.sum()) + np.repeat(shifts, lengths))
        coded = flat.dictionary_encode()
        return Tokens(coded.dictionary, arrow.numbers(coded.indices), lengths, full)

    def ids(self, tokens: Tokens) -> np.ndarray:
        """Return int32[tokens]."""
        known = self._ids.get
        table = [known(token, UNKNOWN) for token in tokens.distinct.to_pylist()]
        return np.array(table, np.int32)[tokens.indices]

    def encode(self, texts: Sequence[str]) -> list[np.ndarray]:
        """Return each text's int32 ids. An empty text is one unknown token."""
        tokens = self.split(texts)
        return np.split(self.ids(tokens), np.cumsum(tokens.lengths))[:-1]

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {token: id_ for id_, token in enumerate(self.vocabulary) if id_ >= len(RESERVED)}

    def save(self, path: Path) -> None:
        content = {"max_tokens": self.max_tokens, "keep": self.keep, "vocabulary": self.vocabulary}
        write_json(path, FORMAT_VERSION, content | {"subwords": self.subwords})

    @classmethod
    def load(cls, path: Path) -> Self:
        content = read_json(path, FORMAT_VERSION)
        return cls(
            content["max_tokens"], content["keep"], content["vocabulary"], content["subwords"]
        )


def choose_vocabulary(
    chunks: Iterable[tuple[Tokens, np.ndarray]], config: TokenizerConfig
) -> list[str]:
    """Rank the tokens of the chosen texts (bool[texts] per chunk) by count, then by spelling."""

    def merged(tables: list[pa.Table]) -> pa.Table:
        sums = pa.concat_tables(tables).group_by("token").aggregate([("count", "sum")])
        return pa.table({"token": sums["token"], "count": sums["count_sum"]})

    tables: list[pa.Table] = []
    for tokens, chosen in chunks:
        used = tokens.indices[np.repeat(chosen, tokens.lengths)]
        counts = np.bincount(used, minlength=len(tokens.distinct))
        tables.append(pa.table({"token": tokens.distinct, "count": counts}))
        if sum(map(len, tables[1:])) > max(len(tables[0]), 1_000_000):
            tables = [merged(tables)]
    ranked = (
        merged(tables)
        .filter((pc.field("count") >= config.min_count) & (pc.field("token") != ""))
        .sort_by([("count", "descending"), ("token", "ascending")])
    )
    return RESERVED + ranked["token"][: config.vocabulary_size - len(RESERVED)].to_pylist()
