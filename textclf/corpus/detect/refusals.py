"""The errors for a column that cannot be found, each naming the key that settles it."""

import shlex
from collections.abc import Collection

from textclf.corpus.limits import NAME_EXCERPT, Unreadable

_MOST_LISTED = 20


def unknown_column(name: str, columns: Collection[str], key: str) -> Unreadable:
    """Return the error for a typed name that no column has."""
    return Unreadable(f"no column {name!r}; found {_listing(columns)}. Choose one with {key}=NAME.")


def several_columns(role: str, candidates: list[str], key: str) -> Unreadable:
    """Return the error for two or more columns that could each have a role."""
    one = shlex.quote(candidates[0])
    both = f"[{candidates[0]},{candidates[1]}]"
    if " " in both:
        both = shlex.quote(both)
    return Unreadable(
        f"the columns {_listing(candidates)} could each hold the {role}. "
        f"Choose with {key}={one}, or take several with {key}={both}."
    )


def no_column(role: str, columns: Collection[str], key: str) -> Unreadable:
    """Return the error for a role that no column seems to have."""
    return Unreadable(
        f"no column seems to hold the {role}; found {_listing(columns)}. "
        f"Name one with {key}=NAME. If the columns are wrong, check data.delimiter and data.header."
    )


def _listing(columns: Collection[str]) -> str:
    listing = ", ".join(repr(name[:NAME_EXCERPT]) for name in list(columns)[:_MOST_LISTED])
    if len(columns) > _MOST_LISTED:
        listing += f" and {len(columns) - _MOST_LISTED:,} more"
    return listing
