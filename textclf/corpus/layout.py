"""Where a file keeps its text, labels and ids. A run stores this to read later files alike."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from textclf.corpus.cells import as_text
from textclf.corpus.fields import pick
from textclf.corpus.labels import Notation, read_flag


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
    whole_files: bool = False  # each file is one document

    def text_of(self, cells: dict[str, Any]) -> str:
        """Join a row's text columns as paragraphs."""
        if len(self.text) == 1:
            return as_text(pick(cells, self.text[0]))
        parts = [as_text(pick(cells, name)) for name in self.text]
        return "\n\n".join(filter(None, parts))

    def id_of(self, cells: dict[str, Any]) -> str:
        """Return the user's id for a row, or "" if it has none."""
        return as_text(pick(cells, self.id)) if self.id else ""

    def label_cells(self, cells: dict[str, Any]) -> list[Any]:
        """Return a row's cell in each label column."""
        if len(self.labels) == 1:
            return [pick(cells, self.labels[0])]
        return [pick(cells, name) for name in self.labels]

    def read_labels(self, label_cells: list[Any]) -> tuple[str, ...]:
        """Return the labels in a row's label cells. Raises BadLabels."""
        if self.flags:
            pairs, least = zip(self.labels, label_cells, strict=True), self.notation.threshold
            # Most cells of a wide table are "0", which is quicker to compare than to read.
            return tuple(name for name, cell in pairs if cell != "0" and read_flag(cell, least))
        if len(label_cells) == 1:
            return self.notation.read(label_cells[0])
        names = (name for cell in label_cells for name in self.notation.read(cell))
        return tuple(dict.fromkeys(names))

    def stored(self) -> dict[str, Any]:
        """Return the layout as values that JSON can hold."""
        return asdict(self) | {"notation": self.notation._asdict()}

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> Self:
        """Rebuild a layout from what `stored` returned."""
        notation = stored["notation"] | {"separators": tuple(stored["notation"]["separators"])}
        return cls(**{**stored, "notation": Notation(**notation)})
