"""Label Studio's full and short exports."""

from dataclasses import replace
from typing import Any

from textclf.corpus.exports.base import Adapter, Task

_ANNOTATION_FIELDS = {"annotations", "completions"}  # Early versions wrote the second.
_ANNOTATION_ID = "annotation_id"  # in the short exports


class LabelStudio(Adapter):
    """Tasks that are not done and cancelled annotations are exported, and a lone choice is bare."""

    label_fields = ("choices", "taxonomy")
    guess_fields = ("drafts",)
    other_ids = (_ANNOTATION_ID,)

    def __init__(self, sample: list[dict[str, Any]]) -> None:
        self._choice_fields = {
            name
            for cells in sample
            for name, cell in cells.items()
            if isinstance(cell, dict) and "choices" in cell
        }
        fields = {name for cells in sample for name in cells}
        self._is_full = bool(fields & _ANNOTATION_FIELDS) and "data" in fields
        self._is_short = {_ANNOTATION_ID, "annotator"} <= fields
        self.task_fields = _ANNOTATION_FIELDS | self._choice_fields
        if self._is_full or self._is_short:  # A task that is not done may have no telling field.
            self.task_fields |= fields

    def adapt(self, task: Task) -> Task:
        """Drop cancelled annotations, and wrap a lone choice as several are wrapped."""
        cells = dict(task.cells)
        for name, cell in task.cells.items():
            if name in _ANNOTATION_FIELDS and isinstance(cell, list):
                cells[name] = [annotation for annotation in cell if not _is_cancelled(annotation)]
            elif name in self._choice_fields and not isinstance(cell, dict | list):
                cells[name] = {"choices": cell}
        return replace(
            task, cells=cells, is_unlabelled=task.is_unlabelled or self._is_undone(cells)
        )

    def _is_undone(self, cells: dict[str, Any]) -> bool:
        if self._is_full:
            return not any(cells.get(name) for name in _ANNOTATION_FIELDS)
        return self._is_short and cells.get(_ANNOTATION_ID) in ("", None)


def _is_cancelled(annotation: Any) -> bool:
    return isinstance(annotation, dict) and bool(annotation.get("was_cancelled"))
