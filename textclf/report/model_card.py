"""The model card of an export: its data, its scores, its limits, and how to run it."""

import re
from pathlib import Path

from textclf.model.bundle import Bundle
from textclf.runs.export import SOURCE
from textclf.runs.run import Run
from textclf.scoring.metrics import HEADLINE, Effect, effect
from textclf.scoring.ranking import ENOUGH_EXAMPLES
from textclf.scoring.thresholds import NEVER
from textclf.system import log
from textclf.system.pages import templates

MODEL_CARD = "README.md"  # the name under which model hubs show one
_MARKUP = re.compile(r"[\\`*\[\]<>|&!#~$]|(?<![^\W_])_|_(?![^\W_])")
_LABELS_LISTED = 200


def write_model_card(folder: Path, run: Run, bundle: Bundle) -> None:
    """Describe the model in an export. The card names no document and no path."""
    environment = templates(keep_trailing_newline=True)
    environment.filters["text"] = _as_text
    template = environment.get_template("report/model_card.md")
    model, (shipped, examples) = bundle.model, _under_the_rule(bundle)
    card = template.render(
        name=run.folder.absolute().name,
        model=model,
        bundle=bundle,
        metrics=run.metrics(),
        shards=run.settings().shards if run.is_started else None,
        effect=shipped,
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


def _under_the_rule(bundle: Bundle) -> tuple[Effect | None, dict[str, int]]:
    """Score the rule that is shipped on the model's sample, and count each label's examples."""
    model, sample = bundle.model, bundle.sample
    if not sample or sample.truth is None:
        return None, {}
    numbers = {label: number for number, label in enumerate(model.labels)}
    examples = dict(zip(model.labels, sample.truth.sum(axis=0).tolist(), strict=True))
    return effect(model.rule.chosen(sample.scores), sample.truth, numbers), examples


def _as_text(text: str) -> str:
    """Escape what Markdown or a terminal would obey."""
    return _MARKUP.sub(r"\\\g<0>", log.inert(text).replace("\n", " "))
