"""What was detected in a file, beside the keys that overrule it."""

from collections.abc import Sequence

from textclf.config import spelt
from textclf.corpus.layout import Layout
from textclf.corpus.limits import NAME_EXCERPT
from textclf.corpus.source import Source
from textclf.system import console

_MOST_LISTED, _MOST_OTHERS = 8, 100
_KEY_WIDTH = 22


def describe(source: Source, labelled: bool) -> dict[str, str]:
    """Return the facts to show about a file, by key or by caption."""
    if source.is_empty:
        return {}
    layout = source.layout
    facts = source.table.facts | {"data.text_column": _listing(layout.text)}
    if labelled:
        facts |= _describe_labels(layout)
    facts["data.id_column"] = layout.id or "none"
    used = {*layout.text, *layout.labels, layout.id, layout.grades}
    nameless_and_empty = {n for n, c in source.columns.items() if n.isdigit() and not c.texts}
    if unused := [name for name in source.columns if name not in used | nameless_and_empty]:
        facts["other columns"] = _listing(unused, _MOST_OTHERS)
    if labelled:
        facts["first labels"] = _listing([repr(name) for name in source.first_labels])
    return facts


def show(facts: dict[str, str]) -> None:
    """Print facts in two columns."""
    for key, value in facts.items():
        console.say(f"  {key:{_KEY_WIDTH}}{value}")


def _describe_labels(layout: Layout) -> dict[str, str]:
    threshold = layout.notation.threshold
    facts = {"data.label_threshold": f"{threshold:g}"} if threshold else {}
    if layout.flags:
        kind = "grades" if threshold else "0/1"
        return {"data.label_column": f"{_listing(layout.labels)} ({kind})"} | facts
    if layout.aspects:
        return {"data.label_column": f"{_listing(layout.labels)} (each as column=value)"}
    separators = " and ".join(map(spelt, layout.notation.separators))
    return {
        "data.label_column": _listing(layout.labels),
        "data.label_separator": separators or "none",
    } | facts


def _listing(names: Sequence[str], most: int = _MOST_LISTED) -> str:
    listing = ", ".join(name[:NAME_EXCERPT].replace("\n", " ") for name in names[:most])
    if len(names) > most:
        listing += f" and {len(names) - most:,} more"
    return listing
