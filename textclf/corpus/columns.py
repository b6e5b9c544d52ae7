"""Which columns are the text, the labels and the id: by key, by name, or else by content."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

from textclf.config import DataConfig, listed
from textclf.corpus import names
from textclf.corpus.formats.row import pick
from textclf.corpus.labels import Notation
from textclf.corpus.limits import Unreadable
from textclf.corpus.shapes import Column, as_text, is_date

Columns = Mapping[str, Column]


@dataclass(frozen=True)
class Layout:
    text: list[str]
    labels: list[str]
    flags: bool  # each label column is one label, on or off
    id: str | None
    width: int  # for a table without a header, its number of columns
    notation: Notation = Notation()  # noqa: RUF009
    ignores_ids: bool = False  # data.id_column=none was typed

    def text_of(self, cells: dict[str, Any]) -> str:
        return "\n\n".join([part for name in self.text if (part := as_text(pick(cells, name)))])

    def stored(self) -> dict[str, Any]:
        return asdict(self) | {"notation": self.notation._asdict()}

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> Self:
        notation = stored["notation"] | {"separators": tuple(stored["notation"]["separators"])}
        return cls(**{**stored, "notation": Notation(**notation)})


def find_column(name: str, columns: Columns, key: str) -> str:
    if name in columns:
        return name
    alike = [column for column in columns if _same(column, name)]
    if len(alike) == 1:
        return alike[0]
    if name.isdecimal() and 1 <= int(name) <= len(columns):
        return list(columns)[int(name) - 1]
    raise Unreadable(f"no column {name!r}; found {_some(columns)}. Choose one with {key}=NAME.")


def _same(one: str, other: str) -> bool:
    return "".join(names.words(one)) == "".join(names.words(other)) != ""


def detect_layout(
    columns: Columns, named: bool, config: DataConfig, labelled: bool, like: Layout | None
) -> Layout:
    """like: a related file's layout, which is followed as far as this file has its columns"""
    width = 0 if named else len(columns)

    def chosen(key: str, earlier: Sequence[str]) -> list[str]:
        if typed := listed(getattr(config, key)):
            return [find_column(name, columns, f"data.{key}") for name in typed]
        found = [column for name in earlier for column in columns if _same(column, name)]
        return found if len(found) == len(earlier) else []

    ignores_ids = config.id_column == "none"
    if like and not config.id_column:
        ignores_ids = like.ignores_ids
    like = like if like and like.width == width else None
    text = chosen("text_column", like.text if like else [])
    labels = chosen("label_column", like.labels if like and not like.flags else [])
    if like and like.flags and not labels:  # a later file may have more labels, or fewer
        labels = [name for name in columns if name in like.labels]
        labels += [name for name in _flags(columns) if labels and name not in labels + text]
    ids = [] if ignores_ids else chosen("id_column", [like.id] if like and like.id else [])
    free = {name: c for name, c in columns.items() if name not in text + labels + ids}
    text = text or _text(free, named)
    free = {name: column for name, column in free.items() if name not in text}
    if not labels:
        try:
            labels = _labels(free, columns)
        except Unreadable:
            if labelled:
                raise
    free = {name: column for name, column in free.items() if name not in labels}
    if not ids and not ignores_ids:
        single = {name: column for name, column in free.items() if not column.has_lists}
        ids = _best(single, names.ID)[:1] or _unique(free, named)[:1]
    flags = _are_flags(labels, columns) or bool(
        like and like.flags and labels[:1] == like.labels[:1]
    )
    return Layout(text, labels, flags, next(iter(ids), None), width, ignores_ids=ignores_ids)


def _are_flags(labels: list[str], columns: Columns) -> bool:
    """A lone column called `label` holds classes, even if those are 0 and 1."""
    if len(labels) == 1 and (
        names.rank(labels[0], names.LABELS) is not None or labels[0].isdigit()
    ):
        return False
    filled = [columns[name] for name in labels if columns[name].texts]
    return bool(filled) and 2 * sum(column.is_flags for column in filled) > len(filled)


def _best(columns: Columns, tiers: names.Tiers) -> list[str]:
    ranks = {name: rank for name in columns if (rank := names.rank(name, tiers)) is not None}
    return [name for name, rank in ranks.items() if rank == min(ranks.values())]


def _is_whole_text_name(name: str) -> bool:
    return names.rank(name, names.BODY) in (0, 1, 2, 4)


def _text(columns: Columns, named: bool) -> list[str]:
    if len(columns) == 1:
        return list(columns)
    worded = {
        name: column
        for name, column in columns.items()
        if names.rank(name, names.BODY) == 0
        or (column.texts and not column.is_figures and not column.is_flags and column.words > 1)
    }
    if any(column.is_prose for column in columns.values()):  # `content_type` is no content
        worded = {n: c for n, c in worded.items() if not c.is_stock or _is_whole_text_name(n)}
    bodies = _best(worded, names.BODY)
    varied = {name: c for name, c in worded.items() if c.is_varied and not c.has_lists}
    titles = [name for name in _best(varied, names.TITLE) if name not in bodies]
    titles = titles or [
        n for n in varied for b in bodies if names.stem(n) == ("short", *names.stem(b))
    ]
    prose = [n for n, c in columns.items() if c.is_prose and names.rank(n, names.LABELS) is None]
    prose = [name for name in prose if not columns[name].recurs] or prose
    if len(bodies) > 1 and len({names.stem(name) for name in bodies}) > 1:
        raise _several("text", bodies, "data.text_column")
    if titles and not bodies:
        longest = max(columns[name].words for name in titles)
        if longer := [name for name in prose if columns[name].words > 2 * longest]:
            raise _several("text", titles + longer, "data.text_column")
    if titles or bodies:  # in the same order however the columns are arranged
        return sorted(titles, key=lambda name: columns[name].words) + bodies
    if not prose and not named:
        prose = [name for name, column in worded.items() if not column.recurs]
    if len(prose) > 1:
        longest, second = sorted((columns[name].words for name in prose), reverse=True)[:2]
        if second >= 4 or longest < 3 * second:
            raise _several("text", prose, "data.text_column")
    if not prose:
        raise _none("text", columns, "data.text_column")
    return [max(prose, key=lambda name: columns[name].words)]


