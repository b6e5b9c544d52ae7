"""Find the shards that a command should use, and make them if they are missing or stale."""

import hashlib
import json
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from textclf.commands.demo import write_demo
from textclf.config import Config, flatten, given, make_config
from textclf.corpus.document import Document
from textclf.corpus.files import find_files
from textclf.corpus.reader import Reader
from textclf.corpus.rejects import rejecting
from textclf.errors import ConfigError, DataError, StorageError
from textclf.runs.run import read_settings
from textclf.shards.folder import FORMAT_VERSION, MANIFEST, Shards, publish, staging
from textclf.shards.spool import Spool
from textclf.shards.summary import summary_rows
from textclf.shards.writer import write_shards
from textclf.system import console
from textclf.system.pool import Pool
from textclf.system.storage import read_json, sha256, user_path, write_json
from textclf.text.pretrained import Pretrained, find_pretrained
from textclf.text.tokenizer import Tokenizer

_HOME = Path("data/shards")
_LATEST = _HOME / "latest.json"
_PATH_KEYS = {"train": "data.path", "valid": "data.valid_path", "test": "data.test_path"}
_KEPT_BY_RUNS = ("fingerprint", "settings", "layout", "summary", "notes")
_NO_VECTORS = {"tokenizer.pretrained": None}
_REVISION = 3  # Raise this when the same files and settings would give other shards.


def run(config: Config) -> None:
    shards = prepare(config, repair=True)
    splits = shards.manifest["splits"]
    console.table(["the data", ""], summary_rows(shards.manifest["summary"]))
    console.result("")
    console.table(
        ["part", "documents", "tokens", "shards"],
        [[name, s["documents"], s["tokens"], len(s["shards"])] for name, s in splits.items()],
    )
    console.result(
        f"{len(shards.labels):,} labels and {shards.manifest['vocabulary_size']:,} known tokens. "
        f"{shards.manifest['truncated']:,} documents were cut at "
        f"{shards.manifest['settings']['tokenizer.max_tokens']:,} tokens."
    )
    console.result(f"Shards: {shards.folder}\nTrain on them with: python -m textclf.train")


def prepare(config: Config, repair: bool = False) -> Shards:
    """Return whole, current shards. Damaged ones are an error, or with `repair` written again."""
    wants_demo = any(key.startswith("demo.") for key in given(config))
    if not config.data.path and not wants_demo:
        if config.shard.dir:
            shards = Shards.open(user_path(config.shard.dir))
            if repair:
                return _refreshed(shards, shards.manifest["settings"], config, repair)
            return _as_they_are(shards, config)
        if _LATEST.exists():
            latest = read_json(_LATEST, FORMAT_VERSION)
            folder = Path(latest["folder"])
            if folder.exists():
                console.say(f"No data.path: taking the shards last prepared here, {folder}.")
                return _refreshed(Shards.open(folder), latest["settings"], config, repair)
            console.warn(f"The shards last prepared here, {folder}, are gone.")
    if not config.data.path:
        console.say("No data.path: taking the built-in demo corpus of synthetic support tickets.")
        config = make_config(given(config) | {"data.path": str(write_demo(config))})
    shards = _from_files(config, repair)
    if not repair:  # One recipe's vectors must not carry over into the next recipe.
        config = make_config(given(config) | _NO_VECTORS)
    return _remembered(shards, config)


def shards_of(run: Path) -> Shards | None:
    """Return the shards that a run was trained on, if they are still there."""
    stored = read_settings(run)
    if not stored:
        return None
    made = stored["shards"]
    default = _default_folder(made["settings"], made["fingerprint"])
    for folder in (made.get("folder"), stored["config"]["shard"]["dir"], default):
        with suppress(StorageError):
            shards = Shards.open(user_path(folder or default))
            if shards.manifest["fingerprint"] == made["fingerprint"]:
                return shards
    return None


def describe(shards: Shards, config: Config) -> dict[str, Any]:
    """Return what a run keeps about its shards."""
    facts = {key: shards.manifest[key] for key in _KEPT_BY_RUNS}
    if config.train.start_from and facts["fingerprint"]:  # The parent may change or move later.
        with suppress(DataError):
            facts["corpus_fingerprint"] = _fingerprint(facts["settings"] | _NO_VECTORS)
    return facts | {"folder": str(shards.folder.absolute())}


