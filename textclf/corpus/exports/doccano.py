"""doccano's JSON Lines and CSV."""

from dataclasses import replace
from typing import Any

from textclf.corpus.exports.base import Adapter, Task

_LABEL_FIELDS = {"label", "cats"}  # Its intent projects use the second, as spaCy does.


class Doccano(Adapter):
    """Every document is exported, opened or not, and once for each member who has labels apart."""

    label_fields = ("cats",)
    separators = ("#",)

    def __init__(self, sample: list[dict[str, Any]]) -> None:
        self.task_fields = _LABEL_FIELDS if self.has_file_for_each_annotator(sample) else set()

    @staticmethod
    def has_file_for_each_annotator(sample: list[dict[str, Any]]) -> bool:
        """Tell its rows by `Comments`, or in earlier versions by a list with a singular name."""
        first = sample[0] if sample else {}
        has_comments = "Comments" in first and not _LABEL_FIELDS.isdisjoint(first)
        return "id" in first and (has_comments or isinstance(first.get("label"), list))

    def adapt(self, task: Task) -> Task:
        """Take an empty list for a blank."""
        is_empty = any(task.cells.get(name) in ([], "[]") for name in _LABEL_FIELDS)
        return replace(task, is_blank=True) if is_empty else task
