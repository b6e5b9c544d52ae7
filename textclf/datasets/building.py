"""Make shards from a corpus's files, or from documents in memory."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from textclf.config import Config
from textclf.corpus.checks import check_blanks
from textclf.corpus.document import Document
from textclf.corpus.label_files import read_relabelling
from textclf.corpus.layout import Layout
from textclf.corpus.reader import Reader
from textclf.corpus.rejects import Reject, rejecting
from textclf.corpus.relabelling import Relabelling
from textclf.corpus.revisions import Revisions, holds_suggestions
from textclf.corpus.source import NO_TEXT, UNLABELLED
from textclf.datasets import cleaning
from textclf.datasets.blanks import Settled, settle_blanks
from textclf.datasets.cleaning import Sources
from textclf.datasets.dataset import Dataset
from textclf.datasets.settings import PATH_KEYS, ShardSettings
from textclf.datasets.shards import TOKENIZER, VECTORS, Shards
from textclf.datasets.sources import open_readers, open_unlabelled, sample_unlabelled, source_chunks
from textclf.datasets.spool import Spool
from textclf.datasets.writer import publish, staging, write_shards
from textclf.errors import DataError
from textclf.system import arrow, log, ray
from textclf.system.machine import release_memory
from textclf.system.pool import Pool
from textclf.system.remote import is_remote
from textclf.system.scratch import scratch_folder
from textclf.system.stopwatch import Stopwatch
from textclf.text.pretrained import Pretrained, find_pretrained
from textclf.text.tokenizer import Tokenizer


def shard_files(
    settings: ShardSettings, fingerprint: str, folder: Path, threads: int | None
) -> Shards:
    """Read the files that the settings name, and write their shards into `folder`."""
    stopwatch = Stopwatch()
    tokenizer, pretrained = _tokenizer(settings)
    relabelling = read_relabelling(settings.labels)
    if not settings.rules.guards:
        relabelling = relabelling.with_parents()
    readers = open_readers(settings)
    cluster = ray.current()
    pool = Pool.on(cluster, cluster.share()) if cluster else Pool(threads)
    with staging(folder, shared=bool(cluster)) as scratch, pool:
        if cluster:  # A folder in a bucket exists only by what is in it, such as its lock.
            firsts = [paths[0] for paths in settings.sources().values()]
            cluster.check_shared(folder if is_remote(folder) else scratch, *firsts)
        spool, layout = (
            Spool(scratch, tokenizer, settings.rules.key_of, pool),
            readers["train"].layout,
        )
        with _unchanged(settings, fingerprint), rejecting(settings.data.rejects) as reject:
            rows: Sources = {
                part: spool.add_chunks(chunks)
                for part, chunks in source_chunks(readers, settings, spool, reject)
            }
            own_layout = _add_unlabelled(spool, settings, readers["train"].layout, reject)
        notes = [note for reader in readers.values() for note in reader.notes]
        if settings.rules.cleans:
            relabelling = cleaning.respelt(relabelling, spool, rows, layout)
            rows, blanks = _without_blanks(spool, rows, readers, relabelling, settings)
            own_layout = own_layout and replace(own_layout, settled_blanks=blanks.meaning)
            rows, dropped = cleaning.without_overlap(spool, rows)
            notes += [*blanks.notes, *dropped]
        for part, span in rows.items():
            if span.start == span.stop:
                raise _no_documents(PATH_KEYS[part], settings, readers[part].counts)
        relabelling = cleaning.without_rare(relabelling, spool, rows, settings.labels.min_count)
        log.info(f"Splitting {len(spool):,} documents and writing shards.")
        manifest = write_shards(spool, rows, relabelling, pretrained, settings, fingerprint)
        given = set(spool.labels()[0])
        reading = {
            "notes": [*dict.fromkeys(notes), *relabelling.notes(given), *manifest.notes],
            "rows": {part: dict(reader.counts) for part, reader in readers.items() if part in rows},
            "layout": own_layout,
        }
        shards = publish(scratch, folder, manifest.model_copy(update=reading))
    arrow.default_memory_pool().release_unused()
    release_memory()
    log.info(f"Wrote {folder} in {stopwatch.seconds:.1f} s.")
    return shards


def _add_unlabelled(
    spool: Spool, settings: ShardSettings, layout: Layout | None, reject: Reject
) -> Layout | None:
    """Take in `data.unlabelled_path`. Return the layout that the user's later files will have."""
    sources = settings.sources()
    if not (files := sources.get(UNLABELLED)):
        return layout
    is_ours = holds_suggestions(sources["train"][0])
    reader = open_unlabelled(files, settings.data, None if is_ours else layout)
    spool.add(sample_unlabelled(reader, reject))
    return reader.layout if is_ours else layout


def _no_documents(key: str, settings: ShardSettings, rows: Counter[str]) -> DataError:
    path = settings.flat()[key]
    if rows[NO_TEXT] and not rows[UNLABELLED]:
        return DataError(
            f"{path}: the text's column is empty in every row. Check data.text_column."
        )
    return DataError(
        f"{path} holds no {'labelled ' * bool(rows[UNLABELLED])}documents. Check {key}."
    )