def changes_since(made: dict[str, Any], config: Config) -> list[str]:
    """Name what would make the shards of `config` differ from those that `made` describes."""
    _sources(flatten(config.model_dump()))  # fails with the path as it was typed
    ignored = _NO_VECTORS if "corpus_fingerprint" in made else {}
    before, now = made["settings"] | ignored, _settings(config) | ignored
    if _fingerprint(now) == made.get("corpus_fingerprint", made["fingerprint"]):
        return []
    changes = [f"{k}={before.get(k)}, not {v}" for k, v in now.items() if before.get(k) != v]
    files = [f"{key}={now[key]}" for key in _PATH_KEYS.values() if now[key]]
    return changes or [f"other contents in {' or '.join(files)}"]


def shard_documents(documents: Iterable[Document], config: Config) -> Shards:
    """Shard documents that come from no file into `shard.dir`."""
    tokenizer, pretrained = _tokenizer(config)
    with staging(Path(config.shard.dir or "")) as scratch, Pool(config.threads) as pool:
        spool = Spool(scratch, tokenizer, pool)
        rows = {"train": spool.add(documents)}
        if not len(spool) or not spool.labels()[0]:
            raise DataError("There is nothing to learn from. Pass texts, some of them with labels.")
        contents = write_shards(spool, rows, pretrained, config)
        facts = {"fingerprint": "", "settings": _settings(config) | {"data.path": "texts"}}
        shards = publish(scratch, {**facts, "layout": None, **contents})
    for note in shards.manifest["notes"]:
        console.warn(note)
    return shards


def _default_folder(settings: dict[str, Any], fingerprint: str) -> Path:
    return _HOME / f"{corpus_name(settings)}-{fingerprint[:12]}"


def _remembered(shards: Shards, config: Config) -> Shards:
    with suppress(OSError):  # A read-only working folder only loses the shortcut.
        latest = {"folder": str(shards.folder), "settings": _settings(config)}
        write_json(_LATEST, FORMAT_VERSION, latest)
    return shards


def corpus_name(settings: dict[str, Any]) -> str:
    """Return a short name for folders."""
    stem = Path(settings["data.path"]).name.split(".")[0]
    return re.sub(r"[^\w-]+", "_", stem)[:40].strip("_-") or "corpus"


def _settings(config: Config) -> dict[str, Any]:
    """Return the keys that shape shards, with paths that hold from any folder."""
    settings = flatten(config.model_dump(include={"data", "split", "tokenizer", "seed"}))
    for key in _PATH_KEYS.values():
        settings[key] = settings[key] and str(user_path(settings[key]).absolute())
    if (name := settings["tokenizer.pretrained"]) and user_path(name).exists():
        settings["tokenizer.pretrained"] = str(user_path(name).absolute())
    return settings | {"shard.count": config.shard.count}


def _sources(settings: dict[str, Any]) -> dict[str, list[Path]]:
    return {part: find_files(settings[k], k) for part, k in _PATH_KEYS.items() if settings[k]}


