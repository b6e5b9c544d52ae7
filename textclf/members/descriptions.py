"""The file that `labels.descriptions` names."""

import re
from collections.abc import Mapping, Sequence
from statistics import median
from typing import TYPE_CHECKING

from textclf.corpus.cells import word_count
from textclf.corpus.detect import names
from textclf.corpus.document import label_key
from textclf.corpus.pairs import pair_rows, read_pairs
from textclf.errors import DataError
from textclf.system.storage import user_path

if TYPE_CHECKING:
    from textclf.datasets.dataset import Dataset

_KEY = "labels.descriptions"
_BETWEEN_WORDS = re.compile(r"[-_./|:]+|(?<=[a-z])(?=[A-Z][a-z])")
_HEADINGS = re.compile(r"descri|meaning|definition|synonym|explanation", re.IGNORECASE)
_HEADING_WORDS = 2


def check_descriptions(path: str | None) -> None:
    """Refuse a file of descriptions that cannot be read, before the labels are known."""
    read_descriptions((), path)


def read_descriptions(labels: Sequence[str], path: str | None) -> dict[str, str]:
    """Return what the file, if there is one, says of each label, and of any further ones.

    A name that differs from one of `labels` only in case or spacing is that label.
    """
    if not path:
        return {}
    rows = list(pair_rows(user_path(path), _KEY))
    exact, by_key = set(labels), {label_key(label): label for label in labels}
    first = [row.label for row in rows[:1] if label_key(row.label) in by_key]
    if rows and not _is_heading(rows[0].label, rows[0].text, [row.text for row in rows[1:]]):
        first = [rows[0].label]
    descriptions = {
        name if name in exact else by_key.get(label_key(name), name): text
        for name, text in read_pairs(user_path(path), _KEY, first).items()
        if name
    }
    if labels and exact.isdisjoint(descriptions):
        raise DataError(
            f"{_KEY}={path} names none of the labels. Give it two columns: a label, such as "
            f"{labels[0]!r}, and what it means. If the corpus has no labels yet, name it with "
            "data.unlabelled_path instead of data.path."
        )
    return descriptions


def _is_heading(label: str, text: str, others: Sequence[str]) -> bool:
    """Tell a first row that names the columns: by familiar names, or by being much shorter."""
    is_familiar = names.is_familiar(label) or bool(_HEADINGS.search(text))
    is_shorter = median(map(word_count, others or [""])) > 2 * _HEADING_WORDS
    return 0 < word_count(text) <= _HEADING_WORDS and (is_familiar or is_shorter)


def descriptions_of(dataset: "Dataset", path: str | None) -> dict[str, str]:
    """Do what `read_descriptions` does, once for all members and folds."""
    return dataset.remembered((_KEY, path), lambda: read_descriptions(dataset.labels, path))


def label_texts(labels: Sequence[str], descriptions: Mapping[str, str]) -> list[str]:
    """Return each label's name as plain words, followed by its description, if any."""
    plain = {label: _BETWEEN_WORDS.sub(" ", label).strip() or label for label in labels}
    return [": ".join(filter(None, [plain[label], descriptions.get(label)])) for label in labels]
