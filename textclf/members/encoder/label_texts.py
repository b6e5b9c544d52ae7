"""Each label in words, for an encoder to compare documents with."""

import re
from collections.abc import Sequence

from textclf.config import Config
from textclf.corpus.pairs import read_pairs
from textclf.errors import DataError
from textclf.system import console
from textclf.system.storage import user_path

_KEY = "labels.descriptions"
_BETWEEN_WORDS = re.compile(r"[-_./|:]+|(?<=[a-z])(?=[A-Z][a-z])")
_LABELS_NAMED = 10


def label_texts(labels: Sequence[str], config: Config) -> list[str]:
    """Return each label's name as plain words, followed by its description if it has one."""
    descriptions = _descriptions(labels, config.labels.descriptions)
    names = {label: _BETWEEN_WORDS.sub(" ", label).strip() or label for label in labels}
    return [": ".join(filter(None, [names[label], descriptions.get(label)])) for label in labels]


def check_descriptions(config: Config) -> None:
    """Refuse a file of descriptions that cannot be read, before the labels are known."""
    if path := config.labels.descriptions:
        read_pairs(user_path(path), _KEY, ())


def _descriptions(labels: Sequence[str], path: str | None) -> dict[str, str]:
    if not path:
        return {}
    descriptions = read_pairs(user_path(path), _KEY, set(labels))
    if not descriptions.keys() & set(labels):
        raise DataError(
            f"{_KEY}={path} names none of the labels. Give it two columns: a label, such as "
            f"{labels[0]!r}, and what it means."
        )
    if unknown := [name for name in descriptions if name not in labels]:
        console.warn(
            f"{path} describes {len(unknown):,} labels that no training document has: "
            f"{console.some(unknown, _LABELS_NAMED)}. Check their spelling."
        )
    return descriptions