def _fingerprint(settings: dict[str, Any]) -> str:
    """Hash the files' names and bytes and the settings, but not where the files lie."""
    files = {
        part: [(path.name, sha256(path)) for path in paths]
        for part, paths in _sources(settings).items()
    }
    if (name := settings["tokenizer.pretrained"]) and Path(name).is_absolute():
        if not Path(name).exists():
            raise DataError(f"tokenizer.pretrained={name} does not exist. Check the path.")
        files["pretrained"] = [(path.name, sha256(path)) for path in find_pretrained(name).files]
    rest = {key: value for key, value in settings.items() if key not in _PATH_KEYS.values()}
    text = json.dumps([FORMAT_VERSION, _REVISION, files, rest], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def _refreshed(shards: Shards, made: dict[str, Any], config: Config, repair: bool) -> Shards:
    """Follow changes to the shards' source files, and to keys that were given now."""
    wanted = make_config(made | given(config))
    try:
        fingerprint = _fingerprint(_settings(wanted))
    except DataError:  # The source is gone, and shards do not need it.
        return _as_they_are(shards, config)
    if fingerprint == shards.manifest["fingerprint"]:
        wanted = make_config(given(wanted) | {"shard.dir": str(shards.folder)})
    else:
        console.say(f"They do not match {wanted.data.path} and these settings.")
    shards = _from_files(wanted, repair)
    # The keys of one training run must not carry over into the next.
    return _remembered(shards, wanted) if repair or _settings(wanted) == made else shards


def _as_they_are(shards: Shards, config: Config) -> Shards:
    made = shards.manifest["settings"]
    for key, value in _settings(config).items():
        if key in given(config) and key != "seed" and value != made.get(key):
            raise ConfigError(
                f"{shards.folder} was made with {key}={made.get(key)}, not {value}. "
                "Leave the key out, or add data.path=FILE to shard again."
            )
    shards.verify()
    with suppress(DataError, OSError):
        if _fingerprint(made) != shards.manifest["fingerprint"]:
            console.warn(
                f"{made['data.path']} has changed since {shards.folder} was made. "
                "Add it as data.path to shard it again."
            )
    return shards


def _from_files(config: Config, repair: bool) -> Shards:
    sources = _sources(flatten(config.model_dump()))  # fails with the path as it was typed
    if pipes := [path for paths in sources.values() for path in paths if not path.is_file()]:
        raise DataError(f"{pipes[0]} is a pipe or device. Save it to a file, and name that.")
    settings = _settings(config)
    fingerprint = _fingerprint(settings)
    folder = user_path(config.shard.dir or _default_folder(settings, fingerprint))
    shards = _current(folder, fingerprint, repair) or _build(config, folder, fingerprint)
    for note in shards.manifest["notes"]:
        console.warn(note)
    return shards


def _current(folder: Path, fingerprint: str, repair: bool) -> Shards | None:
    if not (folder / MANIFEST).exists():
        return None
    shards = Shards.open(folder)
    if shards.manifest["fingerprint"] != fingerprint:
        console.say(f"{folder} was made from other data or settings, and will be replaced.")
        return None
    try:
        shards.verify()
    except StorageError:
        if not repair:
            raise
        console.warn(f"{folder} is damaged, and will be written again.")
        return None
    console.say(f"The shards in {folder} are up to date.")
    return shards


def _tokenizer(config: Config) -> tuple[Tokenizer, Pretrained | None]:
    settings = config.tokenizer
    pretrained = find_pretrained(settings.pretrained) if settings.pretrained else None
    subwords = pretrained.subwords if pretrained else None
    return Tokenizer(settings.max_tokens, settings.keep, subwords=subwords), pretrained


def _build(config: Config, folder: Path, fingerprint: str) -> Shards:
    start = time.monotonic()
    settings = _settings(config)
    tokenizer, pretrained = _tokenizer(config)
    readers: dict[str, Reader] = {}
    for part, paths in _sources(flatten(config.model_dump())).items():
        like = readers["train"].layout if readers else None
        readers[part] = Reader(
            paths, config.data, True, like, None if like else config.split.column
        )
    with staging(folder) as scratch, Pool(config.threads) as pool:
        spool = Spool(scratch, tokenizer, pool)
        with _unchanged(settings, fingerprint), rejecting(config.data.rejects) as reject:
            rows = {part: spool.add(reader.documents(reject)) for part, reader in readers.items()}
        for part, span in rows.items():
            if span.start == span.stop:
                key = _PATH_KEYS[part]
                raise DataError(f"{settings[key]} holds no documents. Check {key}.")
        console.say(f"Splitting {len(spool):,} documents and writing shards.")
        contents = write_shards(spool, rows, pretrained, config)
        contents["notes"][:0] = [note for reader in readers.values() for note in reader.notes]
        contents["rows"] = {part: dict(reader.counts) for part, reader in readers.items()}
        contents["layout"] = (layout := readers["train"].layout) and layout.stored()
        shards = publish(scratch, {"fingerprint": fingerprint, "settings": settings, **contents})
    console.say(f"Wrote {folder} in {time.monotonic() - start:.1f} s.")
    return shards


@contextmanager
def _unchanged(settings: dict[str, Any], fingerprint: str) -> Iterator[None]:
    """Check the files after reading. A change is also the true cause of a row that broke."""

    def check() -> None:
        if _fingerprint(settings) != fingerprint:
            raise DataError(
                f"{settings['data.path']} changed while it was read. "
                "Run the command again once nothing is writing to it."
            )

    try:
        yield
    except DataError:
        check()
        raise
    check()
