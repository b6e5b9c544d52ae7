"""Which columns are the text, labels and id: as typed, as in a related file, or detected."""

from contextlib import nullcontext, suppress

from textclf.config import DataConfig, as_list
from textclf.corpus.cells import is_date
from textclf.corpus.detect import names
from textclf.corpus.detect.flags import are_aspects, are_flags, flag_columns
from textclf.corpus.detect.grades import grades_beside
from textclf.corpus.detect.label_columns import detect_label_columns
from textclf.corpus.detect.refusals import listing, typed, unknown_column
from textclf.corpus.detect.shapes import Column, Columns, without
from textclf.corpus.detect.text_columns import check_texts, detect_text_columns
from textclf.corpus.labels import Notation
from textclf.corpus.layout import Layout
from textclf.corpus.limits import Unreadable
from textclf.corpus.tools.suggestions import COLUMNS

_DISTINCT_IDS = 0.3  # the least share of rows; a long table repeats its ids
_MOST_ID_WORDS = 2
_FEATURES_KEY = "data.feature_columns"


def find_column(name: str, columns: Columns, key: str) -> str:
    """Return the column that the user typed for `key`, by name or by number from 1."""
    if name in columns:
        return name
    alike = [column for column in columns if names.are_alike(column, name)]
    if len(alike) == 1:
        return alike[0]
    if name.isdecimal() and 1 <= int(name) <= len(columns):
        return list(columns)[int(name) - 1]
    raise unknown_column(name, columns, key)


def detect_layout(
    columns: Columns, has_names: bool, config: DataConfig, labelled: bool, related: Layout | None
) -> Layout:
    """Give each role its columns. Of the labels' notation, only the threshold is filled in.

    has_names: whether the file names its columns, or they only have numbers
    labelled: whether it is an error to find no labels
    related: a related file's layout, which is followed as far as this file has its columns
    """
    width = 0 if has_names else len(columns)
    ignores_ids = _ignores_ids(config, related)
    threshold = config.label_threshold
    blank_labels: str | None = config.blank_labels
    if related:
        threshold = related.notation.threshold if threshold is None else threshold
        blank_labels = blank_labels or related.blank_labels
    features = _features(config, related, columns, width)
    if related and related.width != width:
        related = None  # Its columns' numbers mean something else here.

    text = _typed(config.text_column, columns, "data.text_column")
    labels = _typed(config.label_column, columns, "data.label_column")
    ids = [] if ignores_ids else _typed(config.id_column, columns, "data.id_column")
    if both := [name for name in features.values() if name in labels]:
        raise Unreadable(f"{listing(both)} holds the labels. Take it out of {_FEATURES_KEY}.")
    columns = without(columns, [name for name in features.values() if name not in text + ids])
    if related:
        text = text or _counterparts(related.text, columns)
        labels = labels or _labels_like(related, columns, text, threshold)
        if not ignores_ids:
            ids = ids or _id_like(related, columns)

    if not text:
        text = detect_text_columns(without(columns, labels + ids), has_names)
        if labelled and not related:
            check_texts(text, without(columns, labels + ids))
        if related and has_names:
            _check_stand_ins(text, related.text, columns)
    flags, aspects, grades = False, False, None
    with nullcontext() if labelled else suppress(Unreadable):
        labels = labels or detect_label_columns(without(columns, text + ids), columns, threshold)
        follows_flags = related is not None and related.flags and labels[:1] == related.labels[:1]
        is_numeric = threshold != 0 and any(columns[name].grades for name in labels)
        follows_aspects = (
            related is not None and related.aspects and set(labels) <= set(related.labels)
        )
        aspects = follows_aspects or (not is_numeric and are_aspects(labels, columns))
        flags = not aspects and (follows_flags or are_flags(labels, columns, threshold))
        if len(labels) == 1 and not flags and threshold != 0:
            grades = grades_beside(labels[0], columns, threshold)
    if not ids and not ignores_ids:
        ids = _detect_ids(without(columns, text + labels), has_names)

    return Layout(
        text=text,
        labels=labels,
        flags=flags,
        id=ids[0] if ids else None,
        width=width,
        notation=Notation(threshold=threshold),
        ignores_ids=ignores_ids,
        blank_labels=blank_labels,
        grades=grades,
        aspects=aspects,
        features=features,
    )


