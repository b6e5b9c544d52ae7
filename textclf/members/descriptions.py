"""Labels as texts: their names, and what `labels.descriptions` says of them."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from textclf.corpus.label_files import DESCRIPTIONS_KEY, read_descriptions

if TYPE_CHECKING:
    from textclf.datasets.dataset import Dataset

_BETWEEN_WORDS = re.compile(r"[-_./|:]+|(?<=[a-z])(?=[A-Z][a-z])")


def check_descriptions(path: str | None) -> None:
    """Refuse a file of descriptions that cannot be read, before the labels are known."""
    read_descriptions((), path)


def descriptions_of(dataset: "Dataset", path: str | None) -> dict[str, str]:
    """Do what `read_descriptions` does, once for all members and folds."""
    return dataset.memoize(
        (DESCRIPTIONS_KEY, path), lambda: read_descriptions(dataset.labels, path)
    )


def label_texts(labels: Sequence[str], descriptions: Mapping[str, str]) -> list[str]:
    """Return each label's name as plain words, followed by its description, if any."""
    plain = {label: _BETWEEN_WORDS.sub(" ", label).strip() or label for label in labels}
    return [": ".join(filter(None, [plain[label], descriptions.get(label)])) for label in labels]
