"""Read a corpus and its ready-made parts into chunks, in this process or on a cluster."""

import itertools
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path

from textclf.config import DataConfig, listed
from textclf.corpus.document import Document
from textclf.corpus.file_group import FileGroup, Findings
from textclf.corpus.files import display_names, find_files
from textclf.corpus.layout import UNLABELLED, Layout
from textclf.corpus.reader import Reader
from textclf.corpus.rejects import Reject, pass_over
from textclf.corpus.revisions import Revisions, open_labelled
from textclf.datasets.chunks import StoredChunk, store_chunks
from textclf.datasets.settings import ShardSettings
from textclf.datasets.spool import Spool
from textclf.system import log

_MOST_UNLABELLED, _MOST_UNLABELLED_CHARACTERS = 300_000, 150_000_000


def open_readers(settings: ShardSettings) -> dict[str, Reader | Revisions]:
    """Detect each source's layout. Ready-made parts follow that of the training files."""
    sources, config = settings.sources(), settings.data
    names = display_names([path for paths in sources.values() for path in paths])
    groups = [find_files(pattern) for pattern in listed(config.path)]
    first: Reader | Revisions
    if len(groups) > 1:
        first = Revisions(groups, config, None, settings.split.column, names)
    else:
        first = open_labelled(sources["train"], config, None, settings.split.column, names)
    ready_made = {
        part: paths for part, paths in sources.items() if part not in ("train", UNLABELLED)
    }
    return {"train": first} | {
        part: Reader(paths, config, True, first.layout, None, names)
        for part, paths in ready_made.items()
    }


def open_unlabelled(files: Sequence[Path], config: DataConfig, like: Layout | None) -> Reader:
    """Detect the layout of texts whose labels, if they have any, are not read."""
    keys = {"label_column": None, "merge_rows": False}
    return Reader(files, config.model_copy(update=keys), False, like)


def first_unlabelled(reader: Reader, reject: Reject) -> Iterator[Document]:
    """Yield a reader's texts up to a limit, so that a file of any size takes only seconds."""
    characters = 0
    for count, document in enumerate(reader.rows(reject)):
        characters += len(document.text)
        if count >= _MOST_UNLABELLED or characters > _MOST_UNLABELLED_CHARACTERS:
            log.info(
                f"The first {count:,} unlabelled texts are enough, so the others are not read."
            )
            return
        if document.text:
            yield document._replace(is_labelled=False)


def source_chunks(
    readers: Mapping[str, Reader | Revisions],
    settings: ShardSettings,
    spool: Spool,
    reject: Reject,
) -> Iterator[tuple[str, Iterator[StoredChunk]]]:
    """Yield each source's chunks, to be read in order.

    Workers read several files side by side, unless later files correct earlier ones.
    """

    def read_by_workers(reader: Reader, groups: list[FileGroup]) -> Iterator[StoredChunk]:
        stem = spool.new_stem()
        stems = (stem.with_name(f"{stem.name}-{number}") for number in itertools.count())
        calls = zip(groups, stems, strict=False)
        for chunks, findings in spool.pool.map(_store_group, calls, ahead=1):
            reader.take(findings, reject)
            yield from chunks
        reader.finish()

    may_share_files = spool.pool.is_cluster and not isinstance(readers["train"], Revisions)
    for part, documents in _parts(readers, settings, reject).items():
        reader = readers[part]
        groups = reader.groups() if isinstance(reader, Reader) and may_share_files else []
        if isinstance(reader, Reader) and len(groups) > 1:
            yield part, read_by_workers(reader, groups)
        else:
            yield part, store_chunks(documents, spool.new_stem())


def _store_group(group: FileGroup, stem: Path) -> tuple[list[StoredChunk], Findings]:
    findings = Findings()
    return list(store_chunks(group.rows_on_worker(findings), stem)), findings


def _parts(
    readers: Mapping[str, Reader | Revisions], settings: ShardSettings, reject: Reject
) -> dict[str, Iterator[Document]]:
    """Return each source's documents, to be read in order. Later files correct every part."""
    parts = {part: reader.rows(reject) for part, reader in readers.items()}
    corpus, ready_made = readers["train"], parts.keys() - {"train"}
    if isinstance(corpus, Revisions) and ready_made:
        corpus.keep_apart(_read_ahead(settings, ready_made))
        parts |= {part: corpus.corrected(parts[part]) for part in ready_made}
    return parts


def _read_ahead(settings: ShardSettings, parts: Container[str]) -> Iterator[Document]:
    """Read some of the sources quietly, before the reading that counts."""
    with log.quiet():
        for part, reader in open_readers(settings).items():
            if part in parts:
                yield from reader.rows(pass_over)