def _features(
    config: DataConfig, related: Layout | None, columns: Columns, width: int
) -> dict[str, str]:
    """Find each feature column of the related file, or else the typed ones. None is guessed."""
    if not (related and related.features):
        found = _typed(config.feature_columns, columns, _FEATURES_KEY)
        if taken := [name for name in found if name.casefold() in COLUMNS]:
            raise Unreadable(
                f"{listing(taken)} cannot be among {_FEATURES_KEY}, since the files of suggest "
                "have such a column of their own. Rename it."
            )
        return {name: name for name in found}
    features, given = {}, as_list(config.feature_columns)
    for number, name in enumerate(related.features):
        is_renamed = len(given) == len(related.features) and not related.width and name not in given
        alike = [name] if name in columns else _counterparts([name], columns)
        if not alike and is_renamed:
            alike = [find_column(given[number], columns, _FEATURES_KEY)]
        if not alike or width not in (0, related.width):
            raise Unreadable(
                f"no column {name!r}, which the model learns from beside the text; found "
                f"{listing(columns)}. Add it, even if it is blank. If it has another name here, "
                f"put that in its place in {typed(_FEATURES_KEY, [*related.features])}."
            )
        features[name] = alike[0]
    return features


def _check_stand_ins(found: list[str], earlier: list[str], columns: Columns) -> None:
    """Refuse a file that has only a part of the related file's text, such as its titles."""
    missing = [name for name in earlier if not _counterparts([name], columns)]
    are_titles = [all(names.fits(n, names.TITLE) for n in text) for text in (found, earlier)]
    if len(missing) < len(earlier) or are_titles == [True, False]:
        raise Unreadable(
            f"no column {listing(missing)}, which the training file's texts came from; found "
            f"{listing(columns)}. Add it. To read this file's text from other columns, type "
            f"{typed('data.text_column', found)}."
        )


def _ignores_ids(config: DataConfig, related: Layout | None) -> bool:
    if config.id_column:
        return config.id_column == "none"
    return related is not None and related.ignores_ids


def _typed(given: str | list[str] | None, columns: Columns, key: str) -> list[str]:
    return [find_column(name, columns, key) for name in as_list(given)]


def _counterparts(earlier: list[str], columns: Columns) -> list[str]:
    """Return this file's column for each of a related file's, or none unless it has them all."""
    alike = [column for name in earlier for column in columns if names.are_alike(column, name)]
    return alike if len(alike) == len(earlier) else []


def _labels_like(
    related: Layout, columns: Columns, text: list[str], threshold: float | None
) -> list[str]:
    if not related.flags:
        return _counterparts(related.labels, columns)
    # With a column for each label, a later file may have more of them, or fewer.
    shared = [name for name in columns if name in related.labels]
    if not shared:
        return []
    flags = flag_columns(columns, threshold)
    return shared + [name for name in flags if name not in shared + text]


def _id_like(related: Layout, columns: Columns) -> list[str]:
    if related.id is None:
        return []
    if related.id in columns:
        return [related.id]
    return _counterparts([related.id], columns)


def _detect_ids(candidates: Columns, has_names: bool) -> list[str]:
    """Find columns that are named as ids, or else have no name and look like ids."""
    scalars = [name for name, column in candidates.items() if not column.has_lists]
    if named := names.best_fits(scalars, names.ID):
        return named
    nameless = [name for name in candidates if name.isdigit() or not has_names]
    return [name for name in nameless if _looks_like_ids(candidates[name])]


def _looks_like_ids(column: Column) -> bool:
    return (
        len(column.distinct) > _DISTINCT_IDS * len(column.cells)
        and column.words <= _MOST_ID_WORDS
        and not column.mostly(is_date)
    )
