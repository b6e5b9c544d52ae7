"""Count a corpus's tokens, and choose those that the network will know."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from textclf.datasets.settings import ShardSettings
from textclf.system import arrow
from textclf.text.columns import Strings
from textclf.text.privacy import count_uses, has_long_number, is_private
from textclf.text.tokenizer import RESERVED, Tokens

_ROWS_WORTH_MERGING = 1_000_000  # of token counts


def count_tokens(pieces: Iterable[Tokens]) -> arrow.Table:
    """Return a table of each `token` of a corpus, its `count`, and how many `documents` have it."""

    def count(tokens: Tokens) -> arrow.Table:
        counts, documents = count_uses(tokens.indices, tokens.lengths, len(tokens.distinct))
        columns = {"count": counts.astype(np.int64), "documents": documents.astype(np.int64)}
        return arrow.table({"token": tokens.distinct.to_arrow(), **columns})

    return sum_counts(map(count, pieces))


def choose_vocabulary(counts: arrow.Table, settings: ShardSettings) -> list[str]:
    """Return the reserved tokens and then the most frequent ones, with ties in order of spelling.

    counts: from `count_tokens`
    """
    config, guards = settings.tokenizer, settings.rules.guards
    is_common = counts["documents" if guards else "count"].to_numpy() >= config.min_count
    wanted = counts.filter(is_common & (Strings.from_arrow(counts["token"]).sizes > 0))
    ranked = wanted.sort_by([("count", "descending"), ("token", "ascending")])
    tokens = ranked["token"][: config.vocabulary_size - len(RESERVED)].to_pylist()
    return RESERVED + [token for token in tokens if not (guards and has_long_number(token))]


def private_ids(vocabulary: Sequence[str], counts: arrow.Table) -> list[int]:
    """Return the ids of the words that an export must not name, given `count_tokens`' table."""
    rows = arrow.compute.index_in(arrow.array(vocabulary, arrow.string()), counts["token"])
    documents = counts["documents"].take(rows).fill_null(0).to_pylist()
    ids = range(len(RESERVED), len(vocabulary))
    return [id_ for id_ in ids if is_private(vocabulary[id_], documents[id_])]


def sum_counts(counts: Iterable[arrow.Table]) -> arrow.Table:
    """Add up what `count_tokens` gave for each piece of a corpus."""
    tables: list[arrow.Table] = []
    for table in counts:
        tables.append(table)
        # Merging bounds the memory. Waiting until the rows have doubled bounds the time.
        merged_rows, new_rows = len(tables[0]), sum(map(len, tables[1:]))
        if new_rows > max(merged_rows, _ROWS_WORTH_MERGING):
            tables = [_merge_counts(tables)]
    return _merge_counts(tables)


def _merge_counts(tables: list[arrow.Table]) -> arrow.Table:
    table = arrow.concat_tables(tables).combine_chunks()
    tokens = table["token"].combine_chunks().dictionary_encode()
    sums = {n: np.bincount(tokens.indices, table[n]).astype(int) for n in ("count", "documents")}
    return arrow.table({"token": tokens.dictionary, **sums})
