"""Argilla's records."""

from dataclasses import replace
from typing import Any

from textclf.corpus.exports.base import Adapter, Task

_NOT_DONE = ("Default", "Discarded", "pending", "discarded")


class Argilla(Adapter):
    """Every record is exported, with a `status` that says whether it is done."""

    def __init__(self, sample: list[dict[str, Any]]) -> None:
        fields = {name for cells in sample for name in cells}
        is_argilla = any(
            name.endswith(("annotation", "annotation_agent", "responses")) for name in fields
        )
        self.task_fields = {"status"} if is_argilla else set()

    def adapt(self, task: Task) -> Task:
        """Follow the status."""
        return replace(task, is_unlabelled=True) if task.cells["status"] in _NOT_DONE else task
