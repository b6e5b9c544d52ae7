"""The file that `labels.descriptions` names."""

from collections.abc import Sequence

from textclf.corpus.pairs import read_pairs
from textclf.errors import DataError
from textclf.system import log
from textclf.system.storage import user_path

_KEY = "labels.descriptions"
_LABELS_NAMED = 10


def check_descriptions(path: str | None) -> None:
    """Refuse a file of descriptions that cannot be read, before the labels are known."""
    if path:
        read_pairs(user_path(path), _KEY, ())


def read_descriptions(labels: Sequence[str], path: str | None) -> dict[str, str]:
    """Return what the file, if there is one, says of each label."""
    if not path:
        return {}
    descriptions = read_pairs(user_path(path), _KEY, set(labels))
    if not descriptions.keys() & set(labels):
        raise DataError(
            f"{_KEY}={path} names none of the labels. Give it two columns: a label, such as "
            f"{labels[0]!r}, and what it means."
        )
    if unknown := sorted(descriptions.keys() - set(labels)):
        log.warn(
            f"{path} describes {len(unknown):,} labels that no training document has: "
            f"{log.some(unknown, _LABELS_NAMED)}. Check their spelling."
        )
    return descriptions
