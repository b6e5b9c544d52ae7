"""Prodigy's JSON Lines."""

from dataclasses import replace
from typing import Any

from textclf.corpus.exports.base import Adapter, Task

_LABEL_FIELDS = {"accept", "label", "labels", "cats"}


class Prodigy(Adapter):
    """Every task is exported, with an `answer` of accept, reject or ignore."""

    label_fields = ("accept",)
    guess_fields = ("options",)
    other_ids = ("_view_id", "_session_id", "_annotator_id")

    def __init__(self, sample: list[dict[str, Any]]) -> None:
        self.task_fields = {"_input_hash"}

    def adapt(self, task: Task) -> Task:
        """Follow the answer. To reject one `label` denies it; to reject a choice says nothing."""
        answer = task.cells.get("answer")
        if answer == "reject" and "label" in task.cells:
            return replace(task, is_denied=True)
        if answer in ("reject", "ignore") or not (answer or task.cells.keys() & _LABEL_FIELDS):
            return replace(task, is_unlabelled=True)
        return task
