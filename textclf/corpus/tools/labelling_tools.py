"""The exports of Label Studio, Prodigy, doccano and Argilla."""

import re
from collections import Counter, defaultdict
from copy import deepcopy
from dataclasses import replace
from typing import Any

from textclf.corpus.cells import as_flag, as_text
from textclf.corpus.rows import pick
from textclf.corpus.tools.base import Adapter, Task

_ANNOTATION_FIELDS = {"annotations", "completions"}  # Early versions wrote the second.
_ANNOTATION_ID = "annotation_id"  # in the short exports
_PRODIGY_FIELDS = {"accept", "label", "labels", "cats"}
_DOCCANO_FIELDS = {"label", "cats"}  # Its intent projects use the second, as spaCy does.
_NOT_DONE = ("Default", "Discarded", "pending", "discarded")  # of a record
_NOT_SUBMITTED = ("draft", "discarded")  # of a response
_SUGGESTION = re.compile(r"(^|[.-])suggestions?($|[.-])")  # the name of a model's guess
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
        self._named_questions = _questions_to_name(sample)

    def adapt(self, task: Task) -> Task:
        """Drop cancelled annotations, keep the others apart, and wrap a lone choice."""
        cells, answers = dict(task.cells), task.answers
        for name, cell in task.cells.items():
            if name in _ANNOTATION_FIELDS and isinstance(cell, list):
                cells[name] = [self._with_questions(own) for own in cell if not _is_cancelled(own)]
                if self._is_full and len(cells[name]) > 1:
                    answers = [cells | {name: [annotation]} for annotation in cells[name]]
            elif name in self._choice_fields and not isinstance(cell, dict | list):
                cells[name] = {"choices": cell}
        return replace(
            task,
            cells=cells,
            is_unlabelled=task.is_unlabelled or self._is_undone(cells),
            annotator=as_text(cells.get(_ANNOTATION_ID)) if self._is_short else task.annotator,
            answers=answers,
        )

    def _with_questions(self, annotation: Any) -> Any:
        """Spell the choices that say nothing without their question as `urgent=Yes`."""
        if not (self._named_questions and _choice_results(annotation)):
            return annotation
        annotation = deepcopy(annotation)
        for result in _choice_results(annotation):
            if (question := result.get("from_name")) in self._named_questions:
                value = result["value"]
                value["choices"] = [f"{question}={choice}" for choice in value["choices"]]
        return annotation

    def _is_undone(self, cells: dict[str, Any]) -> bool:
        if self._is_full:
            return not any(cells.get(name) for name in _ANNOTATION_FIELDS)
        return self._is_short and cells.get(_ANNOTATION_ID) in ("", None)


def _choice_results(annotation: Any) -> list[dict[str, Any]]:
    results = annotation.get("result") if isinstance(annotation, dict) else None
    return [
        result
        for result in (results if isinstance(results, list) else ())
        if isinstance(result, dict) and isinstance(pick(result, "value.choices"), list)
    ]


def _questions_to_name(sample: list[dict[str, Any]]) -> set[str]:
    """Of several questions, return those that share a choice or are answered with yes or no."""
    choices: defaultdict[str, set[str]] = defaultdict(set)
    lists = (cells.get(name) for cells in sample for name in _ANNOTATION_FIELDS)
    for annotation in (own for found in lists if isinstance(found, list) for own in found):
        for result in _choice_results(annotation):
            choices[as_text(result.get("from_name"))].update(
                map(as_text, result["value"]["choices"])
            )
    uses = Counter(choice for own in choices.values() for choice in own)
    return {
        question
        for question, own in choices.items()
        if len(choices) > 1 and any(uses[c] > 1 or as_flag(c) is not None for c in own)
    }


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
        person = task.cells.get("_annotator_id") or task.cells.get("_session_id")
        task = replace(task, annotator=as_text(person))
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

    guess_fields = ("suggestions",)

    def __init__(self, sample: list[dict[str, Any]]) -> None:
        fields = {name for cells in sample for name in cells}
        described = (name.rpartition(".") for name in fields)
        self._flat = {name for name, _, last in described if last in ("status", "users")}
        self._flat = {name for name in self._flat if name.endswith("responses")}
        self._guesses = {name for name in fields if _SUGGESTION.search(name)}
        self._nested = {
            name
            for cells in sample
            for name in cells.keys() - self._guesses
            if _has_responses(cells[name]) or (name == "responses" and self._guesses)
        }
        is_argilla = self._nested or any(
            name.endswith(("annotation", "annotation_agent", "responses")) for name in fields
        )
        self.task_fields = fields if is_argilla else set()

    def adapt(self, task: Task) -> Task:
        """Keep the submitted responses alone. Without one, the record is unlabelled."""
        cells = {name: cell for name, cell in task.cells.items() if name not in self._guesses}
        cells |= {name: _submitted(cells.get(name)) for name in self._nested}
        for name in self._flat:
            values, statuses = cells.get(name), cells.get(name + _STATUS)
            if isinstance(values, list) and isinstance(statuses, list):
                pairs = zip(values, statuses, strict=False)
                cells[name] = [value for value, status in pairs if status not in _NOT_SUBMITTED]
        responses = {name: cells.get(name) for name in self._nested | self._flat}
        people = _count_responses(responses)
        is_undone = cells.get("status") in _NOT_DONE or (
            bool(responses) and not any(responses.values())
        )
        return replace(
            task,
            cells=cells,
            is_unlabelled=task.is_unlabelled or is_undone,
            answers=[cells | _response(responses, n) for n in range(people) if people > 1]
            or task.answers,
        )


def _count_responses(cell: Any) -> int:
    if isinstance(cell, dict):
        return max(map(_count_responses, cell.values()), default=0)
    return len(cell) if isinstance(cell, list) else 0


def _response(cell: Any, number: int) -> Any:
    """Keep one response to each question, or None where it has fewer."""
    if isinstance(cell, dict):
        return {name: _response(inner, number) for name, inner in cell.items()}
    return (cell[number : number + 1] or None) if isinstance(cell, list) else cell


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
