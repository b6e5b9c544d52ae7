"""From texts to token ids: cutting to length, the vocabulary, and their stored form."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf import migrations
from textclf.config import TokenizerConfig
from textclf.system.storage import read_json, write_json
from textclf.text import arrow
from textclf.text.subwords import Subwords
from textclf.text.words import RULES, split_words

FORMAT_VERSION = 2
RESERVED = ["<padding>", "<unknown>"]  # the first tokens of every vocabulary
UNKNOWN = RESERVED.index("<unknown>")
_ROWS_WORTH_MERGING = 1_000_000  # of token counts
_cached_subwords = lru_cache(4)(Subwords)  # shared within a process, as it caches the words it cut


class Tokens(NamedTuple):
    """Tokenized texts before there is a vocabulary."""

    distinct: pa.StringArray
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

    def split(self, texts: Sequence[str]) -> Tokens:
        """Split texts into at most `max_tokens` tokens each. This needs no vocabulary."""
        if self.subwords:
            tokens_by_text = _cached_subwords(self.subwords)(texts)
        else:
            tokens_by_text = split_words(texts, rules=self.word_rules)
        tokens = tokens_by_text.flatten()
        full_lengths = arrow.numbers(pc.list_value_length(tokens_by_text))
        lengths = np.minimum(full_lengths, self.max_tokens)
        if (lengths < full_lengths).any():
            tokens = tokens.take(self._kept_positions(full_lengths, lengths))
        coded = tokens.dictionary_encode()
        return Tokens(coded.dictionary, arrow.numbers(coded.indices), lengths, full_lengths)

    def _kept_positions(self, full_lengths: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Return int[kept tokens]: where they stand among all the texts' tokens, end to end."""
        ends = np.cumsum(full_lengths)
        old_starts = ends - full_lengths if self.keep == "head" else ends - lengths
        new_starts = np.cumsum(lengths) - lengths
        return np.arange(lengths.sum()) + np.repeat(old_starts - new_starts, lengths)

    def ids(self, tokens: Tokens) -> np.ndarray:
        """Look tokens up in the vocabulary. Returns int32[tokens], UNKNOWN for those it lacks."""
        id_by_token = self._id_by_token
        distinct_ids = [id_by_token.get(token, UNKNOWN) for token in tokens.distinct.to_pylist()]
        return np.array(distinct_ids, np.int32)[tokens.indices]

    def encode(self, texts: Sequence[str]) -> list[np.ndarray]:
        """Return each text's int32 ids. An empty text is one unknown token."""
        tokens = self.split(texts)
        return np.split(self.ids(tokens), np.cumsum(tokens.lengths))[:-1]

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


def count_tokens(chunks: Iterable[tuple[Tokens, np.ndarray]]) -> pa.Table:
    """Return a table of each `token` and its `count`.

    chunks: tokenized texts, each with bool[texts] that is True for the texts to count
    """

    def counted(tokens: Tokens, is_chosen: np.ndarray) -> pa.Table:
        chosen_indices = tokens.indices[np.repeat(is_chosen, tokens.lengths)]
        counts = np.bincount(chosen_indices, minlength=len(tokens.distinct))
        return pa.table({"token": tokens.distinct, "count": counts})

    return _sum_counts(counted(*chunk) for chunk in chunks)


def choose_vocabulary(counts: Iterable[pa.Table], config: TokenizerConfig) -> list[str]:
    """Return the reserved tokens and then the most frequent ones, with ties in order of spelling.

    counts: from `count_tokens`, for each piece of the corpus
    """
    is_wanted = (pc.field("count") >= config.min_count) & (pc.field("token") != "")
    wanted = _sum_counts(counts).filter(is_wanted)
    ranked = wanted.sort_by([("count", "descending"), ("token", "ascending")])
    return RESERVED + ranked["token"][: config.vocabulary_size - len(RESERVED)].to_pylist()


def _sum_counts(counts: Iterable[pa.Table]) -> pa.Table:
    tables: list[pa.Table] = []
    for table in counts:
        tables.append(table)
        # Merging bounds the memory. Waiting until the rows have doubled bounds the time.
        merged_rows, new_rows = len(tables[0]), sum(map(len, tables[1:]))
        if new_rows > max(merged_rows, _ROWS_WORTH_MERGING):
            tables = [_merge_counts(tables)]
    return _merge_counts(tables)


def _merge_counts(tables: list[pa.Table]) -> pa.Table:
    sums = pa.concat_tables(tables).group_by("token").aggregate([("count", "sum")])
    return pa.table({"token": sums["token"], "count": sums["count_sum"]})
