"""Argilla's records."""

from dataclasses import replace
from typing import Any

from textclf.corpus.exports.base import Adapter, Task

_NOT_DONE = ("Default", "Discarded", "pending", "discarded")  # of a record
_NOT_SUBMITTED = ("draft", "discarded")  # of a response
_STATUS = ".status"  # after the name of a flat list of responses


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
