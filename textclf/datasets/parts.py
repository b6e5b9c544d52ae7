"""Which part each document belongs to, and what had to give way for it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
from dateutil import parser
from scipy import sparse

from textclf.datasets.intake import Corpus
from textclf.datasets.settings import ShardSettings
from textclf.datasets.split import PARTS, TEST, TRAIN, part_sizes, stratify
from textclf.errors import DataError
from textclf.scoring.scores import LONG_TAIL

_SHARE_TOLERANCE = 0.02
_FEWEST_TO_SPLIT = 10
_KEPT_TOGETHER = {"labels": "copies", "order": "copies", "group": "groups and copies"}
# A date such as 03/04/2024, in which either number could be the month.
_DAY_AND_MONTH = re.compile(
    r"(?P<first>\d\d?)(?P<separator>[-./])(?P<second>\d\d?)(?P=separator)\d{2,4}\b"
)
_MONTHS = 12
_DEFAULT_DATE = datetime(2000, 1, 1)  # supplies what a value leaves out, such as its year
_CHARACTERS_QUOTED = 40


class TooFew(DataError):
    """Documents that cannot fill every part."""


def assign_parts(
    corpus: Corpus, labels: sparse.csr_array, copies: np.ndarray, settings: ShardSettings
) -> tuple[np.ndarray, list[str]]:
    """Return each document's index into PARTS, and notes on the aims that were missed.

    Parts that are not ready-made are split off the corpus. Suggested documents stay in training,
    unless there are hardly any others.

    labels: 0/1 [documents, labels]
    copies: int[documents], equal for those that must stay together
    """
    split, sources, parts = settings.split, corpus.spans, corpus.sources.copy()
    shares = [0.0 if "valid" in sources else split.valid, 0.0 if "test" in sources else split.test]
    if not any(shares):
        return parts, []
    pool = np.arange(sources["train"].stop)
    others = pool[~np.isin(copies[pool], copies[corpus.is_suggested])]
    pool = others if len(others) >= _FEWEST_TO_SPLIT else pool
    # A label that only a ready-made test part has must not sway the split.
    labels = labels[pool][:, np.flatnonzero(labels[parts != TEST].sum(axis=0))]
    sizes = part_sizes(len(pool), shares)
    groups = np.unique(copies[pool], return_inverse=True)[1]
    key_values, key_numbers = corpus.split_values.values, corpus.split_values.codes[pool]
    if sizes[TRAIN] > 0 and split.by == "order":
        moments = pool
        if split.column:
            used, places = np.unique(key_numbers, return_inverse=True)
            moments = sort_keys([key_values[number] for number in used], split.column)[places]
        parts[pool] = _by_order(moments, groups, sizes)
    elif sizes[TRAIN] > 0:
        if split.by == "group":
            groups = _linked(groups, key_numbers, np.array([bool(value) for value in key_values]))
        parts[pool] = stratify(labels, groups, sizes, settings.seed)
    counts = np.bincount(parts[pool], minlength=len(PARTS))
    if sizes[TRAIN] < 1 or any(size and not n for size, n in zip(sizes, counts, strict=True)):
        raise TooFew(
            f"{settings.data.path}: {len(pool):,} documents are too few to fill every part, since "
            f"{_KEPT_TOGETHER[split.by]} stay together and every label must occur in training. "
            "Add documents, or give a ready-made part with data.valid_path=FILE."
        )
    notes = _size_notes(sizes, counts, split.by)
    if split.by != "order":
        notes += _share_notes(labels, parts[pool], sizes)
    return parts, notes


def _by_order(moments: np.ndarray, texts: np.ndarray, sizes: list[int]) -> np.ndarray:
    """Give the oldest to training and the newest to the last part. A repeat joins its original."""
    parts = np.empty(len(texts), np.int8)
    parts[np.argsort(moments, kind="stable")] = np.repeat(np.arange(len(sizes)), sizes)
    earliest = np.full(texts.max() + 1, len(sizes), np.int8)
    np.minimum.at(earliest, texts, parts)
    return earliest[texts]


def _linked(texts: np.ndarray, groups: np.ndarray, is_named: np.ndarray) -> np.ndarray:
    """Number the sets of documents that a text or a group links. A blank group links nothing."""
    from scipy.sparse.csgraph import connected_components  # slow to import

    has_group = is_named[groups]
    nodes = len(texts) + len(is_named)
    edges = (np.ones(has_group.sum()), (texts[has_group], len(texts) + groups[has_group]))
    graph = sparse.coo_array(edges, shape=(nodes, nodes))
    _, components = connected_components(graph, directed=False)
    return np.unique(components[texts], return_inverse=True)[1]


def _size_notes(sizes: list[int], counts: np.ndarray, by: str) -> list[str]:
    aim = f"{_KEPT_TOGETHER[by]} together"
    if by != "order":
        aim += " and every label in training"
    return [
        f"The {name} part has {count:,} documents instead of {size:,}, to keep {aim}."
        for name, size, count in zip(PARTS, sizes, counts, strict=True)
        if size != count
    ]


def _share_notes(labels: sparse.csr_array, parts: np.ndarray, sizes: list[int]) -> list[str]:
    totals = labels.sum(axis=0)
    gaps = [
        abs(labels[parts == part].sum(axis=0) - totals * size / len(parts))
        for part, size in enumerate(sizes)
    ]
    uneven = int((np.max(gaps, axis=0) > np.maximum(1, _SHARE_TOLERANCE * totals)).sum())
    if not uneven or len(totals) > LONG_TAIL:
        return []
    return [
        f"{uneven:,} of {len(totals):,} labels miss their share of a part by more than a document "
        f"and more than {_SHARE_TOLERANCE:.0%}; sizes and other labels came first."
    ]


def sort_keys(values: Sequence[str], column: str) -> np.ndarray:
    """Read values as numbers if they all are, and else as dates. Returns float64[values].

    column: the column's name, for error messages
    """
    with suppress(ValueError):
        numbers = np.array([float(value) for value in values])
        if np.isfinite(numbers).all():
            return numbers
    day_first = _is_day_first(values, column)
    return np.array([_timestamp(value, day_first, column) for value in values])


def _is_day_first(values: Sequence[str], column: str) -> bool:
    """Tell from all the dates whether the day comes before the month. With dots, it does."""
    dates = [match for value in values if (match := _DAY_AND_MONTH.match(value))]
    day_first = any(int(date["first"]) > _MONTHS or date["separator"] == "." for date in dates)
    month_first = any(int(date["second"]) > _MONTHS for date in dates)
    if dates and day_first == month_first:
        raise DataError(
            f"split.column={column}: dates such as {dates[0][0]} could have the day or the month "
            "first. Write them as 2024-01-31, or sort the file and leave split.column out."
        )
    return day_first


def _timestamp(value: str, day_first: bool, column: str) -> float:
    """Return a date's seconds since 1970. One without a time zone is taken to be in UTC."""
    try:
        moment = _parse_date(value, day_first)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        raise DataError(
            f"split.column={column}: {value[:_CHARACTERS_QUOTED]!r} is neither a number nor a "
            "date. Mend it, or sort the file and leave split.column out."
        ) from None


def _parse_date(value: str, day_first: bool) -> datetime:
    try:
        return datetime.fromisoformat(value)
    except ValueError:
        starts_with_day = day_first and bool(_DAY_AND_MONTH.match(value))
        return parser.parse(value, dayfirst=starts_with_day, default=_DEFAULT_DATE)
