"""Count a corpus's tokens, and choose those that the network will know."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from textclf.config import TokenizerConfig
from textclf.datasets.chunks import StoredTokens
from textclf.system import arrow
from textclf.text.tokenizer import RESERVED

_ROWS_WORTH_MERGING = 1_000_000  # of token counts


def count_tokens(chunks: Iterable[tuple[StoredTokens, np.ndarray]]) -> arrow.Table:
    """Return a table of each `token` and its `count`.

    chunks: tokenized texts, each with bool[texts] that is True for the texts to count
    """

    def counted(tokens: StoredTokens, is_chosen: np.ndarray) -> arrow.Table:
        chosen_indices = tokens.indices[np.repeat(is_chosen, tokens.lengths)]
        counts = np.bincount(chosen_indices, minlength=len(tokens.distinct))
        return arrow.table({"token": tokens.distinct, "count": counts})

    return _sum_counts(counted(*chunk) for chunk in chunks)


def choose_vocabulary(counts: Iterable[arrow.Table], config: TokenizerConfig) -> list[str]:
    """Return the reserved tokens and then the most frequent ones, with ties in order of spelling.

    counts: from `count_tokens`, for each piece of the corpus
    """
    is_wanted = (arrow.compute.field("count") >= config.min_count) & (
        arrow.compute.field("token") != ""
    )
    wanted = _sum_counts(counts).filter(is_wanted)
    ranked = wanted.sort_by([("count", "descending"), ("token", "ascending")])
    return RESERVED + ranked["token"][: config.vocabulary_size - len(RESERVED)].to_pylist()


def _sum_counts(counts: Iterable[arrow.Table]) -> arrow.Table:
    tables: list[arrow.Table] = []
    for table in counts:
        tables.append(table)
        # Merging bounds the memory. Waiting until the rows have doubled bounds the time.
        merged_rows, new_rows = len(tables[0]), sum(map(len, tables[1:]))
        if new_rows > max(merged_rows, _ROWS_WORTH_MERGING):
            tables = [_merge_counts(tables)]
    return _merge_counts(tables)


def _merge_counts(tables: list[arrow.Table]) -> arrow.Table:
    sums = arrow.concat_tables(tables).group_by("token").aggregate([("count", "sum")])
    return arrow.table({"token": sums["token"], "count": sums["count_sum"]})
