"""Find the columns that hold the text: by name, or else by content."""

from textclf.corpus.detect import names
from textclf.corpus.detect.refusals import listing, no_column, several_columns, typed
from textclf.corpus.detect.shapes import Column, Columns, without
from textclf.corpus.limits import Unreadable

_KEY = "data.text_column"
_BODY_TO_TITLE = 2  # Prose this many times as long as the title could be its body.
_RIVAL_WORDS = 4  # A second column of prose with this many words could be the text too.
_CLEAR_LEAD = 3  # The text is at least this many times as long as any other prose.


def detect_text_columns(columns: Columns, has_names: bool) -> list[str]:
    """Return the columns to join into the text, titles first. Identifiers are no texts."""
    identifiers = [
        name
        for name, column in columns.items()
        if (column.is_identifiers or names.fits(name, names.ID))
        and names.rank(name, names.BODY) != names.BEST
    ]
    others = without(columns, identifiers)
    return _guess(others if identifiers and _prose(others) else columns, has_names)


def check_texts(found: list[str], columns: Columns) -> None:
    """Stop where the columns that were taken for a corpus's text only hold identifiers."""
    if not all(columns[name].is_identifiers for name in found):
        return
    if rivals := _prose(without(columns, found)):
        raise _ambiguous([*rivals, *found])
    if all(columns[name].words < 2 for name in found):
        raise Unreadable(
            f"{listing(found)} holds identifiers such as {listing(columns[found[0]].texts[:1])}, "
            f"and no column seems to hold texts; found {listing(columns)}. Add the texts. To learn "
            f"from the identifiers themselves, type {typed(_KEY, found)}."
        )


def _guess(columns: Columns, has_names: bool) -> list[str]:
    if len(columns) == 1:
        return list(columns)
    candidates = _candidates(columns)
    bodies = names.best_fits(candidates, names.BODY)
    if _prose(columns) and all(_holds_tokens(name, columns) for name in bodies):
        bodies = []  # They were made from another column.
    if len({names.stem(name) for name in bodies}) > 1:
        raise _ambiguous(bodies)
    titles = _titles(candidates, bodies)
    if titles and not bodies:
        _check_for_unnamed_body(titles, columns)
    if titles or bodies:  # in the same order however the columns are arranged
        return sorted(titles, key=lambda name: columns[name].words) + bodies

    prose = _prose(columns)
    if not prose and not has_names:
        prose = [name for name, column in candidates.items() if not column.recurs]
    return [_clearly_longest(prose, columns)]


def _holds_tokens(name: str, columns: Columns) -> bool:
    rank = names.rank(name, names.BODY)
    return columns[name].has_lists and rank is not None and rank.tier == len(names.BODY) - 1


def _candidates(columns: Columns) -> Columns:
    """Keep the columns that hold words, or whose name leaves no doubt."""
    candidates = {
        name: column
        for name, column in columns.items()
        if names.rank(name, names.BODY) == names.BEST or _has_words(column)
    }
    if not any(column.is_prose for column in columns.values()):
        return candidates
    return {  # `content_type` is no content.
        name: column
        for name, column in candidates.items()
        if not column.is_stock or _is_plain_text_name(name)
    }


def _has_words(column: Column) -> bool:
    return column.words > 1 and not column.is_figures and not column.is_flags


def _is_plain_text_name(name: str) -> bool:
    """Tell `message` and `data.text` from `message_type` and `meta.message`."""
    rank = names.rank(name, names.BODY)
    if rank is None or rank.is_partial:
        return False
    return rank.tier == 0 or not rank.is_indirect


def _titles(candidates: Columns, bodies: list[str]) -> list[str]:
    """Find columns named as titles, or as `short_description` is beside `description`."""
    varied = [
        name for name, column in candidates.items() if column.is_varied and not column.has_lists
    ]
    titles = [name for name in names.best_fits(varied, names.TITLE) if name not in bodies]
    if titles:
        return titles
    short_bodies = {("short", *names.stem(body)) for body in bodies}
    return [name for name in varied if names.stem(name) in short_bodies]


def _prose(columns: Columns) -> list[str]:
    """Find columns of prose, preferring those that could not be long labels."""
    prose = [
        name
        for name, column in columns.items()
        if column.is_prose and not names.fits(name, names.LABELS)
    ]
    return [name for name in prose if not columns[name].recurs] or prose


def _check_for_unnamed_body(titles: list[str], columns: Columns) -> None:
    """Refuse to take a title alone when a much longer column may be its body."""
    title_words = max(columns[name].words for name in titles)
    longer = [
        name for name in _prose(columns) if columns[name].words > _BODY_TO_TITLE * title_words
    ]
    if longer:
        raise _ambiguous(titles + longer)


def _clearly_longest(prose: list[str], columns: Columns) -> str:
    if not prose:
        raise no_column("text", columns, _KEY)
    longest, *others = sorted(prose, key=lambda name: columns[name].words, reverse=True)
    if others:
        rival_words = columns[others[0]].words
        if rival_words >= _RIVAL_WORDS or columns[longest].words < _CLEAR_LEAD * rival_words:
            raise _ambiguous(prose)
    return longest


def _ambiguous(candidates: list[str]) -> Unreadable:
    return several_columns("text", candidates, _KEY)
