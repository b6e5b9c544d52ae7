"""Label Studio's full and short JSON exports."""

from dataclasses import replace
from typing import Any

from textclf.corpus.exports.base import Adapter, Task

_ANNOTATION_FIELDS = {"annotations", "completions"}  # Early versions wrote the second.


class LabelStudio(Adapter):
    """The full export keeps cancelled annotations, and the short one unwraps a lone choice."""

    label_fields = ("choices", "taxonomy")
    guess_fields = ("drafts",)

    def __init__(self, sample: list[dict[str, Any]]) -> None:
        self._choice_fields = {
            name
            for cells in sample
            for name, cell in cells.items()
            if isinstance(cell, dict) and "choices" in cell
        }
        self.task_fields = _ANNOTATION_FIELDS | self._choice_fields

    def adapt(self, task: Task) -> Task:
        """Drop cancelled annotations, and wrap a lone choice as several are wrapped."""
        cells = dict(task.cells)
        for name, cell in task.cells.items():
            if name in _ANNOTATION_FIELDS and isinstance(cell, list):
                cells[name] = [annotation for annotation in cell if not _is_cancelled(annotation)]
            elif name in self._choice_fields and not isinstance(cell, dict | list):
                cells[name] = {"choices": cell}
        return replace(task, cells=cells)


def _is_cancelled(annotation: Any) -> bool:
    return isinstance(annotation, dict) and bool(annotation.get("was_cancelled"))
