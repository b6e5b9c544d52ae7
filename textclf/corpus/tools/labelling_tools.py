"""The exports of Label Studio, Prodigy, doccano and Argilla."""

from dataclasses import replace
from typing import Any

from textclf.corpus.tools.base import Adapter, Task

_ANNOTATION_FIELDS = {"annotations", "completions"}  # Early versions wrote the second.
_ANNOTATION_ID = "annotation_id"  # in the short exports
_PRODIGY_FIELDS = {"accept", "label", "labels", "cats"}
_DOCCANO_FIELDS = {"label", "cats"}  # Its intent projects use the second, as spaCy does.
_NOT_DONE = ("Default", "Discarded", "pending", "discarded")  # of a record
_NOT_SUBMITTED = ("draft", "discarded")  # of a response
_STATUS = ".status"  # after the name of a flat list of responses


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


class Prodigy(Adapter):
    """Every task is exported, with an `answer` of accept, reject or ignore."""

    label_fields = ("accept",)
    guess_fields = ("options",)
    other_ids = ("_view_id", "_session_id", "_annotator_id")

    def __init__(self, sample: list[dict[str, Any]]) -> None:
        self.task_fields = {"_input_hash"}

    def adapt(self, task: Task) -> Task:
        """Follow the answer. A binary task speaks only of its label, a rejected choice of none."""
        answer = task.cells.get("answer")
        if answer in ("accept", "reject") and "label" in task.cells:
            return replace(task, is_about_one_label=True, is_denied=answer == "reject")
        if answer in ("reject", "ignore") or not (answer or task.cells.keys() & _PRODIGY_FIELDS):
            return replace(task, is_unlabelled=True)
        return task


class Doccano(Adapter):
    """Every document is exported, opened or not, and once for each member who has labels apart."""

    label_fields = ("cats",)
    separators = ("#",)

    def __init__(self, sample: list[dict[str, Any]]) -> None:
        self.task_fields = _DOCCANO_FIELDS if self.has_file_for_each_annotator(sample) else set()

    @staticmethod
    def has_file_for_each_annotator(sample: list[dict[str, Any]]) -> bool:
        """Tell its rows by `Comments`, or in earlier versions by a list with a singular name."""
        first = sample[0] if sample else {}
        has_comments = "Comments" in first and not _DOCCANO_FIELDS.isdisjoint(first)
        return "id" in first and (has_comments or isinstance(first.get("label"), list))

    def adapt(self, task: Task) -> Task:
        """Take an empty list for a blank."""
        is_empty = any(task.cells.get(name) in ([], "[]") for name in _DOCCANO_FIELDS)
        return replace(task, is_blank=True) if is_empty else task


class Argilla(Adapter):
    """Every record and every response is exported, with a `status` that says if it is done."""

    def __init__(self, sample: list[dict[str, Any]]) -> None:
        fields = {name for cells in sample for name in cells}
        self._flat = {name.removesuffix(_STATUS) for name in fields if name.endswith(_STATUS)}
        self._flat = {name for name in self._flat if name.endswith("responses")}
        self._nested = {name for cells in sample for name in cells if _has_responses(cells[name])}
        is_argilla = self._nested or any(
            name.endswith(("annotation", "annotation_agent", "responses")) for name in fields
        )
        self.task_fields = fields if is_argilla else set()

    def adapt(self, task: Task) -> Task:
        """Keep the submitted responses alone. Without one, the record is unlabelled."""
        cells = task.cells | {name: _submitted(task.cells.get(name)) for name in self._nested}
        for name in self._flat:
            values, statuses = cells.get(name), cells.get(name + _STATUS)
            if isinstance(values, list) and isinstance(statuses, list):
                pairs = zip(values, statuses, strict=False)
                cells[name] = [value for value, status in pairs if status not in _NOT_SUBMITTED]
        answers = [cells.get(name) for name in self._nested | self._flat]
        is_undone = cells.get("status") in _NOT_DONE or (bool(answers) and not any(answers))
        return replace(task, cells=cells, is_unlabelled=task.is_unlabelled or is_undone)


def _has_responses(cell: Any) -> bool:
    """Tell a list of responses, or an object with such a list for each question."""
    if isinstance(cell, dict):
        return any(map(_has_responses, cell.values()))
    return isinstance(cell, list) and any(map(_is_response, cell))


def _is_response(item: Any) -> bool:
    has_value = isinstance(item, dict) and not item.keys().isdisjoint(("value", "values"))
    return has_value and not item.keys().isdisjoint(("status", "user_id"))


def _submitted(cell: Any) -> Any:
    if isinstance(cell, dict):
        return {name: kept for name, inner in cell.items() if (kept := _submitted(inner))}
    if isinstance(cell, list):
        return [r for r in cell if not (isinstance(r, dict) and r.get("status") in _NOT_SUBMITTED)]
    return cell
