"""Suggestion files: those that `label` wrote, and those of `suggest`, once they are corrected."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from textclf.corpus.cells import as_flag, as_text
from textclf.corpus.tools.base import Adapter, Task
from textclf.system.sheets import unguard_cell

T = TypeVar("T")
REASON = "why_suggested"  # the field by which such a file is known
CHECKED = "checked"
COLUMNS = ("id", "text", "labels", CHECKED, REASON)  # and after them the user's own
LABELLED_BY = "labelled_by"  # blank for a person, and otherwise a language model's name
MODEL_LABELS = "model_labels"  # that model's answer, where a person has given the labels
BY_LOT = "drawn at random"
UNSURE = "unsure of "  # starts the reason of a document that was chosen for being hard
CHOSEN = "chosen by hand"  # the reason of one that a person looked for, which is not typical either
FOR_AUDIT, IN_NEW_GROUP = "drawn for an audit", "in a new group"  # The first favours hard ones.
UNTYPICAL = (UNSURE, CHOSEN, FOR_AUDIT, IN_NEW_GROUP)  # Such documents are never held out.
PROPOSED = "; proposed: "  # ends a reason, followed by the labels as they were written


def is_suggestion(cells: dict[str, Any]) -> bool:
    """Tell a row of suggestions, as it was written or as Label Studio exports it."""
    return REASON in cells or (isinstance(cells.get("data"), dict) and REASON in cells["data"])


def without_own_columns(columns: Mapping[str, T], wanted: Collection[str]) -> dict[str, T]:
    """Keep the reason and the user's own columns from being taken for the text or the labels."""
    is_as_written = {"text", "labels", REASON} <= columns.keys()
    kept = {*COLUMNS, *map(str.casefold, wanted)} - {REASON}
    return {n: own for n, own in columns.items() if not is_as_written or n.casefold() in kept}


class Suggestions(Adapter):
    """Its CSV guards cells against spreadsheets, and Label Studio gives each task its own id."""

    def __init__(self, sample: list[dict[str, Any]]) -> None:
        self.task_fields = {REASON, "data"} if any(map(is_suggestion, sample[:1])) else set()

    def adapt(self, task: Task) -> Task:
        """Restore the cells and the id, and see whether anyone has looked at the row.

        A file from before there were proposals in the reasons holds only rows that were checked.
        """
        cells = {
            name: unguard_cell(c) if isinstance(c, str) else c for name, c in task.cells.items()
        }
        own, is_checked = cells, False
        if isinstance(data := cells.get("data"), dict) and REASON in data:
            own, is_checked, cells["id"] = data, True, data.get("id")  # It was submitted.
            cells |= {name: cell for name, cell in data.items() if name not in COLUMNS}
        mark = cells.pop(CHECKED, None)
        reason, has_proposal, proposal = as_text(own.get(REASON)).partition(PROPOSED)
        return replace(
            task,
            cells=cells,
            proposal=proposal if has_proposal else None,
            is_checked=is_checked or as_flag(mark) is not False,
            is_suggested=bool(has_proposal) and reason.startswith(UNTYPICAL),
            is_by_model=bool(as_text(own.get(LABELLED_BY))),
            model_labels=as_text(own.get(MODEL_LABELS)),
        )
