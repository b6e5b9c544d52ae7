"""A finished run's results: the content of its metrics.json."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, cast

from textclf.members import member_class
from textclf.members.checkpoints import History, Setup
from textclf.scoring.comparison import BLEND, Interval, Rival, Standings
from textclf.scoring.verdict import judge, spell_interval

WORTHWHILE_GAIN = 0.01  # in micro-F1, for a doubling
FORMAT_VERSION = 1
_NOTABLE_LOSS = 0.01
UNKNOWN_SCORE = (
    "This first model was made from the labels' descriptions alone. Its score is unknown, and its "
    "thresholds are guesses. Take its labels as proposals for a person to check."
)
_PARTS = ("valid", "test")


class SizePoint(NamedTuple):
    """The validation score after learning from some documents."""

    documents: int
    micro_f1: float


def gain_of_doubling(curve: Sequence[SizePoint]) -> float:
    """Return what twice the documents added to micro-F1, between the last two points of a curve."""
    before, last = curve[-2:]
    return (last.micro_f1 - before.micro_f1) / math.log2(last.documents / before.documents)


def verdict(curve: Sequence[SizePoint]) -> str:
    """Say whether more documents would help, from the last two points of a curve."""
    (before, last), gain = curve[-2:], gain_of_doubling(curve)
    course = (
        f"From {before.documents:,} to {last.documents:,} training documents, the quickest "
        f"member gained {100 * (last.micro_f1 - before.micro_f1):.1f} points of micro F1."
    )
    if gain < WORTHWHILE_GAIN:
        return f"More documents would add little. {course} Look at the labels' mistakes instead."
    return (
        f"More documents would probably help. {course} That is {100 * gain:.1f} for each "
        "doubling, and the next one usually adds somewhat less."
    )


class Change(NamedTuple):
    """A continued run beside the earlier one, on that one's validation part and labels."""

    run: str
    documents: int
    micro_f1_before: float
    micro_f1: float
    macro_f1_before: float
    macro_f1: float
    low: float  # the 95% interval of the change in micro-F1
    high: float

    def remark(self) -> str:
        """Say how the scores have changed."""
        return (
            f"On the {self.documents:,} validation documents of {self.run} and its labels, micro "
            f"F1 went from {self.micro_f1_before:.3f} to {self.micro_f1:.3f} (95% interval of the "
            f"change {self.low:+.3f} to {self.high:+.3f}), and macro F1 from "
            f"{self.macro_f1_before:.3f} to {self.macro_f1:.3f}."
        )

    def warnings(self) -> list[str]:
        """Warn if the new model is worse by a point, or by less but beyond chance."""
        loss = self.micro_f1_before - self.micro_f1
        if self.high >= 0 and loss < _NOTABLE_LOSS:
            return []
        doubt = ", though that could be chance" if self.high >= 0 else ""
        return [
            f"The new model is worse than {self.run} by {100 * loss:.1f} points of micro F1 on "
            f"that run's validation part{doubt}. Check the new documents' labels. If the "
            "earlier documents were left out, type train.keep_documents=true."
        ]


class Gain(NamedTuple):
    """What unlabelled texts added to the validation micro-F1."""

    texts: int
    difference: float
    low: float  # the ends of its 95% interval
    high: float

    def remark(self) -> str:
        """Say how much they helped."""
        if not self.difference:
            return f"The {self.texts:,} unlabelled texts did not help, so the model does without."
        return (
            f"The {self.texts:,} unlabelled texts changed the micro F1 by "
            f"{100 * self.difference:+.1f} points (95% interval {100 * self.low:+.1f} to "
            f"{100 * self.high:+.1f})."
        )


class ColumnGain(NamedTuple):
    """How far the validation micro-F1 falls if some feature columns are left blank."""

    columns: list[str]
    difference: float
    low: float  # the ends of its 95% interval
    high: float


class ModelLabels(NamedTuple):
    """What came of the documents that a language model labelled."""

    documents: int  # that were learnt from
    compared: int  # documents that people labelled too
    agreement: float | None  # the micro-F1 of its answers on those
    difference: float  # that its documents made to the validation micro-F1
    low: float  # the ends of its 95% interval
    high: float

    def remark(self) -> str:
        """Say how far it agreed with people, and what its labels added."""
        agreed = "It was asked about no document that people labelled."
        if self.agreement is not None:
            agreed = (
                f"On {self.compared:,} documents that people labelled too, it agreed with them to "
                f"a micro F1 of {self.agreement:.3f}."
            )
        added = "did not help, so the classifier does without"
        if self.difference:
            added = (
                f"changed the micro F1 by {100 * self.difference:+.1f} points (95% interval "
                f"{100 * self.low:+.1f} to {100 * self.high:+.1f})"
            )
        return f"The language model's {self.documents:,} documents {added}. {agreed}"


class Distillation(NamedTuple):
    """The teacher of a distilled model."""

    members: list[str]
    pretrained: list[str]
    texts: int  # that it labelled
    micro_f1: dict[str, float]  # by part
    documents_per_second: float
    student_documents_per_second: float


