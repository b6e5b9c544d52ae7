"""The model card of an export: its data, its scores, its limits, and how to run it."""

import re
from pathlib import Path

from textclf.model.model import Model
from textclf.runs.container import SOURCE
from textclf.runs.run import Run
from textclf.scoring.metrics import HEADLINE, Effect
from textclf.scoring.outcome import Choices
from textclf.scoring.precision import NEVER
from textclf.scoring.ranking import ENOUGH_EXAMPLES
from textclf.scoring.tradeoffs import LabelCounts
from textclf.system import console
from textclf.system.pages import templates

MODEL_CARD = "README.md"  # the name under which model hubs show one
_MARKUP = re.compile(r"[\\`*\[\]<>|&!#~$]|(?<![^\W_])_|_(?![^\W_])")
_LABELS_LISTED = 200


def write_model_card(folder: Path, run: Run, model: Model) -> None:
    """Describe the model in an export. The card names no document and no path."""
    environment = templates(keep_trailing_newline=True)
    environment.filters["text"] = _as_text
    template = environment.get_template("runs/model_card.md")
    effect, examples = _under_the_rule(model)
    card = template.render(
        name=run.folder.absolute().name,
        model=model,
        metrics=run.metrics(),
        shards=run.settings().shards if run.is_started else None,
        effect=effect,
        examples=examples,
        commonest=sorted(examples, key=lambda label: -examples[label])[:_LABELS_LISTED],
        thresholds=dict(zip(model.labels, model.rule.thresholds, strict=True)),
        rare=sum(count < ENOUGH_EXAMPLES for count in examples.values()),
        graphs=sorted(path.name for path in folder.glob("*.onnx")),
        SOURCE=SOURCE,
        HEADLINE=HEADLINE,
        NEVER=NEVER,
        ENOUGH_EXAMPLES=ENOUGH_EXAMPLES,
    )
    (folder / MODEL_CARD).write_text(card, "utf-8", errors="replace")


def _under_the_rule(model: Model) -> tuple[Effect | None, dict[str, int]]:
    """Score the rule that is shipped on the model's sample, and count each label's examples."""
    if not model.sample or model.sample.truth is None:
        return None, {}
    with model.sample.dense() as scores:
        counts = LabelCounts.of(Choices(scores, model.sample.truth, model.rule))
    numbers = {label: number for number, label in enumerate(model.labels)}
    return counts.effect(numbers), dict(zip(model.labels, counts.support.tolist(), strict=True))


def _as_text(text: str) -> str:
    """Escape what Markdown or a terminal would obey."""
    return _MARKUP.sub(r"\\\g<0>", console.inert(text).replace("\n", " "))
