"""What was detected in a file, beside the keys that overrule it."""

from collections.abc import Sequence

from textclf.config import spelt
from textclf.corpus.layout import Layout
from textclf.corpus.limits import NAME_EXCERPT
from textclf.corpus.source import Source
from textclf.system import console

_MOST_LISTED = 8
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
    used = {*layout.text, *layout.labels, layout.id}
    unused = [name for name, column in source.columns.items() if column.texts and name not in used]
    if unused:
        facts["other columns"] = _listing(unused)
    if labelled:
        facts["first labels"] = _listing([repr(name) for name in source.first_labels])
    return facts


def show(facts: dict[str, str]) -> None:
    """Print facts in two columns."""
    for key, value in facts.items():
        console.say(f"  {key:{_KEY_WIDTH}}{value}")


def _describe_labels(layout: Layout) -> dict[str, str]:
    if layout.flags:
        return {"data.label_column": f"{_listing(layout.labels)} (0/1)"}
    separators = " and ".join(map(spelt, layout.notation.separators))
    return {
        "data.label_column": _listing(layout.labels),
        "data.label_separator": separators or "none",
    }


def _listing(names: Sequence[str]) -> str:
    listing = ", ".join(name[:NAME_EXCERPT].replace("\n", " ") for name in names[:_MOST_LISTED])
    if len(names) > _MOST_LISTED:
        listing += f" and {len(names) - _MOST_LISTED:,} more"
    return listing
