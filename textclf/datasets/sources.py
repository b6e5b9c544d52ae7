"""Read a corpus and its ready-made parts into chunks, in this process or on a cluster."""

import itertools
import random
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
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
_THINNING, _SAMPLE_SEED = 0.9, 0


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


def sample_unlabelled(reader: Reader, reject: Reject) -> list[Document]:
    """Return a reader's texts in their order, or past a limit a random sample of all of them."""
    rng, texts = random.Random(_SAMPLE_SEED), 0
    kept: list[tuple[float, Document]] = []  # each with its lot, which must stay below the bar
    bar, characters = 1.0, 0
    for document in reader.rows(reject):
        texts += bool(document.text)
        if document.text and (lot := rng.random()) < bar:
            kept.append((lot, document._replace(is_labelled=False)))
            characters += len(document.text)
        while len(kept) > _MOST_UNLABELLED or characters > _MOST_UNLABELLED_CHARACTERS:
            bar *= _THINNING
            kept = [(lot, own) for lot, own in kept if lot < bar]
            characters = sum(len(own.text) for _, own in kept)
    if len(kept) < texts:
        log.info(f"Of {texts:,} unlabelled texts, a random sample of {len(kept):,} is enough.")
    return [document for _, document in kept]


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
    if isinstance(corpus, Revisions):
        for part in ready_made:
            corpus.keep_apart(part, partial(_read_ahead, settings, part))
            parts[part] = corpus.corrected(part, parts[part])
    return parts


def _read_ahead(settings: ShardSettings, part: str) -> Iterator[Document]:
    """Read one of the sources quietly, before the reading that counts."""
    with log.quiet():
        yield from open_readers(settings)[part].rows(pass_over)