def _flags(columns: Columns) -> list[str]:
    flags = [name for name, column in columns.items() if column.is_flags]
    if any(len(columns[name].texts) < 0.8 * len(columns[name].cells) for name in flags):
        # Where blank means no, a rare label's column can be empty so far.
        flags = [n for n, c in columns.items() if n in flags or not (c.texts or n.isdigit())]
    flags = [n for n in flags if names.rank(n, names.ID) != 0 and not names.is_bookkeeping(n)]
    # A few true/false columns among many of 0 and 1 say something else about the row.
    odd = [n for n in flags if columns[n].mostly(lambda text: text.lower() in ("true", "false"))]
    return [name for name in flags if name not in odd or 4 * len(odd) > len(flags)]


def _ticks(columns: Columns) -> list[str]:
    """Find a survey's boxes, each of which holds its own label or nothing."""
    order = list(columns)
    lone = [n for n, c in columns.items() if len(set(c.texts)) == 1 and not c.is_flags]
    lone = [name for name in lone if len(columns[name].texts) < len(columns[name].cells)]
    boxes = [order.index(n) for n in lone if n.isdigit() or columns[n].texts[0] in n]
    if len(boxes) < 2 or all(map(str.isdigit, order)):
        return []
    first = boxes[0]
    if first and order[first].isdigit() and order[first - 1] in lone:
        first -= 1  # the question stands above its first box
    return [n for n in order[first : boxes[-1] + 1] if n in lone or not columns[n].texts]


def _are_slots(found: list[str], columns: Columns) -> bool:
    """Slots draw on one stock of names, and unlike two opinions never agree within a row."""
    first, *others = (columns[name] for name in found)
    rows = zip(*(columns[name].cells for name in found), strict=True)
    filled = (list(filter(None, map(as_text, row))) for row in rows)
    return (
        not (first.is_figures or first.is_flags)
        and all(c.mostly(set(first.texts).__contains__, 0.5) for c in others)
        and all(len(set(row)) == len(row) for row in filled)
    )


def _labels(columns: Columns, everything: Columns) -> list[str]:
    flags = _flags(columns)
    others = {n: c for n, c in columns.items() if len(flags) < 2 or n not in flags}
    called = _best({n: c for n, c in others.items() if c.texts}, names.LABELS)
    if len(flags) < 2 and (ticks := _ticks(others)) and set(called) <= set(ticks):
        return ticks
    recurring = [
        name
        for name, column in others.items()
        if column.recurs and name not in flags and names.rank(name, names.ID) is None
    ]
    recurring = [name for name in recurring if not names.is_guess(name)] or recurring
    if called:
        family = [name for name in others if names.stem(name) == names.stem(called[0])]
        if not set(called) <= set(family):
            if _are_slots(called, columns):
                return called
            raise _several("labels", called, "data.label_column")
        best, rivals = others[called[0]], [name for name in recurring if name not in family]
        is_sparse = 4 * len(best.texts) < len(best.cells) and not best.has_several
        if is_sparse and rivals and len(family) == 1 and names.rank(called[0], names.LABELS):
            raise _several("labels", called + rivals, "data.label_column")
        is_sure = (names.rank(called[0], names.LABELS) or 0) < 4 or others[called[0]].has_several
        if len(flags) > 1 and not is_sure:
            raise _several("labels", called + flags, "data.label_column")
        return family
    several = [name for name in recurring if columns[name].has_several]
    if len(flags) > 1 and several:
        raise _several("labels", several + flags, "data.label_column")
    rest = [n for n, c in others.items() if c.texts and names.rank(n, names.ID) is None]
    found = several or recurring + flags or (rest if len(everything) == 2 else [])
    if len(flags) > 1:
        return flags
    if len(found) > 1 and not (
        len(set(map(names.stem, found))) == 1 and _are_slots(found, columns)
    ):
        raise _several("labels", found, "data.label_column")
    found = found or _best(others, names.LABELS)[:1]
    if not found:
        raise _none("labels", everything, "data.label_column")
    return found


def _unique(columns: Columns, named: bool) -> list[str]:
    """Find columns without a name whose values are short and do not repeat."""
    return [
        name
        for name, column in columns.items()
        if (name.isdigit() or not named)
        and len(set(column.texts)) > 0.3 * len(column.cells)
        and column.words <= 2
        and not column.mostly(is_date)
    ]


def _some(columns: Sequence[str] | Columns) -> str:
    shown = ", ".join(repr(name[:40]) for name in list(columns)[:20])
    return shown + (f" and {len(columns) - 20:,} more" if len(columns) > 20 else "")


def _several(role: str, columns: list[str], key: str) -> Unreadable:
    one, two = shlex.quote(columns[0]), f"[{columns[0]},{columns[1]}]"
    two = shlex.quote(two) if " " in two else two
    return Unreadable(
        f"the columns {_some(columns)} could each hold the {role}. "
        f"Choose with {key}={one}, or take several with {key}={two}."
    )


def _none(role: str, columns: Columns, key: str) -> Unreadable:
    return Unreadable(
        f"no column seems to hold the {role}; found {_some(columns)}. Name one with {key}=NAME. "
        "If the columns are wrong, check data.delimiter and data.header."
    )
