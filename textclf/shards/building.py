"""Make shards from a corpus's files, or from documents in memory."""

import itertools
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from textclf.config import Config, listed
from textclf.corpus.document import Document
from textclf.corpus.file_group import FileGroup, Findings
from textclf.corpus.files import display_names, find_files
from textclf.corpus.reader import Reader
from textclf.corpus.rejects import Reject, pass_over, rejecting
from textclf.corpus.relabelling import Relabelling
from textclf.corpus.revisions import Revisions
from textclf.corpus.source import UNLABELLED
from textclf.errors import DataError
from textclf.shards.chunks import StoredChunk, store_chunks
from textclf.shards.folder import NOT_TEST, TOKENIZER, VECTORS, Shards
from textclf.shards.publishing import publish, staging
from textclf.shards.settings import PATH_KEYS, ShardSettings
from textclf.shards.spool import Spool
from textclf.shards.writer import write_shards
from textclf.system import console, ray
from textclf.system.pool import Pool
from textclf.system.stopwatch import Stopwatch
from textclf.system.storage import is_remote
from textclf.text.pretrained import Pretrained, find_pretrained
from textclf.text.tokenizer import Tokenizer


def shard_files(
    settings: ShardSettings, fingerprint: str, folder: Path, threads: int | None
) -> Shards:
    """Read the files that the settings name, and write their shards into `folder`."""
    stopwatch = Stopwatch()
    tokenizer, pretrained = _tokenizer(settings)
    relabelling = Relabelling.of(settings.labels)
    readers = _open_readers(settings)
    cluster = ray.current()
    pool = Pool.on(cluster, cluster.share()) if cluster else Pool(threads)
    with staging(folder, shared=bool(cluster)) as scratch, pool:
        if cluster:  # A folder in a bucket exists only by what is in it, such as its lock.
            firsts = [paths[0] for paths in settings.sources().values()]
            cluster.check_shared(folder if is_remote(folder) else scratch, *firsts)
        spool, given = Spool(scratch, tokenizer, pool), set[str]()
        with _unchanged(settings, fingerprint), rejecting(settings.data.rejects) as reject:
            if settings.labels.min_count > 1:
                relabelling = relabelling.without_rare(
                    _read_ahead(settings, NOT_TEST), settings.labels.min_count
                )
            rows = {
                part: spool.add_chunks(chunks)
                for part, chunks in _chunks(readers, settings, spool, relabelling, reject, given)
            }
        for part, span in rows.items():
            if span.start == span.stop:
                key, kind = PATH_KEYS[part], "labelled " if readers[part].counts[UNLABELLED] else ""
                raise DataError(f"{settings.flat()[key]} holds no {kind}documents. Check {key}.")
        console.say(f"Splitting {len(spool):,} documents and writing shards.")
        manifest = write_shards(spool, rows, pretrained, settings, fingerprint)
        notes = [note for reader in readers.values() for note in reader.notes]
        reading = {
            "notes": [*dict.fromkeys(notes), *relabelling.notes(given), *manifest.notes],
            "rows": {part: dict(reader.counts) for part, reader in readers.items()},
            "layout": readers["train"].layout,
            "relabelling": relabelling,
        }
        shards = publish(scratch, folder, manifest.model_copy(update=reading))
    console.say(f"Wrote {folder} in {stopwatch.seconds:.1f} s.")
    return shards


def shard_documents(documents: Iterable[Document], config: Config) -> Shards:
    """Shard documents that come from no file into `shard.dir`."""
    settings = ShardSettings.of(config)
    tokenizer, pretrained = _tokenizer(settings)
    documents = list(documents)
    relabelling = Relabelling.of(settings.labels).without_rare(documents, settings.labels.min_count)
    folder = Path(config.shard.dir or "")
    with staging(folder) as scratch, Pool(config.threads) as pool:
        spool = Spool(scratch, tokenizer, pool)
        rows = {"train": spool.add(relabelling.applied(documents))}
        if not len(spool) or not spool.labels()[0]:
            raise DataError("There is nothing to learn from. Pass texts, some of them with labels.")
        manifest = write_shards(spool, rows, pretrained, settings, fingerprint="")
        fileless = manifest.settings.updated({"data.path": "texts"})
        update = {"settings": fileless, "relabelling": relabelling}
        shards = publish(scratch, folder, manifest.model_copy(update=update))
    for note in shards.manifest.notes:
        console.warn(note)
    return shards


