"""The interface behind which each labelling tool keeps its quirks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(slots=True)
class Task:
    """A row, and what the annotator made of it."""

    cells: dict[str, Any]
    is_unlabelled: bool = False  # nobody has answered
    is_about_one_label: bool = False  # and says nothing of the others
    is_denied: bool = False  # that label does not apply
    is_blank: bool = False  # its empty list of labels may only mean that nobody has opened it
    proposal: str | None = None  # a model's labels, which count only if someone has changed them
    is_checked: bool = False  # someone vouches for its labels, even if there are none
    is_suggested: bool = False  # as `Document` has it
    is_by_model: bool = False  # Its labels are a language model's, and no person's.
    model_labels: str = ""  # a language model's answer, beside a person's labels
    annotator: str = ""  # where each of several people has a row of their own
    answers: Sequence[dict[str, Any]] = ()  # where they share a row: its cells for each alone


class Adapter:
    """One tool's quirks. A subclass overrides those that the tool has.

    Exports are often trimmed, converted or joined, so every adapter sees every file, and acts only
    where it recognises its tool's work.
    """

    label_fields: tuple[str, ...] = ()  # the tool's names for the labels that were chosen
    guess_fields: tuple[str, ...] = ()  # and for labels that were only offered or drafted
    separators: tuple[str, ...] = ()  # what it puts between labels in a cell
    other_ids: tuple[str, ...] = ()  # its fields that are named like a document's id, and are not

    def __init__(self, sample: list[dict[str, Any]]) -> None:
        """Prepare for one file, given its first rows."""
        self.task_fields: set[str] = set()  # Rows with any of these are passed to `adapt`.

    @staticmethod
    def has_file_for_each_annotator(sample: list[dict[str, Any]]) -> bool:
        """Tell the tool's files, if a folder of them holds the same documents in each."""
        return False

    @staticmethod
    def ends_header(cells: list[str]) -> bool:
        """Tell the last of the extra header rows that the tool writes below the column names."""
        return False

    def adapt(self, task: Task) -> Task:
        """Return a task as general code should see it, without changing the one given."""
        return task
