"""A corpus in several files, where a later label for a document replaces the earlier."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from textclf.config import DataConfig
from textclf.corpus.corrections import Corrections, Pairing, matched_rows
from textclf.corpus.document import Document
from textclf.corpus.formats import open_table
from textclf.corpus.identity import document_key
from textclf.corpus.layout import Layout
from textclf.corpus.reader import Reader
from textclf.corpus.rejects import Reject, pass_over, stop
from textclf.corpus.source import DOCUMENTS, UNLABELLED, Account, located
from textclf.corpus.tools.suggestions import is_suggestion
from textclf.errors import DataError
from textclf.system import log

REPLACED = "replaced by a later file"
_CORRECTING = "taken as corrections of a ready-made part"
_BLANK_AGAIN = "unlabelled repeats of an earlier row"
_IDS_NAMED = 5


class Revisions:
    """Reads groups of files in order, as one corpus. It is used as a `Reader` is.

    `corrections` says when a later document is an earlier one again.
    """

    def __init__(
        self,
        groups: Sequence[Sequence[Path]],
        config: DataConfig,
        like: Layout | None = None,
        key_column: str | None = None,
        names: Mapping[Path, str] | None = None,
    ) -> None:
        self._groups, self._config, self._like = groups, config, like
        self._key_column, self._names = key_column, names
        self._first = self._open(groups[0], like)
        self.counts: Counter[str] = Counter()
        self.accounts: list[tuple[Path, Account]] = []  # as `Reader` has them
        self.notes: list[str] = []
        self._ready_made: dict[str, list[Pairing]] = {}  # by part, one for each later group

    @property
    def layout(self) -> Layout | None:
        """That of the first file."""
        return self._first.layout

    @cached_property
    def _later(self) -> list[Corrections]:
        return [self._index(files, is_labelled=True) for files in self._groups[1:]]

    def keep_apart(self, part: str, documents: Callable[[], Iterable[Document]]) -> None:
        """Have later rows about a ready-made part go to `corrected`, and not into the corpus."""
        self._ready_made[part] = [later.pair(documents()) for later in self._later]

    def corrected(self, part: str, documents: Iterable[Document]) -> Iterator[Document]:
        """Yield a ready-made part with the labels that later files gave, once `rows` is done."""
        newest_first = list(zip(self._later, self._ready_made[part], strict=True))[::-1]
        for document in documents:
            rows = (later.find(document, pairing) for later, pairing in newest_first)
            if row := next(filter(None, rows), None):
                document = document._replace(labels=row.labels, is_labelled=True, is_blank=False)
            yield document

    def rows(self, reject: Reject = stop) -> Iterator[Document]:
        """Yield every document that stands, labelled or not."""
        # For each group, the later ones with how they meet it.
        rivals = [
            [(later, later.pair(self._read_ahead(files))) for later in self._later[number:]]
            for number, files in enumerate(self._groups)
        ]
        blank = [self._index(files, is_labelled=False) for files in self._groups[1:]]
        known: dict[int, bool] = {}  # whether a document that comes again blank has labels
        relabelled: set[str] = set()  # the ids of the later rows that replace labels
        for number, files in enumerate(self._groups):
            reader = self._open(files, self.layout) if number else self._first
            pairings = (own[number - 1] for own in self._ready_made.values() if number)
            apart = set().union(*map(matched_rows, pairings))
            strangers, ignored = [], []
            for document in reader.rows(reject):
                key = document_key(document.text)
                found = (later.find(document, pairing) for later, pairing in rivals[number])
                if row := next(filter(None, found), None):
                    relabelled.update([row.id] * document.is_labelled)
                    fate = REPLACED
                elif document.is_labelled and (document.id, key) in apart:
                    fate = _CORRECTING
                elif number and not document.is_labelled and key in known:
                    if document.is_blank and known[key]:
                        ignored.append(document.id)
                    fate = _BLANK_AGAIN
                else:
                    if any(later.has_id(document.id) for later, _ in rivals[number]):
                        strangers.append(document.id)
                    if any(each.has_content(document) for each in blank[number:]):
                        known[key] = document.is_labelled
                    # What was labelled before is as typical as it was, whoever chose it since.
                    is_typical = document.id in relabelled
                    yield document._replace(is_suggested=False) if is_typical else document
                    continue
                reader.counts[DOCUMENTS if document.is_labelled else UNLABELLED] -= 1
                reader.counts[fate] += 1
                reader.findings.account.blank -= document.is_blank and document.is_labelled
            self.counts.update(reader.counts)
            self.accounts += reader.accounts
            self.notes += [*reader.notes, *_notes(files[0], strangers, ignored)]
        for fate in (REPLACED, _CORRECTING):
            if self.counts[fate]:
                log.info(f"{self.counts[fate]:,} documents were {fate}.")

    def _open(self, files: Sequence[Path], like: Layout | None) -> Reader:
        return open_labelled(files, self._config, like, self._key_column, self._names)

    def _read_ahead(self, files: Sequence[Path]) -> Iterator[Document]:
        with log.quiet():
            like = self._like if files is self._groups[0] else self.layout
            yield from self._open(files, like).rows(pass_over)

    def _index(self, files: Sequence[Path], is_labelled: bool) -> Corrections:
        return Corrections(d for d in self._read_ahead(files) if d.is_labelled == is_labelled)


def _notes(path: Path, strangers: list[str], ignored: list[str]) -> Iterator[str]:
    if strangers:
        yield (
            f"{len(strangers):,} ids of {path} come again in a later file with another text: "
            f"{log.some(strangers, _IDS_NAMED)}. Both documents of each are kept. If the "
            "later one is a correction, remove the earlier."
        )
    if ignored:
        yield (
            f"{len(ignored):,} rows of {path} are blank, so their earlier labels stand: "
            f"{log.some(ignored, _IDS_NAMED)}. To take all labels away, write [] in the cell."
        )


def open_labelled(
    files: Sequence[Path],
    config: DataConfig,
    like: Layout | None,
    key_column: str | None,
    names: Mapping[Path, str] | None,
) -> Reader:
    """Open labelled files. The keys that describe the user's own do not hold for suggestions."""
    if holds_suggestions(files[0]):
        kept = config.model_dump(include={"blank_labels", "rejects", "feature_columns"})
        config, key_column = DataConfig(**kept), None
    return Reader(files, config, True, like, key_column, names)


def holds_suggestions(path: Path) -> bool:
    """Tell a file that `suggest` wrote, whether or not it has been corrected."""
    with suppress(DataError), located(path):
        first = next(open_table(path, DataConfig()).rows, None)
        return first is not None and not first.fault and is_suggestion(first.cells)
    return False
