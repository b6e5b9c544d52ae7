"""Score a model, or another model's predictions, on labelled documents. Nothing is tuned here."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

from scipy import sparse

from textclf.errors import DataError
from textclf.evaluation.comparison import Predictions
from textclf.evaluation.labelled import Labelled
from textclf.evaluation.scoreboard import Part, Scoreboard
from textclf.members.base import Member
from textclf.members.scoring import member_logits
from textclf.model.model import Model
from textclf.scoring.blend import blended
from textclf.scoring.outcome import Outcome, label_matrix
from textclf.scoring.scores import Scores
from textclf.system import console

THEIRS, OURS = "predictions", "run"  # what the two are called beside each other
_LABELS_NAMED = 10


def evaluate(labelled: Labelled, model: Model) -> Part:
    """Score a model beside each of its members alone. A label that it lacks counts as a miss."""
    truth, unknown = _truth(labelled, model.labels)
    with _all_logits(model.all_members, labelled, truth, len(model.labels)) as logits:
        with model_outcome(model, logits, truth) as outcome:
            board = Scoreboard(outcome)
            board.add_rule(model, outcome)
        for name, alone in model.alone.items():
            if name in logits:
                with model_outcome(alone, logits, truth) as outcome:
                    board.add_rival(name, outcome)
    board.standings.main["unknown_labels"] = unknown
    board.standings.main["unreachable_labels"] = model.unreachable_labels
    return board.part(labelled.documents())


def compare(labelled: Labelled, labels: list[str], theirs: Predictions, ours: Model | None) -> Part:
    """Score predictions, and beside them a model if there is one, which then gives the `labels`."""
    truth, unknown = _truth(labelled, labels)
    with theirs.outcome(labelled, [*labels, *unknown], truth) as (outcome, never_given):
        board = Scoreboard(outcome, THEIRS)
    board.standings.main["unknown_labels"] = unknown
    board.standings.main["unknown_predicted_labels"] = dict(never_given.most_common())
    if ours:
        with (
            _all_logits(ours.members, labelled, truth, len(labels)) as logits,
            model_outcome(ours, logits, truth) as outcome,
        ):
            board.add_rival(OURS, outcome)
        board.standings.main["unreachable_labels"] = ours.unreachable_labels
    return board.part(labelled.documents())


def unknown_label_notes(part: Part) -> list[str]:
    """Say which labels the model does not have, and what became of them in the scores."""
    predicted = part.standings.main.get("unknown_predicted_labels", {})
    cases = [
        (part.unknown_labels, "given", "count as misses"),
        (predicted, "predicted", "are left out of the scores"),
    ]
    return [
        f"{len(labels):,} labels, {verb} {sum(labels.values()):,} times, are unknown to the model "
        f"and {fate}: {console.some(list(labels), _LABELS_NAMED)}. "
        "Check their spelling, or train on data that has them."
        for labels, verb, fate in cases
        if labels
    ]


@contextmanager
def model_outcome(
    model: Model, logits: Mapping[str, Scores], truth: sparse.csr_array
) -> Iterator[Outcome]:
    """Yield what a model makes of its members' logits. Further columns of `truth` are missed."""
    unknown = truth.shape[1] - len(model.labels)
    with blended(model.blend, logits, unknown) as scores:
        yield Outcome.of(scores, truth, model.rule)


@contextmanager
def _all_logits(
    members: Mapping[str, Member], labelled: Labelled, truth: sparse.csr_array, labels: int
) -> Iterator[dict[str, Scores]]:
    if labelled.held_out_logits:
        logits = labelled.held_out_logits()
    else:
        logits = {
            name: member_logits(member, labelled.documents(), truth.shape[0], labels)
            for name, member in members.items()
        }
    with ExitStack() as stack:
        yield {name: stack.enter_context(scores) for name, scores in logits.items()}


def _truth(labelled: Labelled, labels: list[str]) -> tuple[sparse.csr_array, dict[str, int]]:
    """Return 0/1 [documents, labels and then unknown ones], and how often each of those occurs."""
    counts = Counter(name for document in labelled.documents() for name in document.labels)
    known = set(labels)
    unknown = {name: count for name, count in counts.most_common() if name not in known}
    truth, _ = label_matrix((d.labels for d in labelled.documents()), [*labels, *unknown])
    if not truth.shape[0]:
        raise DataError("There are no documents to score. Check data.path.")
    return truth, unknown