def _without_blanks(
    spool: Spool,
    rows: Sources,
    readers: Mapping[str, Reader | Revisions],
    relabelling: Relabelling,
    settings: ShardSettings,
) -> tuple[Sources, Settled]:
    """Set the documents with blank labels, or with `NA`, aside if they are not labelled yet."""
    is_missing, layout = cleaning.is_missing(spool, relabelling), readers["train"].layout
    for part, reader in readers.items():
        check_blanks(reader.accounts, int(is_missing[rows[part]].sum()), layout)
    if (layout and layout.blank_labels) or not settings.rules.guards:
        is_aside = is_missing & (settings.data.blank_labels == UNLABELLED)
        return cleaning.without(spool, rows, is_aside, sets_aside=True), Settled(None, [])
    is_blank, is_aside = spool.is_blank() | is_missing, np.zeros(len(spool), bool)
    says_none, settled = (np.diff(spool.labels()[1].indptr) == 0) & ~is_blank, Settled(None, [])
    for part, span in rows.items():

        def texts(is_wanted: np.ndarray, span: slice = span) -> Iterator[str]:
            return spool.texts(np.pad(is_wanted, (span.start, len(spool) - span.stop)))

        name = readers[part].accounts[0][0].name
        own = settle_blanks(name, is_blank[span], says_none[span], texts, settled.meaning)
        is_aside[span] = is_blank[span] & (own.meaning == UNLABELLED)
        settled = Settled(settled.meaning or own.meaning, [*settled.notes, *own.notes])
    return cleaning.without(spool, rows, is_aside, sets_aside=True), settled


def shard_documents(documents: Iterable[Document], layout: Layout | None, config: Config) -> Shards:
    """Shard documents that come from no file into `shard.dir`."""
    settings = ShardSettings.of(config)
    tokenizer, pretrained = _tokenizer(settings)
    folder = Path(config.shard.dir or "")
    with staging(folder) as scratch, Pool(config.threads) as pool:
        spool = Spool(scratch, tokenizer, settings.rules.key_of, pool)
        rows = {"train": spool.add(documents)}
        if not len(spool) or not spool.labels()[0]:
            raise DataError("There is nothing to learn from. Pass texts, some of them with labels.")
        relabelling = cleaning.without_rare(Relabelling(), spool, rows, settings.labels.min_count)
        manifest = write_shards(spool, rows, relabelling, pretrained, settings, fingerprint="")
        fileless = manifest.settings.updated({"data.path": "texts"})
        shards = publish(
            scratch, folder, manifest.model_copy(update={"settings": fileless, "layout": layout})
        )
    for note in shards.manifest.notes:
        log.warn(note)
    return shards


def shard_parts(
    parts: Mapping[str, Iterable[Document]],
    relabelling: Relabelling,
    settings: ShardSettings,
    folder: Path,
    threads: int | None,
    facts: Mapping[str, Any],
) -> Shards:
    """Write documents that are divided already. `facts` fill fields of the manifest."""
    tokenizer, pretrained = _tokenizer(settings)
    with staging(folder) as scratch, Pool(threads) as pool:
        spool = Spool(scratch, tokenizer, settings.rules.key_of, pool)
        spans = {name: spool.add(documents) for name, documents in parts.items()}
        rows = {name: span for name, span in spans.items() if span.start < span.stop}
        undivided = settings.updated({"split.test": 0.0})
        manifest = write_shards(spool, rows, relabelling, pretrained, undivided, fingerprint="")
        return publish(scratch, folder, manifest.model_copy(update={"settings": settings, **facts}))


@contextmanager
def shards_of(train: Dataset, valid: Dataset, threads: int | None) -> Iterator[Dataset]:
    """Yield the documents of shards that have just these as their training and validation parts.

    For a fold those are scratch shards, whose vocabulary is that of its own training documents.
    """
    shards, whole = train.shards, Dataset.of(train.shards)
    parts = {"train": train, "valid": valid}
    if all(np.array_equal(own.rows, whole.part(name).rows) for name, own in parts.items()):
        yield whole
        return
    settings = shards.manifest.settings.updated({"split.test": 0.0})
    tokenizer = replace(shards.tokenizer(), vocabulary=())
    own_vectors = Pretrained([shards.folder / TOKENIZER, shards.folder / VECTORS], is_scaled=True)
    pretrained = own_vectors if settings.tokenizer.pretrained else None
    with scratch_folder() as folder:
        with staging(folder) as scratch, Pool(threads) as pool:
            spool = Spool(scratch, tokenizer, settings.rules.key_of, pool)
            rows = {name: spool.add(own.documents()) for name, own in parts.items()}
            manifest = write_shards(spool, rows, Relabelling(), pretrained, settings, "")
            divided = publish(scratch, folder, manifest)
        yield Dataset.of(replace(divided, labels=train.labels))


def _tokenizer(settings: ShardSettings) -> tuple[Tokenizer, Pretrained | None]:
    keys = settings.tokenizer
    pretrained = find_pretrained(keys.pretrained) if keys.pretrained else None
    subwords = pretrained.subwords if pretrained else None
    return Tokenizer(keys.max_tokens, keys.keep, (), subwords, settings.rules.words), pretrained


@contextmanager
def _unchanged(settings: ShardSettings, fingerprint: str) -> Iterator[None]:
    """Check the files after reading. A change is also the true cause of a row that broke."""

    def check() -> None:
        if settings.fingerprint() != fingerprint:
            raise DataError(
                f"{settings.data.path} changed while it was read. "
                "Run the command again once nothing is writing to it."
            )

    try:
        yield
    except DataError:
        check()
        raise
    check()
