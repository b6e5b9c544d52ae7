"""Make shards from a corpus's files, or from documents in memory."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from textclf.config import Config
from textclf.corpus.document import Document
from textclf.corpus.rejects import rejecting
from textclf.corpus.relabelling import Relabelling
from textclf.corpus.source import UNLABELLED
from textclf.errors import DataError
from textclf.shards.folder import NOT_TEST, TOKENIZER, VECTORS, Shards
from textclf.shards.publishing import publish, staging
from textclf.shards.settings import PATH_KEYS, ShardSettings
from textclf.shards.sources import open_readers, read_ahead, source_chunks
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
    readers = open_readers(settings)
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
                    read_ahead(settings, NOT_TEST), settings.labels.min_count
                )
            rows = {
                part: spool.add_chunks(chunks)
                for part, chunks in source_chunks(
                    readers, settings, spool, relabelling, reject, given
                )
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
