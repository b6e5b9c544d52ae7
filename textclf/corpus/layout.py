"""Where a file keeps its text, labels and ids. A run stores this to read later files alike."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from itertools import zip_longest
from typing import Any, Self

from textclf.corpus.cells import as_feature, as_flag, as_grade, as_text, says_nothing
from textclf.corpus.labels import FASTTEXT_PREFIX, Notation, read_flag
from textclf.corpus.rows import pick

UNLABELLED = "unlabelled"  # what a row is that nobody has labelled yet


@dataclass(frozen=True)
class Layout:
    """The columns of each role, by name, and how the labels are written."""

    text: list[str]
    labels: list[str]
    flags: bool  # each label column is one label, on or off
    id: str | None
    width: int  # for a table without a header, its number of columns; else 0
    notation: Notation = Notation()  # noqa: RUF009
    ignores_ids: bool = False  # data.id_column=none was typed
    blank_labels: str | None = None  # as data.blank_labels was typed
    settled_blanks: str | None = None  # what the data showed instead, if that key was not typed
    grades: str | None = None  # a column with a grade for each name in the labels' column
    whole_files: bool = False  # each file is one document
    label_first: bool = False  # each line is a label, a space and the text
    aspects: bool = False  # each label column holds a value, which gives the label `column=value`
    # Each feature column by the name that a model knows, and what this file calls it.
    features: dict[str, str] = field(default_factory=dict)

    def text_of(self, cells: dict[str, Any]) -> str:
        """Join a row's text columns as paragraphs."""
        if len(self.text) == 1:
            return as_text(pick(cells, self.text[0]))
        return "\n\n".join(filter(None, (as_text(pick(cells, name)) for name in self.text)))

    def features_of(self, cells: dict[str, Any]) -> dict[str, str]:
        """Return a row's cells in the feature columns, by the names that a model knows."""
        return {name: as_feature(pick(cells, own)) for name, own in self.features.items()}

    def id_of(self, cells: dict[str, Any]) -> str:
        """Return the user's id for a row, or "" if it has none."""
        return as_text(pick(cells, self.id)) if self.id else ""

    def label_cells(self, cells: dict[str, Any]) -> list[Any]:
        """Return a row's cell in each label column."""
        if self.grades:
            return [self._graded_enough(pick(cells, self.labels[0]), pick(cells, self.grades))]
        if len(self.labels) == 1:
            return [pick(cells, self.labels[0])]
        return [pick(cells, name) for name in self.labels]

    def _graded_enough(self, names: Any, grades: Any) -> Any:
        """Drop the names whose grade is below the threshold, or without one is no."""
        if not isinstance(names, list):
            return names if not self._falls_short(grades) else []
        pairs = zip_longest(names, grades[: len(names)] if isinstance(grades, list) else ())
        return [name for name, grade in pairs if not self._falls_short(grade)]

    def _falls_short(self, cell: Any) -> bool:
        grade, threshold = as_grade(cell), self.notation.threshold
        if threshold and grade is not None:
            return grade < threshold
        return cell is not None and as_flag(cell) is False

    def read_labels(self, label_cells: list[Any]) -> tuple[str, ...]:
        """Return the labels in a row's label cells. Raises BadLabels."""
        if self.flags:
            pairs, least = zip(self.labels, label_cells, strict=True), self.notation.threshold
            # Most cells of a wide table are "0", which is quicker to compare than to read.
            chosen = (name for name, cell in pairs if cell != "0" and read_flag(cell, least))
            return tuple(name.removeprefix(FASTTEXT_PREFIX) for name in chosen)
        if self.aspects:
            values = zip(self.labels, map(as_text, label_cells), strict=True)
            return tuple(f"{name}={value}" for name, value in values if not says_nothing(value))
        if len(label_cells) == 1:
            return self.notation.read(label_cells[0])
        names = (name for cell in label_cells for name in self.notation.read(cell))
        return tuple(dict.fromkeys(names))

    def to_stored(self) -> dict[str, Any]:
        """Return the layout as values that JSON can hold."""
        return asdict(self) | {"notation": self.notation._asdict()}

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """Rebuild a layout from what `to_stored` returned."""
        notation = Notation(**stored["notation"])
        separators, padding = tuple(notation.separators), tuple(notation.padding)
        notation = notation._replace(separators=separators, padding=padding)
        return cls(**{**stored, "notation": notation})
