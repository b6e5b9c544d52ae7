"""The files that `labels.descriptions`, `labels.map` and `labels.hierarchy` name."""

import graphlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, product
from pathlib import Path

from textclf.config import LabelsConfig, character
from textclf.corpus.cells import is_null_word, says_nothing
from textclf.corpus.detect import names
from textclf.corpus.labels import label_key
from textclf.corpus.relabelling import HIERARCHY_KEY, MAP_KEY, Relabelling, hierarchy_file
from textclf.corpus.side_tables import (
    LABEL_WORDS,
    SideRow,
    SideTable,
    read_side_table,
    spell_as_known,
    words_of,
)
from textclf.system.storage import user_path

DESCRIPTIONS_KEY = "labels.descriptions"
_MEANINGS = words_of(
    "description descriptions desc meaning definition synonym synonyms explanation title text "
    "gloss summary beschreibung bedeutung erläuterung erklärung titel définition libellé "
    "descripción descripcion significado descrizione descrição omschrijving opis описание 描述 说明"
)
_REMARKS = words_of("note notes comment comments example examples details scope")
_OLD = words_of("old from source original current raw before variant alias alt ancien")
_NEW = words_of("new to rename renamed after mapped canonical final merged into neu nouveau")
_PARENT = words_of("parent parents broader super group main top oberbegriff padre")
_CHILD = words_of("child children sub narrower leaf kind unterbegriff enfant hijo")
_LEVEL = words_of("level l lvl tier ebene")
_NAME_THE_COLUMNS = "Keep two columns, or give it a header that has {}."


def read_descriptions(labels: Sequence[str], path: str | None) -> dict[str, str]:
    """Return what the file, if there is one, says of each label, and of any further ones."""
    if not path:
        return {}
    table = read_side_table(user_path(path), DESCRIPTIONS_KEY, _MEANINGS | _REMARKS, labels)
    if not table.rows:
        return {}
    meanings = table.columns_called(_MEANINGS)
    column = table.label_column(meanings if len(meanings) < table.width else (), labels)
    others = [other for other in range(table.width) if other != column]
    titles = table.columns_called(LABEL_WORDS[0] | LABEL_WORDS[1] | _MEANINGS)
    used = [other for other in others if other in titles] or others
    known, by_key = set(labels), {label_key(label): label for label in labels}
    descriptions: dict[str, str] = {}
    for row, own in zip(table.rows, table.names(column), strict=True):
        text = ": ".join(cell for cell in map(row.text, used) if not says_nothing(cell))
        for name in own:
            _put(descriptions, spell_as_known(name, known, by_key), text, table, row)
    if labels and known.isdisjoint(descriptions):
        raise table.error(
            f"it names none of the labels. Give it two columns: a label, such as {labels[0]!r}, "
            "and what it means. If the corpus has no labels yet, name it with "
            "data.unlabelled_path instead of data.path."
        )
    return descriptions


def read_relabelling(config: LabelsConfig) -> Relabelling:
    """Read the map and the hierarchy. `without_rare` adds what labels.min_count does."""
    renames = _read_map(user_path(config.map)) if config.map else {}
    if path := hierarchy_file(config.hierarchy):
        return Relabelling(renames=renames, parents=_read_parents(path, renames))
    return Relabelling(renames=renames, separator=character(config.hierarchy))


def _read_map(path: Path) -> dict[str, str]:
    """Return each label's new name, which is blank for one that is dropped."""
    table = read_side_table(path, MAP_KEY, _OLD | _NEW | _REMARKS)
    if not table.rows:
        return {}
    old, new = _two_columns(table, _OLD, _NEW, "the names old and new")
    rows = [
        (row, name, "|".join(to))
        for row, own, to in zip(table.rows, table.names(old), table.names(new), strict=True)
        for name in own
    ]
    renames: dict[str, str] = {}
    for row, name, to in rows:
        _put(renames, name, to, table, row)
    for row, name, to in rows:
        if is_null_word(to) and to not in renames:
            raise table.error(
                f"{to!r} could be a new name or a blank. To drop {name!r}, leave the cell empty. "
                f"For a label of that name, add a row that has {to} in both cells.",
                row,
            )
        if to and renames.get(to, to) != to:
            raise table.error(
                f"{name!r} becomes {to!r}, which is itself renamed or dropped. "
                "Give each label its final name.",
                row,
            )
    return renames


def _read_parents(path: Path, renames: Mapping[str, str]) -> dict[str, list[str]]:
    """Return each label's parents, under their new names."""
    table = read_side_table(path, HIERARCHY_KEY, _PARENT | _CHILD | _LEVEL | _REMARKS | _MEANINGS)
    links = list(_links(table)) if table.rows else []
    spellings = {label_key(name): name for link in reversed(links) for name in link}
    spellings |= {label_key(old): new for old, new in renames.items()}
    links = [(spellings[label_key(child)], spellings[label_key(above)]) for child, above in links]
    children, tops = ({link[side] for link in links} for side in (0, 1))
    parents: dict[str, list[str]] = {}
    for child, parent in dict.fromkeys(links):
        # NA is a name, such as a region's, where it has nothing but leaves below it.
        is_name = parent == "NA" and not any(c in tops for c, above in links if above == parent)
        is_blank = says_nothing(parent) and not (is_name or parent in children)
        if child and child != parent and not is_blank:
            parents.setdefault(child, []).append(parent)
    try:
        graphlib.TopologicalSorter(parents).prepare()
    except graphlib.CycleError as error:
        circle = " > ".join(error.args[1])
        raise table.error(
            f"it goes round in a circle: {circle}. Remove one of those rows."
        ) from None
    return parents


def _links(table: SideTable) -> Iterator[tuple[str, str]]:
    """Yield each child with each of its parents."""
    stems = {names.stem(name) for name in table.header or ()}
    if table.width > 1 and len(stems) == 1:  # Its columns are the levels, from the top down.
        pairs = [(lower, upper) for upper, lower in pairwise(range(table.width))]
    elif table.is_mapping and any(isinstance(row.cells[1], list) for row in table.rows):
        pairs = [(1, 0)]
    else:
        pairs = [_two_columns(table, _CHILD, _PARENT, "the names child and parent")]
    for child, parent in pairs:
        for own in zip(table.names(child, ("|",)), table.names(parent, ("|",)), strict=True):
            yield from product(*own)


def _two_columns(
    table: SideTable, first: frozenset[str], second: frozenset[str], headings: str
) -> tuple[int, int]:
    """Return the columns of two roles: as the header names them, or else in their order."""
    firsts, seconds = table.columns_called(first), table.columns_called(second)
    if not (firsts or seconds):
        if table.width > 2:
            raise table.error(f"it has {table.width} columns. {_NAME_THE_COLUMNS.format(headings)}")
        return 0, 1
    one = firsts[0] if firsts else table.label_column(seconds[:1])
    others = [column for column in seconds if column != one]
    return one, others[0] if others else table.label_column([one])


def _put(found: dict[str, str], name: str, value: str, table: SideTable, row: SideRow) -> None:
    if found.setdefault(name, value) != value:
        raise table.error(f"{name!r} is here a second time. Keep one of its rows.", row)
