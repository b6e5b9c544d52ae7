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
        """Follow the answer. A binary task speaks only of its label, a rejected choice of none."""
        answer = task.cells.get("answer")
        if answer in ("accept", "reject") and "label" in task.cells:
            return replace(task, is_about_one_label=True, is_denied=answer == "reject")
        if answer in ("reject", "ignore") or not (answer or task.cells.keys() & _LABEL_FIELDS):
            return replace(task, is_unlabelled=True)
        return task
