"""The errors for a column that cannot be found, each naming the key that settles it."""

import shlex
from collections.abc import Collection, Sequence

from textclf.corpus.limits import NAME_EXCERPT, Unreadable

_MOST_LISTED = 20


class NoSuchColumn(Unreadable):
    """A column that the sample does not show."""


def unknown_column(name: str, columns: Collection[str], key: str) -> Unreadable:
    """Return the error for a typed name that no column has."""
    return NoSuchColumn(
        f"no column {name!r}; found {listing(columns)}. Choose one with {key}=NAME."
    )


def several_columns(role: str, candidates: list[str], key: str) -> Unreadable:
    """Return the error for two or more columns that could each have a role."""
    return Unreadable(
        f"the columns {listing(candidates)} could each hold the {role}. Choose with "
        f"{typed(key, candidates[:1])}, or take them all with {typed(key, candidates)}."
    )


def typed(key: str, columns: Sequence[str]) -> str:
    """Spell a choice of columns as a shell and the command line take it."""
    if len(columns) == 1:
        return f"{key}={shlex.quote(columns[0])}"
    items = ",".join(f'"{name}"' if "," in name else name for name in columns)
    return f"{key}={shlex.quote(f'[{items}]')}"  # zsh takes bare brackets for a pattern


def no_column(role: str, columns: Collection[str], key: str) -> Unreadable:
    """Return the error for a role that no column seems to have."""
    return NoSuchColumn(
        f"no column seems to hold the {role}; found {listing(columns)}. "
        f"Name one with {key}=NAME. If the columns are wrong, check data.delimiter and data.header."
    )


def listing(columns: Collection[str]) -> str:
    """Quote the first few names of columns."""
    shown = ", ".join(repr(name[:NAME_EXCERPT]) for name in list(columns)[:_MOST_LISTED])
    if len(columns) > _MOST_LISTED:
        shown += f" and {len(columns) - _MOST_LISTED:,} more"
    return shown
