"""Names that are one typing slip apart."""

from collections.abc import Iterable
from os.path import commonprefix

_SHORTEST = 4  # characters. Shorter names are codes, of which many are one letter apart.


def find_slip(name: str, known: Iterable[str]) -> str | None:
    """Return the first known name from which one letter more, less, other or swapped makes this."""
    return next((other for other in known if _is_slip(name.casefold(), other.casefold())), None)


def _is_slip(typed: str, meant: str) -> bool:
    if len(meant) < _SHORTEST or abs(len(typed) - len(meant)) > 1 or typed == meant:
        return False
    start = len(commonprefix([typed, meant]))  # noqa: RUF071
    end = len(commonprefix([typed[start:][::-1], meant[start:][::-1]]))  # noqa: RUF071
    ours, theirs = typed[start : len(typed) - end], meant[start : len(meant) - end]
    if any(map(str.isdigit, ours + theirs)) and not any(map(str.isalpha, ours + theirs)):
        return False  # tier1 and tier2
    return max(len(ours), len(theirs)) == 1 or (len(ours) == 2 and ours == theirs[::-1])
