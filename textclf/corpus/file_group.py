"""Some consecutive files of a corpus, which any process can read once the layout is known."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from textclf.config import DataConfig, spelt
from textclf.corpus import checks
from textclf.corpus.documents import Documents
from textclf.corpus.layout import Layout
from textclf.corpus.limits import FREE_BYTES, MOST_LABELS, NAME_EXCERPT, check_expansion
from textclf.corpus.rejects import Reject, stop
from textclf.corpus.rows import Row
from textclf.corpus.source import MOST_ROWS_NAMED, Account, Source, SplitColumn, located
from textclf.errors import DataError
from textclf.system import log

_MOST_LISTED, _MOST_OTHERS = 8, 100
_KEY_WIDTH = 22
Show = Callable[[Path, dict[str, str]], None]  # takes what was detected in a file


def describe(source: Source, labelled: bool) -> dict[str, str]:
    """Return the facts to show about a file, by key or by caption."""
    if source.is_empty:
        return {}
    layout = source.layout
    facts = source.table.facts | {"data.text_column": _listing(layout.text)}
    if labelled:
        facts |= _describe_labels(layout)
    facts["data.id_column"] = layout.id or "none"
    if layout.features:
        facts["data.feature_columns"] = _listing(list(layout.features.values()))
    used = {*layout.features.values(), *layout.text, *layout.labels, layout.id, layout.grades}
    nameless_and_empty = {n for n, c in source.columns.items() if n.isdigit() and not c.texts}
    if unused := [name for name in source.columns if name not in used | nameless_and_empty]:
        facts["other columns"] = _listing(unused, _MOST_OTHERS)
    if labelled:
        facts["first labels"] = _listing([repr(name) for name in source.first_labels])
    return facts


def show(facts: dict[str, str]) -> None:
    """Report facts in two columns."""
    for key, value in facts.items():
        log.info(f"  {key:{_KEY_WIDTH}}{value}")


def _describe_labels(layout: Layout) -> dict[str, str]:
    threshold = layout.notation.threshold
    facts = {"data.label_threshold": f"{threshold:g}"} if threshold else {}
    if layout.flags:
        kind = "grades" if threshold else "0/1"
        return {"data.label_column": f"{_listing(layout.labels)} ({kind})"} | facts
    if layout.aspects:
        return {"data.label_column": f"{_listing(layout.labels)} (each as column=value)"}
    if padding := layout.notation.padding:
        facts["padding"] = f"{_listing(padding)} (data.label_threshold=0 keeps it as a label)"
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


@dataclass
class Findings:
    """What reading some files has shown, apart from their documents."""

    account: Account = field(default_factory=Account)
    labels: set[str] = field(default_factory=set)
    text_bytes: int = 0
    notes: list[str] = field(default_factory=list)
    titles: dict[str, str] = field(default_factory=dict)  # as `Table` has them
    types: dict[str, Any] = field(default_factory=dict)
    layout: Layout | None = None  # of the corpus's first file, once it is read
    # What a worker keeps for the process that talks to the user:
    rejects: list[tuple[Path, Row]] = field(default_factory=list)
    facts: list[tuple[Path, dict[str, str]]] = field(default_factory=list)

    def add(self, later: "Findings") -> None:
        """Take in those of the next files."""
        account = self.account
        account.counts.update(later.account.counts)
        account.blank += later.account.blank
        account.unchecked += later.account.unchecked
        account.disputed += later.account.disputed
        account.without_text = [*account.without_text, *later.account.without_text]
        del account.without_text[MOST_ROWS_NAMED:]
        self.labels |= later.labels
        self.text_bytes += later.text_bytes
        self.notes += later.notes
        self.titles |= later.titles
        self.types |= later.types
        self.layout = self.layout or later.layout

    def check_limits(self, path: Path, packed: int) -> None:
        """Refuse too many labels, or too much text from `packed` bytes, which all files share."""
        if len(self.labels) > MOST_LABELS:
            raise DataError(
                f"{path}: there are more labels than the limit of {MOST_LABELS:,}. "
                "Check data.label_column and data.label_separator."
            )
        if self.text_bytes > FREE_BYTES:
            with located(path):
                check_expansion(self.text_bytes, packed)


@dataclass(frozen=True)
class FileGroup:
    """Files, with how to read them. `Reader` explains the fields that it shares."""

    files: Sequence[Path]
    names: Mapping[Path, str]
    config: DataConfig
    labelled: bool
    split_column: SplitColumn | None
    related: Layout | None  # for the corpus's first file
    layout: Layout | None  # of that file, which the others follow
    packed: int  # the bytes of the whole corpus
    is_first: bool = True

    def batches(
        self,
        findings: Findings,
        reject: Reject,
        show: Show,
        keeps_own_rows: bool = False,
        first: Source | None = None,
    ) -> Iterator[Documents]:
        """Yield the documents, and add to `findings`. `first` is the first file, if it is open."""
        for number, path in enumerate(self.files):
            leads = self.is_first and not number
            related = self.related if leads else self.layout
            source = (leads and first) or Source(
                path, self.config, self.labelled, related, self.split_column
            )
            show(source.path, describe(source, self.labelled))
            findings.titles |= source.table.titles
            findings.types |= source.table.types
            name = self.names.get(source.path, "")
            for batch in source.batches(name, findings.account, reject, keeps_own_rows):
                findings.labels.update(*batch.labels.values)
                findings.text_bytes += len(batch.texts.data)
                findings.check_limits(source.path, self.packed)
                yield batch
            # An encoding or a label may show only late in a file.
            show(source.path, describe(source, self.labelled))
            findings.notes += source.table.notes
            findings.notes += checks.about_columns(source, self.config, self.labelled)
            if leads and not source.is_empty:
                findings.layout = source.layout

    def read_on_worker(
        self, findings: Findings, keeps_own_rows: bool = False
    ) -> Iterator[Documents]:
        """Do what `batches` does, and keep in `findings` what `Reader.take` then passes on."""

        def keep_reject(path: Path, row: Row) -> None:
            findings.rejects.append((path, row))

        def keep_facts(path: Path, facts: dict[str, str]) -> None:
            findings.facts.append((path, facts))

        reject = keep_reject if self.config.rejects else stop
        return self.batches(findings, reject, keep_facts, keeps_own_rows)