@dataclass(frozen=True)
class RunMetrics:
    """Scores, times and thresholds."""

    parts: dict[str, Standings]  # "valid", and "test" if there is a test part
    train_seconds: dict[str, float]  # of each member
    history: History | None  # where a member was trained in epochs
    threshold: Mapping[str, Any]  # the keys under `threshold`
    unreachable_labels: list[str]
    seconds: float = 0.0
    stage_seconds: dict[str, float] = field(default_factory=dict)
    dropped_members: list[str] = field(default_factory=list)
    folds: int | None = None
    refit: bool = False
    expected_micro_f1: Interval | None = None  # on as many new documents as "valid" has
    pretrained: list[str] = field(default_factory=list)  # each as name@revision, or a folder
    change: Change | None = None
    learning_curve: list[SizePoint] = field(default_factory=list)
    distillation: Distillation | None = None
    unlabelled_gain: Gain | None = None
    weakest_labels: dict[str, float] = field(default_factory=dict)  # F1 on the last part
    positive_label: str | None = None  # of two classes
    model_labels: ModelLabels | None = None
    column_gains: list[ColumnGain] = field(default_factory=list)  # of each, and then of all

    def remarks(self) -> list[str]:
        """Say in sentences what the table of scores does not show."""
        if not (valid := self.parts.get("valid")):
            return [UNKNOWN_SCORE]
        remarks = []
        if teacher := self.distillation:
            factor = teacher.student_documents_per_second / teacher.documents_per_second
            remarks.append(
                f"The model was distilled from a teacher with a validation micro F1 of "
                f"{teacher.micro_f1['valid']:.3f}, and predicts "
                f"{factor:,.0f} times as fast."
            )
        for name in self.dropped_members:
            documents = valid.rivals[name].metrics["documents"]
            remarks.append(
                f"The {member_class(name).title} added nothing on {documents:,} held-out "
                "documents, so it was dropped: the model predicts without it."
            )
        if self.folds:
            remarks.append(
                f"The validation scores are out-of-fold, from {self.folds} folds. The model was "
                "then fitted on all of those documents, which usually adds a little."
            )
        elif self.refit:
            remarks.append(
                "After the validation part was scored, the model was fitted again with it, which "
                "usually adds a little."
            )
        return [*remarks, *self.outlook()]

    def outlook(self) -> list[str]:
        """Say how far the score holds, and how an earlier run or unlabelled texts bear on it."""
        findings = self.model_labels, self.unlabelled_gain, self.change
        remarks = [own.remark() for own in findings if own]
        valid, expected = self.parts["valid"].main, self.expected_micro_f1
        if "test" in self.parts:
            test = self.parts["test"].main
            verdict = list(judge(test, "test documents", expected))
            if ends := test.get("micro_f1_interval"):
                verdict.append(
                    f"The {test['documents']:,} test documents have a micro F1 of "
                    f"{test['micro_f1']:.3f} (95% interval {spell_interval(ends)})."
                )
            return [*verdict, *remarks]
        verdict = list(judge(valid, "validation documents"))
        if expected:
            verdict.append(
                f"On {valid['documents']:,} new documents like these, expect a micro F1 of "
                f"{expected.low:.3f} to {expected.high:.3f} (95% interval, allowing for the "
                "tuning)."
            )
        return [*verdict, *remarks]

    def to_stored(self) -> dict[str, Any]:
        """Return the form that docs/formats.md describes."""
        content: dict[str, Any] = {"epochs": [], "best_epoch": None}
        if history := self.history:
            content = {**history.setup, "epochs": history.epochs, "best_epoch": history.best_epoch}
        content |= {"threshold": self.threshold, "unreachable_labels": self.unreachable_labels}
        content |= {name: part.main for name, part in self.parts.items()}
        for member, seconds in self.train_seconds.items():
            content[member] = {
                name: part.rivals[member].to_stored(BLEND) if part.rivals else part.main
                for name, part in self.parts.items()
            }
            content[member]["train_seconds"] = seconds
        return content | {
            "dropped_members": self.dropped_members,
            "folds": self.folds,
            "refit": self.refit,
            "expected_micro_f1": self.expected_micro_f1 and self.expected_micro_f1._asdict(),
            "pretrained": self.pretrained,
            "earlier_run": self.change and self.change._asdict(),
            "learning_curve": [point._asdict() for point in self.learning_curve],
            "teacher": self.distillation and self.distillation._asdict(),
            "unlabelled_gain": self.unlabelled_gain and self.unlabelled_gain._asdict(),
            "weakest_labels": list(self.weakest_labels.items()),
            "positive_label": self.positive_label,
            "model_labels": self.model_labels and self.model_labels._asdict(),
            "column_gains": [own._asdict() for own in self.column_gains],
            "seconds": self.seconds,
            "stage_seconds": self.stage_seconds,
        }

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """Read what `to_stored` returned."""
        members = [k for k, value in stored.items() if isinstance(value, dict) and "valid" in value]
        rivals = members if len(members) > 1 else []
        parts = {
            part: Standings(
                stored[part], {m: Rival.from_stored(stored[m][part], BLEND) for m in rivals}
            )
            for part in _PARTS
            if part in stored
        }
        history = None
        if stored["epochs"]:
            setup = cast(Setup, {key: stored.get(key) for key in Setup.__annotations__})
            history = History(setup, stored["epochs"], stored["best_epoch"])
        return cls(
            parts,
            {member: stored[member].get("train_seconds", 0.0) for member in members},
            history,
            stored["threshold"],
            stored["unreachable_labels"],
            stored["seconds"],
            stored.get("stage_seconds", {}),
            stored.get("dropped_members", []),
            stored.get("folds"),
            stored.get("refit", False),
            Interval(**expected) if (expected := stored.get("expected_micro_f1")) else None,
            stored.get("pretrained", []),
            Change(**earlier) if (earlier := stored.get("earlier_run")) else None,
            [SizePoint(**point) for point in stored.get("learning_curve", ())],
            Distillation(**teacher) if (teacher := stored.get("teacher")) else None,
            Gain(**gain) if (gain := stored.get("unlabelled_gain")) else None,
            dict(stored.get("weakest_labels", ())),
            stored.get("positive_label"),
            ModelLabels(**found) if (found := stored.get("model_labels")) else None,
            [ColumnGain(**own) for own in stored.get("column_gains", ())],
        )
