"""Make shards from a corpus's files, or from documents in memory."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from textclf.config import Config
from textclf.corpus.document import Document
from textclf.corpus.files import display_names
from textclf.corpus.reader import Reader
from textclf.corpus.rejects import rejecting
from textclf.errors import DataError
from textclf.shards.folder import TOKENIZER, VECTORS, Shards
from textclf.shards.publishing import publish, staging
from textclf.shards.settings import PATH_KEYS, ShardSettings
from textclf.shards.spool import Spool
from textclf.shards.writer import write_shards
from textclf.system import console
from textclf.system.pool import Pool
from textclf.system.stopwatch import Stopwatch
from textclf.text.pretrained import Pretrained, find_pretrained
from textclf.text.tokenizer import Tokenizer


def shard_files(
    settings: ShardSettings, fingerprint: str, folder: Path, threads: int | None
) -> Shards:
    """Read the files that the settings name, and write their shards into `folder`."""
    stopwatch = Stopwatch()
    tokenizer, pretrained = _tokenizer(settings)
    readers = _open_readers(settings)
    with staging(folder) as scratch, Pool(threads) as pool:
        spool = Spool(scratch, tokenizer, pool)
        with _unchanged(settings, fingerprint), rejecting(settings.data.rejects) as reject:
            rows = {part: spool.add(reader.documents(reject)) for part, reader in readers.items()}
        for part, span in rows.items():
            if span.start == span.stop:
                key = PATH_KEYS[part]
                raise DataError(f"{settings.flat()[key]} holds no documents. Check {key}.")
        console.say(f"Splitting {len(spool):,} documents and writing shards.")
        manifest = write_shards(spool, rows, pretrained, settings, fingerprint)
        reading = {
            "notes": [note for r in readers.values() for note in r.notes] + manifest.notes,
            "rows": {part: dict(reader.counts) for part, reader in readers.items()},
            "layout": readers["train"].layout,
        }
        shards = publish(scratch, manifest.model_copy(update=reading))
    console.say(f"Wrote {folder} in {stopwatch.seconds:.1f} s.")
    return shards


def shard_documents(documents: Iterable[Document], config: Config) -> Shards:
    """Shard documents that come from no file into `shard.dir`."""
    settings = ShardSettings.of(config)
    tokenizer, pretrained = _tokenizer(settings)
    with staging(Path(config.shard.dir or "")) as scratch, Pool(config.threads) as pool:
        spool = Spool(scratch, tokenizer, pool)
        rows = {"train": spool.add(documents)}
        if not len(spool) or not spool.labels()[0]:
            raise DataError("There is nothing to learn from. Pass texts, some of them with labels.")
        manifest = write_shards(spool, rows, pretrained, settings, fingerprint="")
        fileless = {"settings": manifest.settings.updated({"data.path": "texts"})}
        shards = publish(scratch, manifest.model_copy(update=fileless))
    for note in shards.manifest.notes:
        console.warn(note)
    return shards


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
        return publish(scratch, write_shards(spool, rows, pretrained, settings, fingerprint=""))


def _tokenizer(settings: ShardSettings) -> tuple[Tokenizer, Pretrained | None]:
    keys = settings.tokenizer
    pretrained = find_pretrained(keys.pretrained) if keys.pretrained else None
    subwords = pretrained.subwords if pretrained else None
    return Tokenizer(keys.max_tokens, keys.keep, subwords=subwords), pretrained


def _open_readers(settings: ShardSettings) -> dict[str, Reader]:
    """Detect each source's layout. Ready-made parts follow that of the training files."""
    sources = settings.sources()
    names = display_names([path for paths in sources.values() for path in paths])
    readers: dict[str, Reader] = {}
    for part, paths in sources.items():
        like = readers["train"].layout if readers else None
        key_column = None if like else settings.split.column
        readers[part] = Reader(paths, settings.data, True, like, key_column, names)
    return readers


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
