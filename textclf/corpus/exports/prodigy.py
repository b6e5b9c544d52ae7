"""Prodigy's JSON Lines."""

from dataclasses import replace
from typing import Any

from textclf.corpus.exports.base import Adapter, Task


class Prodigy(Adapter):
    """Every task is exported, with an `answer` of accept, reject or ignore."""

    label_fields = ("accept",)
    guess_fields = ("options",)

    def __init__(self, sample: list[dict[str, Any]]) -> None:
        self.task_fields = {"_input_hash"}

    def adapt(self, task: Task) -> Task:
        """Follow the answer. To reject one `label` denies it; to reject a choice says nothing."""
        answer = task.cells.get("answer")
        if answer == "reject" and "label" in task.cells:
            return replace(task, is_denied=True)
        if answer in ("reject", "ignore"):
            return replace(task, is_skipped=True)
        return task
