"""Find the shards that a command should use, and make them if they are missing or stale."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

import orjson

from textclf import migrations
from textclf.config import Config, DemoConfig
from textclf.corpus.demo import tickets
from textclf.corpus.documents import Document
from textclf.datasets.settings import Rules, ShardSettings
from textclf.datasets.shards import MANIFEST, Shards
from textclf.errors import ConfigError, DataError, StorageError, Unreachable
from textclf.system import log
from textclf.system.permissions import narrow, no_more_readable_than
from textclf.system.records import StoredRecord
from textclf.system.storage import replacing, user_path

_HOME = Path("data/shards")
_LATEST = _HOME / "latest.json"
_FINGERPRINT_DIGITS = 12  # in a folder's name
_DEMO_HOME = Path("data/demo")


class _Latest(StoredRecord):
    """The shards last prepared in the working folder."""

    upgrade = staticmethod(migrations.latest_shards)

    format_version: int = 4
    folder: str
    settings: ShardSettings


def prepare(config: Config, repair: bool = False, earlier: ShardSettings | None = None) -> Shards:
    """Return whole, current shards. Damaged ones are an error, or with `repair` written again.

    They come from data.path, or else from shard.dir, the shards last prepared, or the demo corpus.
    earlier: the settings of a stopped run's shards, whose rules hold for these too
    """
    settings = _inherit_rules(earlier, ShardSettings.of(config))
    if not config.data.path:
        if not asks_for_demo(config) and (shards := _find_earlier(config, repair, earlier)):
            return shards
        log.info("No data.path: taking the built-in demo corpus of synthetic support tickets.")
        settings = settings.updated({"data.path": str(write_demo(config.demo, settings.seed))})
    shards = current_shards(settings, config.shard.dir, config.threads, repair)
    # One recipe's vectors must not carry over into the next recipe.
    _remember(shards, settings if repair else settings.without_vectors())
    return shards


def default_folder(settings: ShardSettings, fingerprint: str) -> Path:
    """Return where shards go without shard.dir."""
    return _HOME / f"{settings.corpus_name}-{fingerprint[:_FINGERPRINT_DIGITS]}"


def current_shards(
    settings: ShardSettings, folder: str | Path | None, threads: int | None, repair: bool = False
) -> Shards:
    """Return the shards of the files that `settings` name, and write them unless they exist."""
    files = [path for paths in settings.sources().values() for path in paths]
    if pipes := [path for path in files if not path.is_file()]:
        raise DataError(f"{pipes[0]} is a pipe or device. Save it to a file, and name that.")
    fingerprint = settings.fingerprint()
    folder = user_path(folder or default_folder(settings, fingerprint))
    with no_more_readable_than([*files, *settings.side_files()], folder):
        if shards := _open_if_current(folder, fingerprint, repair):
            # The source may be more private now.
            narrow(folder / stored.file for stored in shards.manifest.all_files)
        else:
            from textclf.datasets.building import shard_files  # slow to import, and seldom needed

            shards = shard_files(settings, fingerprint, folder, threads)
    for note in shards.manifest.notes:
        log.warn(note)
    return shards


def check_existing(shards: Shards, config: Config) -> Shards:
    """Check shards that will not be written again against their hashes and the given keys."""
    settings = shards.manifest.settings
    stored = settings.flat() | {"split.seed": settings.seed}
    given = config.given()
    for key, value in ShardSettings.of(config).absolute().flat().items():
        if key in given and key != "seed" and value != stored[key]:
            raise ConfigError(
                f"{shards.folder} was made with {key}={stored[key]}, not {value}. "
                "Leave the key out, or add data.path=FILE to shard again."
            )
    shards.verify()
    with suppress(DataError, OSError, Unreachable):  # The source is gone, and is not needed.
        if settings.fingerprint() != (
            shards.manifest.own_fingerprint or shards.manifest.fingerprint
        ):
            log.warn(
                f"{settings.data.path} has changed since {shards.folder} was made. "
                "Add it as data.path to shard it again."
            )
    return shards


def _find_earlier(config: Config, repair: bool, earlier: ShardSettings | None) -> Shards | None:
    if config.shard.dir:
        shards = Shards.open(user_path(config.shard.dir))
        if repair:
            return _refresh(shards, shards.manifest.settings, config, repair)
        return check_existing(shards, config)
    if not _LATEST.exists():
        return None
    latest = _Latest.read(_LATEST)
    if not user_path(latest.folder).exists():
        log.warn(f"The shards last prepared here, {latest.folder}, are gone.")
        return None
    log.info(f"No data.path: taking the shards last prepared here, {latest.folder}.")
    shards = Shards.open(user_path(latest.folder))
    return _refresh(shards, _inherit_rules(earlier, latest.settings), config, repair)


def _inherit_rules(earlier: ShardSettings | None, settings: ShardSettings) -> ShardSettings:
    return earlier.updated(settings.flat()) if earlier else settings.with_rules(Rules())


def _refresh(shards: Shards, before: ShardSettings, config: Config, repair: bool) -> Shards:
    """Follow changes to the shards' source files, and to keys that were given now."""
    settings = before.updated(config.given())
    try:
        is_current = settings.fingerprint() == shards.manifest.fingerprint
    except DataError:  # The source is gone, and shards do not need it.
        return check_existing(shards, config)
    if not is_current:
        log.info(f"They do not match {settings.data.path} and these settings.")
    folder = shards.folder if is_current else config.shard.dir
    shards = current_shards(settings, folder, config.threads, repair)
    # The keys of one training run must not carry over into the next.
    if repair or settings.absolute().flat() == before.flat():
        _remember(shards, settings)
    return shards


def _open_if_current(folder: Path, fingerprint: str, repair: bool) -> Shards | None:
    if not (folder / MANIFEST).exists():
        return None
    shards = Shards.open(folder)
    if shards.manifest.fingerprint != fingerprint:
        log.info(f"{folder} was made from other data or settings, and will be replaced.")
        return None
    try:
        shards.verify()
    except StorageError:
        if not repair:
            raise
        log.warn(f"{folder} is damaged, and will be written again.")
        return None
    log.info(f"The shards in {folder} are up to date.")
    return shards


def _remember(shards: Shards, settings: ShardSettings) -> None:
    with suppress(OSError):  # A read-only working folder only loses the shortcut.
        _Latest(folder=str(shards.folder), settings=settings.absolute()).write(_LATEST)


def asks_for_demo(config: Config) -> bool:
    """Tell whether any key under `demo` was given."""
    return bool(config.demo.model_fields_set)


def is_default_demo(shards: Shards) -> bool:
    """Tell the shards of the corpus that a command takes when it is given no keys at all."""
    settings = shards.manifest.settings
    return settings.file_name == _demo_path(DemoConfig(), settings.seed).name


def _demo_path(size: DemoConfig, seed: int) -> Path:
    return _DEMO_HOME / f"demo-{size.documents}x{size.words}-{seed}.jsonl"


def write_demo(size: DemoConfig, seed: int) -> Path:
    """Write the corpus unless it is there, under a name that says which it is."""
    path = _demo_path(size, seed)
    if not path.exists():
        with replacing(path) as partial, partial.open("wb") as file:
            write_lines(file, tickets(size.documents, size.words, seed))
    return path


def write_lines(file: IO[bytes], documents: Iterable[Document]) -> None:
    """Write documents as JSON Lines."""
    for document in documents:
        row = {"id": document.id, "text": document.text, "labels": document.labels}
        file.write(orjson.dumps(row) + b"\n")