def shard_parts(
    parts: Mapping[str, Iterable[Document]],
    settings: ShardSettings,
    folder: Path,
    threads: int | None,
    facts: Mapping[str, Any],
) -> Shards:
    """Write documents that are divided already. `facts` fill fields of the manifest."""
    tokenizer, pretrained = _tokenizer(settings)
    with staging(folder) as scratch, Pool(threads) as pool:
        spool = Spool(scratch, tokenizer, pool)
        spans = {name: spool.add(documents) for name, documents in parts.items()}
        rows = {name: span for name, span in spans.items() if span.start < span.stop}
        undivided = settings.updated({"split.test": 0.0})
        manifest = write_shards(spool, rows, pretrained, undivided, fingerprint="")
        return publish(scratch, folder, manifest.model_copy(update={"settings": settings, **facts}))


def shard_again(
    shards: Shards, parts: Mapping[str, Iterable[Document]], folder: Path, threads: int | None
) -> Shards:
    """Write some shards' documents into `folder`, divided anew into "train" and "valid"."""
    settings = shards.manifest.settings.updated({"split.test": 0.0})
    tokenizer = replace(shards.tokenizer(), vocabulary=())
    own_vectors = Pretrained([shards.folder / TOKENIZER, shards.folder / VECTORS], is_scaled=True)
    pretrained = own_vectors if settings.tokenizer.pretrained else None
    with staging(folder) as scratch, Pool(threads) as pool:
        spool = Spool(scratch, tokenizer, pool)
        rows = {name: spool.add(documents) for name, documents in parts.items()}
        return publish(
            scratch, folder, write_shards(spool, rows, pretrained, settings, fingerprint="")
        )


def _tokenizer(settings: ShardSettings) -> tuple[Tokenizer, Pretrained | None]:
    keys = settings.tokenizer
    pretrained = find_pretrained(keys.pretrained) if keys.pretrained else None
    subwords = pretrained.subwords if pretrained else None
    return Tokenizer(keys.max_tokens, keys.keep, subwords=subwords), pretrained


def _open_readers(settings: ShardSettings) -> dict[str, Reader | Revisions]:
    """Detect each source's layout. Ready-made parts follow that of the training files."""
    sources, config = settings.sources(), settings.data
    names = display_names([path for paths in sources.values() for path in paths])
    groups = [find_files(pattern) for pattern in listed(config.path)]
    first: Reader | Revisions
    if len(groups) > 1:
        first = Revisions(groups, config, None, settings.split.column, names)
    else:
        first = Reader(sources["train"], config, True, None, settings.split.column, names)
    ready_made = {part: paths for part, paths in sources.items() if part != "train"}
    return {"train": first} | {
        part: Reader(paths, config, True, first.layout, None, names)
        for part, paths in ready_made.items()
    }


def _chunks(
    readers: Mapping[str, Reader | Revisions],
    settings: ShardSettings,
    spool: Spool,
    relabelling: Relabelling,
    reject: Reject,
    given: set[str],
) -> Iterator[tuple[str, Iterator[StoredChunk]]]:
    """Yield each source's chunks, to be read in order, and add the labels met to `given`.

    Workers read several files side by side, unless later files correct earlier ones.
    """

    def read_by_workers(reader: Reader, groups: list[FileGroup]) -> Iterator[StoredChunk]:
        stem = spool.new_stem()
        stems = (stem.with_name(f"{stem.name}-{number}") for number in itertools.count())
        calls = zip(groups, itertools.repeat(relabelling), stems)
        for chunks, findings in spool.pool.map(_store_group, calls, ahead=1):
            reader.take(findings, reject)
            given.update(findings.labels)
            yield from chunks
        reader.finish()

    are_independent = not isinstance(readers["train"], Revisions)
    for part, documents in _parts(readers, settings, reject).items():
        reader = readers[part]
        groups = reader.groups() if isinstance(reader, Reader) and are_independent else []
        if isinstance(reader, Reader) and len(groups) > 1 and spool.pool.is_cluster:
            yield part, read_by_workers(reader, groups)
        else:
            relabelled = relabelling.applied(_noting_labels(documents, given))
            yield part, store_chunks(relabelled, spool.new_stem())


def _store_group(
    group: FileGroup, relabelling: Relabelling, stem: Path
) -> tuple[list[StoredChunk], Findings]:
    findings = Findings()
    documents = relabelling.applied(group.rows_on_worker(findings))
    return list(store_chunks(documents, stem)), findings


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
    with console.quiet():
        for part, reader in _open_readers(settings).items():
            if part in parts:
                yield from reader.rows(pass_over)


def _noting_labels(documents: Iterable[Document], labels: set[str]) -> Iterator[Document]:
    for document in documents:
        labels.update(document.labels)
        yield document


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
