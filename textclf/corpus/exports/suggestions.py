"""What `textclf suggest` wrote, once a person has corrected it."""

from dataclasses import replace
from typing import Any

from textclf.corpus.exports.base import Adapter, Task
from textclf.system.sheets import unguarded

REASON = "why_suggested"  # the field by which such a file is known


def is_suggestion(cells: dict[str, Any]) -> bool:
    """Tell a row of suggestions, as it was written or as Label Studio exports it."""
    return REASON in cells or (isinstance(cells.get("data"), dict) and REASON in cells["data"])


class Suggestions(Adapter):
    """Its CSV guards cells against spreadsheets, and Label Studio gives each task its own id."""

    def __init__(self, sample: list[dict[str, Any]]) -> None:
        self.task_fields = {REASON, "data"} if any(map(is_suggestion, sample[:1])) else set()

    def adapt(self, task: Task) -> Task:
        """Restore the cells and the id."""
        cells = {name: unguarded(c) if isinstance(c, str) else c for name, c in task.cells.items()}
        data = cells.get("data")
        if isinstance(data, dict) and REASON in data:
            cells["id"] = data.get("id")
        return replace(task, cells=cells)
