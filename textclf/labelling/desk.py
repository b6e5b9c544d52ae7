"""What each open tab is shown next, and how its decisions are taken and taken back."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal, NamedTuple

from textclf.corpus.labels import label_key
from textclf.corpus.tools.suggestions import BY_LOT, CHOSEN, MODEL_LABELS
from textclf.errors import TextclfError
from textclf.evaluation.suggestion_files import Suggestion, labels_cell
from textclf.labelling.decisions import CHECKED_AGAIN
from textclf.labelling.learning import Learner, Pick
from textclf.labelling.project import SKIPPED, Project

Task = Literal["label", "check"]
# After the first documents, every second one is drawn at random, and from many on every fifth.
_FIRST_RANDOM, _MANY_RANDOM, _HARD_FOR_EACH = 30, 150, 4
_NEXT_DRAWS = 10  # Any of so many counts as drawn at random, since other tabs may hold some.
_SECONDS_HELD = 600  # for which no other tab gets a tab's document


class Conflict(TextclfError):
    """A decision that would undo another which its tab has not seen."""


class Decision(NamedTuple):
    """What a person says of one document."""

    row: int
    labels: list[str] | None  # None to skip it
    seen: list[str] | None  # the labels that the tab showed as a person's


class _Step(NamedTuple):
    """Some rows of the file, before and after a change."""

    before: dict[int, Suggestion | None]
    after: dict[int, Suggestion]


@dataclass
class _Tab:
    pick: Pick | None = None  # that it shows
    task: Task = "label"
    asked_at: float = 0.0
    steps: list[_Step] = field(default_factory=list)


class Desk:
    """Every method takes the project's lock."""

    def __init__(self, project: Project, learner: Learner) -> None:
        self._project, self._learner = project, learner
        self._tabs: dict[str, _Tab] = {}
        self._passed: set[int] = set()  # skipped, but with labels that must stay

    def next_pick(self, name: str, task: Task) -> Pick | None:
        """Return the document that a tab shows, or else a new one, which no other tab has."""
        with self._project.lock:
            tab, now = self._tabs.setdefault(name, _Tab()), time.monotonic()
            if not (tab.pick and tab.task == task):
                others = (own for own in self._tabs.values() if own is not tab)
                held = {o.pick.row for o in others if o.pick and now < o.asked_at + _SECONDS_HELD}
                picks = self._to_label() if task == "label" else self._to_check()
                tab.pick = next((pick for pick in picks if pick.row not in held), None)
            tab.task, tab.asked_at = task, now
            return tab.pick

    def decide(self, name: str, decisions: Sequence[Decision]) -> None:
        """Save a tab's decisions, all or none."""
        project = self._project
        with project.lock:
            project.refresh()
            tab, after = self._tabs.setdefault(name, _Tab()), {}
            for row, labels, seen in decisions:
                present = project.labels_of(row)
                if labels is not None and not (
                    _is_same(present, seen) or _is_same(present, labels)
                ):
                    raise Conflict(
                        f"Another tab has changed this document to {labels_cell(present)!r}. "
                        "Nothing was saved. Decide again to replace that."
                    )
                if labels is not None:
                    after[row] = self._labelled(row, self._spell_as_known(labels), tab)
                elif present is None and project.answer_of(row) is None:
                    after[row] = project.decision(row, (), SKIPPED)._replace(is_checked=False)
            before = {row: project.decisions.get(row) for row, _, _ in decisions}
            if after:
                project.save(after)
            self._passed |= before.keys() - after.keys()
            tab.steps.append(_Step(before, after))
            for own in self._tabs.values():
                own.pick = None if own.pick and own.pick.row in before else own.pick

    def undo(self, name: str) -> tuple[Pick, list[str] | None]:
        """Take a tab's last step back. Return its first document, with the labels it had given."""
        project = self._project
        with project.lock:
            tab = self._tabs.setdefault(name, _Tab())
            if not tab.steps:
                raise Conflict(
                    "There is nothing to undo. To change an earlier document, search for it."
                )
            before, after = tab.steps[-1]
            if any(project.decisions.get(row) != own for row, own in after.items()):
                tab.steps.pop()
                raise Conflict(
                    "That document has been changed elsewhere since, so it stays as it is."
                )
            project.save({row: before[row] for row in after})
            tab.steps.pop()
            self._passed -= before.keys()
            row = next(iter(before))
            undone = after.get(row)
            is_decided = undone and undone.is_checked
            tab.pick = Pick(row, undone.reason if undone and is_decided else CHOSEN)
            return tab.pick, undone.labels if undone and is_decided else None

    def _labelled(self, row: int, labels: list[str], tab: _Tab) -> Suggestion:
        """Return the file's row. Its reason says whether the document may measure a model."""
        project, answer = self._project, self._project.answer_of(row)
        if project.labels_of(row) is not None:
            reason = project.decisions[row].reason.removesuffix(CHECKED_AGAIN) + CHECKED_AGAIN
        elif tab.task == "label" and tab.pick and tab.pick.row == row:
            reason = tab.pick.reason
        else:  # The tab may be older than this server.
            reason = (
                BY_LOT if row in islice(self._draws(), _NEXT_DRAWS) and not tab.pick else CHOSEN
            )
        return project.decision(row, labels, reason, **{MODEL_LABELS: labels_cell(answer)})

    def _spell_as_known(self, labels: list[str]) -> list[str]:
        known = self._project.descriptions
        by_key = {} if all(name in known for name in labels) else {label_key(n): n for n in known}
        return list(dict.fromkeys(n if n in known else by_key.get(label_key(n), n) for n in labels))

    def _is_open(self, row: int) -> bool:
        own = self._project.decisions.get(row)
        is_skipped = row in self._passed or (own and own.reason == SKIPPED)
        return not is_skipped and self._project.labels_of(row) is None

    def _draws(self) -> Iterator[int]:
        """Yield the documents that are left, in the random order."""
        project = self._project
        rows, known = map(int, project.order), project.tally.texts
        return (row for row in rows if not known[int(project.keys[row])] and self._is_open(row))

    def _to_label(self) -> Iterator[Pick]:
        project = self._project
        waiting = (row for row in project.waiting if project.proposal_of(row) is not None)
        yield from (Pick(row, project.decisions[row].reason) for row in waiting)
        labelled, typical = project.tally.labelled, project.tally.typical
        due = (
            min(typical, _MANY_RANDOM)
            - _FIRST_RANDOM
            + _HARD_FOR_EACH * max(typical - _MANY_RANDOM, 0)
        )
        if labelled - typical < due:
            yield from (pick for pick in self._learner.advice.hard if self._is_open(pick.row))
        yield from (Pick(row, BY_LOT) for row in self._draws())

    def _to_check(self) -> Iterator[Pick]:
        """Yield people's likely errors, and then a language model's doubtful labels."""
        project, learner = self._project, self._learner
        if not learner.wants_errors:
            learner.wants_errors, learner.status = True, "training"
            project.changed.set()
        for pick in learner.advice.errors or ():
            own = project.decisions.get(pick.row)
            if own and not (own.reason.endswith(CHECKED_AGAIN) or pick.row in self._passed):
                yield pick
        yield from (pick for pick in learner.advice.doubtful if self._is_open(pick.row))


def _is_same(ours: list[str] | None, theirs: list[str] | None) -> bool:
    return ours is theirs if ours is None or theirs is None else {*ours} == {*theirs}
