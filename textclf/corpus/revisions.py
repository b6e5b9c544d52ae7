"""A corpus in several files, where a later label for a document replaces the earlier."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from textclf.config import DataConfig
from textclf.corpus.document import Document, folded, text_key
from textclf.corpus.formats import open_table
from textclf.corpus.layout import Layout
from textclf.corpus.reader import Reader
from textclf.corpus.rejects import Reject, pass_over, stop
from textclf.corpus.source import DOCUMENTS, UNLABELLED, Account, located
from textclf.corpus.tools.suggestions import is_suggestion
from textclf.errors import DataError
from textclf.system import log
from textclf.system.workbooks import cut_to_cell

_GENERATED_ID = re.compile(r".*\.\w+:\d+")  # A row's number changes when its file is edited.
_MOST_COMPARED, _CONTROLS = 1000, 50  # documents of the later file, and of the earlier
_NEARER = 3  # times
_CELL_SPARE = 67  # A text that leaves less room in a cell may be one that Excel has cut.
REPLACED = "replaced by a later file"
_CORRECTING = "taken as corrections of a ready-made part"
_BLANK_AGAIN = "unlabelled repeats of an earlier row"
_IDS_NAMED = 5


class Later:
    """A later file's documents. One with the same text as an earlier one is that one again.

    So is one with the same id, but only where the ids mean the same in both files.
    """

    def __init__(self, documents: Iterable[Document]) -> None:
        self._keys: set[int] = set()
        # Each document's key, and its length if Excel may have cut it.
        self._by_id: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        self._words: dict[str, frozenset[int]] = {}  # of the first documents, by id
        for document in documents:
            key = text_key(document.text)
            self._keys.add(key)
            is_full = cut_to_cell(document.text, _CELL_SPARE) != document.text
            self._by_id[document.id].append((key, len(document.text) * is_full))
            if len(self._words) < _MOST_COMPARED:
                self._words[document.id] = _words(document)

    def __contains__(self, id_: str) -> bool:
        return id_ in self._by_id

    def has_same(self, document: Document) -> bool:
        """Tell whether a document's text is here, or as much of it as a workbook's cell holds."""
        return bool(self._keys) and (
            text_key(document.text) in self._keys
            or any(
                length and key == text_key(document.text[:length])
                for key, length in self._by_id.get(document.id, ())
            )
        )

    def shares_ids(self, earlier: Iterable[Document]) -> bool:
        """Tell whether an id means the same in both files, or each merely counts its own rows."""
        earlier = iter(earlier)
        first = list(islice(earlier, _CONTROLS))
        controls = [(document.id, _words(document)) for document in first]
        is_same, is_edited = [], []
        for document in chain(first, earlier):
            if document.id in self:
                keys = (key for key, _ in self._by_id[document.id])
                is_same.append(text_key(document.text) in keys)
            if document.id in self._words:
                is_edited.append(self._is_edited(document, controls))
        counts_rows = self._by_id.keys() <= set(map(str, range(2 * len(self._by_id))))
        return sum(is_same) >= len(is_same) / 2 or (
            not counts_rows and sum(is_edited) > len(is_edited) / 2
        )

    def _is_edited(self, document: Document, controls: list[tuple[str, frozenset[int]]]) -> bool:
        """Tell a text that is far nearer to the later one with its id than other texts are."""
        later = self._words[document.id]
        others = [len(later ^ words) for id_, words in controls if id_ != document.id]
        return _NEARER * len(later ^ _words(document)) < min([len(later), *others])

    def replaces(self, document: Document, shares_ids: bool) -> bool:
        """Tell whether an earlier document is here again, given `shares_ids` for its file."""
        is_edited = shares_ids and document.id in self and not _GENERATED_ID.fullmatch(document.id)
        return is_edited or self.has_same(document)


def _words(document: Document) -> frozenset[int]:
    return frozenset(map(hash, folded(document.text).split()))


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
        self._ready_made = Later(())
        self._corrections: dict[int, tuple[str, ...]] = {}  # by the key of the text

    @property
    def layout(self) -> Layout | None:
        """That of the first file."""
        return self._first.layout

    def keep_apart(self, ready_made: Iterable[Document]) -> None:
        """Have later rows about these documents go to `corrected`, and not into the corpus."""
        self._ready_made = Later(ready_made)

    def corrected(self, ready_made: Iterable[Document]) -> Iterator[Document]:
        """Yield a ready-made part with the labels that later files gave, once `rows` is done."""
        for document in ready_made:
            labels = self._corrections.get(text_key(document.text))
            yield (
                document
                if labels is None
                else document._replace(labels=labels, is_labelled=True, is_blank=False)
            )

    def rows(self, reject: Reject = stop) -> Iterator[Document]:
        """Yield every document that stands, labelled or not."""
        later = [self._index(files, is_labelled=True) for files in self._groups[1:]]
        blank = [self._index(files, is_labelled=False) for files in self._groups[1:]]
        known: dict[int, bool] = {}  # whether a document that comes again blank has labels
        for number, files in enumerate(self._groups):
            reader = self._open(files, self.layout) if number else self._first
            rivals = [(each, each.shares_ids(self._read_ahead(files))) for each in later[number:]]
            strangers, ignored = [], []
            for document in reader.rows(reject):
                if any(each.replaces(document, shares_ids) for each, shares_ids in rivals):
                    fate = REPLACED
                elif number and document.is_labelled and self._ready_made.has_same(document):
                    self._corrections[text_key(document.text)] = document.labels
                    fate = _CORRECTING
                elif number and not document.is_labelled and text_key(document.text) in known:
                    if document.is_blank and known[text_key(document.text)]:
                        ignored.append(document.id)
                    fate = _BLANK_AGAIN
                else:
                    if any(document.id in each for each, _ in rivals):
                        strangers.append(document.id)
                    if any(each.has_same(document) for each in blank[number:]):
                        known[text_key(document.text)] = document.is_labelled
                    yield document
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

    def _index(self, files: Sequence[Path], is_labelled: bool) -> Later:
        return Later(d for d in self._read_ahead(files) if d.is_labelled == is_labelled)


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
