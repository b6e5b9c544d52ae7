"""Make shards from a corpus's files, or from documents in memory."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from textclf.config import Config
from textclf.corpus.documents import Documents
from textclf.corpus.label_files import read_relabelling
from textclf.corpus.layout import Layout
from textclf.corpus.reader import Reader
from textclf.corpus.rejects import Reject, rejecting
from textclf.corpus.relabelling import LabelUses, Relabelling
from textclf.corpus.revisions import Revisions, holds_suggestions
from textclf.corpus.source import BY_MODEL, NO_TEXT, UNLABELLED
from textclf.corpus.spool import Spool
from textclf.datasets import cleaning
from textclf.datasets.blanks import BlankMeaning
from textclf.datasets.intake import Intake, StoredBatch
from textclf.datasets.settings import PATH_KEYS, ShardSettings
from textclf.datasets.shards import Shards
from textclf.datasets.sources import open_readers, open_unlabelled, read_sources, sample_unlabelled
from textclf.datasets.writer import publish, staging, write_shards
from textclf.errors import DataError
from textclf.system import arrow, log, ray
from textclf.system.machine import release_memory
from textclf.system.pool import Pool
from textclf.system.remote import is_remote
from textclf.system.stopwatch import Stopwatch
from textclf.text.pretrained import Pretrained, find_pretrained
from textclf.text.tokenizer import Tokenizer


def shard_files(
    settings: ShardSettings, fingerprint: str, folder: Path, threads: int | None
) -> Shards:
    """Read the files that the settings name, and write their shards into `folder`."""
    stopwatch, (tokenizer, pretrained) = Stopwatch(), _tokenizer(settings)
    relabelling = read_relabelling(settings.labels)
    if not settings.rules.guards:
        relabelling = relabelling.with_parents()
    readers, cluster = open_readers(settings), ray.current()
    pool = Pool.for_cluster(cluster, cluster.share()) if cluster else Pool(threads)
    with staging(folder, shared=bool(cluster)) as scratch, pool, Pool(1) as checker:
        if cluster:  # A folder in a bucket exists only by what is in it, such as its lock.
            firsts = [paths[0] for paths in settings.sources().values()]
            cluster.check_shared(folder if is_remote(folder) else scratch, *firsts)
        intake = Intake(scratch, tokenizer, settings.rules, pool)
        try:
            with rejecting(settings.data.rejects) as reject:
                read_sources(readers, settings, intake, reject)
                layout = _add_unlabelled(intake, settings, readers["train"].layout, reject)
            check = checker.submit(_check_unchanged, settings, fingerprint)
            stored, relabelling, findings = _clean(intake.finish(), readers, relabelling, settings)
        except DataError:  # A change of the files is the true cause of a row that broke.
            _check_unchanged(settings, fingerprint)
            raise
        corpus = stored.labelled
        log.info(f"Splitting {len(corpus):,} documents and writing shards.")
        manifest = write_shards(intake, stored, relabelling, pretrained, settings)
        notes = [*(note for reader in readers.values() for note in reader.notes), *findings.notes]
        given = set().union(*corpus.labels.values)
        reading = {
            "fingerprint": fingerprint,
            "notes": [*dict.fromkeys(notes), *relabelling.notes(given), *manifest.notes],
            "rows": {part: dict(readers[part].counts) for part in corpus.spans},
            "layout": layout and replace(layout, settled_blanks=findings.meaning),
        }
        check.result()
        shards = publish(scratch, folder, manifest.model_copy(update=reading))
    arrow.default_memory_pool().release_unused()
    release_memory()
    log.info(f"Wrote {folder} in {stopwatch.seconds:.1f} s.")
    return shards


def _clean(
    stored: StoredBatch,
    readers: Mapping[str, Reader | Revisions],
    relabelling: Relabelling,
    settings: ShardSettings,
) -> tuple[StoredBatch, Relabelling, BlankMeaning]:
    """Mend the labels, set unlabelled documents aside, and drop the sources' overlap."""
    (corpus, unlabelled), rules, settled = stored, settings.rules, BlankMeaning(None, [])
    if rules.cleans:
        relabelling = cleaning.mend_spellings(relabelling, corpus, readers["train"].layout)
        is_aside, settled = cleaning.find_unlabelled(corpus, readers, relabelling, rules.guards)
        if is_aside.any():
            corpus, unlabelled = (
                corpus[~is_aside],
                Spool.concat([unlabelled, corpus.spool[is_aside]]),
            )
    for part, reader in readers.items():
        if part not in corpus.spans:
            raise _no_documents(PATH_KEYS[part], settings, reader.counts)
    if rules.cleans:
        corpus, dropped = cleaning.drop_overlap(corpus)
        settled.notes.extend(dropped)
    relabelling = cleaning.drop_rare(relabelling, corpus, settings.labels.min_count)
    return StoredBatch(corpus, unlabelled), relabelling, settled


def _add_unlabelled(
    intake: Intake, settings: ShardSettings, layout: Layout | None, reject: Reject
) -> Layout | None:
    """Take in `data.unlabelled_path`. Return the layout that the user's later files will have."""
    sources = settings.sources()
    if not (files := sources.get(UNLABELLED)):
        return layout
    is_ours = holds_suggestions(sources["train"][0])
    reader = open_unlabelled(files, settings.data, None if is_ours else layout)
    intake.add([sample_unlabelled(reader, reject)], "train")
    return reader.layout if is_ours else layout


def _no_documents(key: str, settings: ShardSettings, rows: Counter[str]) -> DataError:
    path = settings.flat()[key]
    if rows[BY_MODEL]:
        return DataError(
            f"Only a language model has labelled {path}, and scores need people's labels. Add 50 "
            "or more with textclf label, or for a model without scores type "
            "labels.descriptions=FILE."
        )
    if rows[NO_TEXT] and not rows[UNLABELLED]:
        return DataError(
            f"{path}: the text's column is empty in every row. Check data.text_column."
        )
    return DataError(
        f"{path} holds no {'labelled ' * bool(rows[UNLABELLED])}documents. Check {key}."
    )


def shard_documents(documents: Documents, layout: Layout | None, config: Config) -> Shards:
    """Shard documents that come from no file into `shard.dir`."""
    if not any(documents.labels.values):
        raise DataError("There is nothing to learn from. Pass texts, some of them with labels.")
    settings, folder = ShardSettings.of(config), Path(config.shard.dir or "")
    relabelling = Relabelling().without_rare(
        LabelUses.of(documents.labels).counts, settings.labels.min_count
    )
    facts = {"settings": settings.absolute().updated({"data.path": "texts"}), "layout": layout}
    shards = shard_parts(
        {"train": [documents]}, relabelling, settings, folder, config.threads, facts
    )
    for note in shards.manifest.notes:
        log.warn(note)
    return shards


def shard_parts(
    parts: Mapping[str, Iterable[Documents]],
    relabelling: Relabelling,
    settings: ShardSettings,
    folder: Path,
    threads: int | None,
    facts: Mapping[str, Any],
) -> Shards:
    """Write the documents of "train", and of any ready-made parts. `facts` fill the manifest."""
    tokenizer, pretrained = _tokenizer(settings)
    with staging(folder) as scratch, Pool(threads) as pool:
        intake = Intake(scratch, tokenizer, settings.rules, pool)
        for part, batches in parts.items():
            intake.add(batches, part)
        manifest = write_shards(intake, intake.finish(), relabelling, pretrained, settings)
        return publish(scratch, folder, manifest.model_copy(update=facts))


def _tokenizer(settings: ShardSettings) -> tuple[Tokenizer, Pretrained | None]:
    keys = settings.tokenizer
    pretrained = find_pretrained(keys.pretrained) if keys.pretrained else None
    subwords = pretrained.subwords if pretrained else None
    return Tokenizer(keys.max_tokens, keys.keep, (), subwords, settings.rules.words), pretrained


def _check_unchanged(settings: ShardSettings, fingerprint: str) -> None:
    if settings.fingerprint() != fingerprint:
        raise DataError(
            f"{settings.data.path} changed while it was read. "
            "Run the command again once nothing is writing to it."
        )
