"""The settings that shape shards, and the fingerprint that tells whether shards are current."""

import hashlib
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import ConfigDict, model_serializer, model_validator

from textclf.config import (
    Config,
    DataConfig,
    Keys,
    LabelsConfig,
    SplitConfig,
    TokenizerConfig,
    as_list,
    flatten,
    make_config,
    nest,
)
from textclf.corpus.files import find_files
from textclf.corpus.layout import UNLABELLED
from textclf.corpus.relabelling import HIERARCHY_KEY, MAP_KEY, hierarchy_file
from textclf.errors import DataError
from textclf.system.folders import files_in
from textclf.system.records import Record
from textclf.system.storage import sha256, user_path
from textclf.text.folding import RULES
from textclf.text.identity import document_keys, hash_keys, text_keys
from textclf.text.pretrained import VECTORS_KEY, find_pretrained
from textclf.text.texts import Texts

PATH_KEYS = {
    "train": "data.path",
    "valid": "data.valid_path",
    "test": "data.test_path",
    UNLABELLED: "data.unlabelled_path",
}
_NAME_CHARACTERS = 40


class Rules(Record):
    """How a corpus became shards. A stopped run whose shards are gone needs them again alike."""

    words: int = RULES  # by which texts are cut
    # False takes labels, parts and respelt copies as the files have them.
    cleans: bool = True
    # False splits by the text alone, takes every blank as negative, counts a token's occurrences
    # and not its documents, and adds the parents to a document's labels.
    guards: bool = True
    salt: tuple[int, ...] = (3,)  # of the fingerprint
    hashed_keys: tuple[str, ...] | None = None  # in the fingerprint; by default all

    def keys_of(self, texts: Texts) -> np.ndarray:
        """Return uint64[texts], equal for the documents that are the same."""
        if self.guards:
            return document_keys(texts)
        return text_keys(texts) if self.cleans else hash_keys(texts.views())


class ShardSettings(Record):
    """Everything but the files' bytes that decides what shards hold. Stored as dotted keys."""

    model_config = ConfigDict(extra="forbid")

    data: DataConfig
    split: SplitConfig
    tokenizer: TokenizerConfig
    labels: LabelsConfig = LabelsConfig()
    count: int  # of training shards
    seed: int  # the one in force: split.seed, or else seed
    rules: Rules = Rules()

    @classmethod
    def of(cls, config: Config) -> Self:
        """Take the keys that shape shards out of a config."""
        return cls(
            data=config.data,
            split=config.split.model_copy(update={"folds": None}),
            tokenizer=config.tokenizer,
            labels=config.labels.model_copy(update={"descriptions": None}),
            count=config.shard.count,
            seed=config.split_seed,
        )

    @model_validator(mode="before")
    @classmethod
    def _from_keys(cls, stored: Any) -> Any:
        if not isinstance(stored, dict) or "shard.count" not in stored:
            return stored
        nested = nest(stored)
        return {"count": nested.pop("shard")["count"], **nested}

    @model_serializer
    def _stored(self) -> dict[str, Any]:
        rules = self.rules.model_copy(update={"hashed_keys": self._hashed_keys})
        return self.flat() | {"rules": rules.model_dump()}

    def flat(self) -> dict[str, Any]:
        """Return the settings under their dotted keys."""
        sections = {"data": self.data, "split": self.split, "tokenizer": self.tokenizer}
        keys = flatten({name: section.model_dump() for name, section in sections.items()})
        keys |= flatten({"labels": self.labels.model_dump(exclude={"descriptions"})})
        del keys["split.folds"]  # Training makes the folds, from any shards.
        return keys | {"seed": self.seed, "shard.count": self.count}

    def updated(self, keys: Keys) -> Self:
        """Return the settings with other values for some keys."""
        before, settings = self.flat(), self.of(make_config(self.flat() | dict(keys)))
        changed = [key for key, value in settings.flat().items() if value != before[key]]
        hashed = tuple(sorted({*self._hashed_keys, *changed}))
        return settings.with_rules(self.rules.model_copy(update={"hashed_keys": hashed}))

    def with_rules(self, rules: Rules) -> Self:
        """Return the same keys under other rules."""
        return self.model_copy(update={"rules": rules})

    @property
    def _hashed_keys(self) -> tuple[str, ...]:
        return self.rules.hashed_keys or tuple(sorted(self.flat()))

    def without_vectors(self) -> Self:
        """Return the settings with no pretrained vectors."""
        return self.updated({VECTORS_KEY: None})

    def absolute(self) -> Self:
        """Return the settings with paths that hold from any folder."""
        keys = self.flat()
        paths = [key for key in PATH_KEYS.values() if keys[key]] + list(self._label_files())
        if keys[VECTORS_KEY] and user_path(keys[VECTORS_KEY]).exists():  # else a name on the Hub
            paths.append(VECTORS_KEY)
        return self.updated({key: _absolute(keys[key]) for key in paths})

    def side_files(self) -> list[Path]:
        """Return the user's files, beside the corpus, of which shards hold something."""
        vectors = [user_path(name) for name in as_list(self.tokenizer.pretrained)]
        inside = [file for path in vectors if path.is_dir() for file in files_in(path)]
        return [*self._label_files().values(), *vectors, *inside]

    def _label_files(self) -> dict[str, Path]:
        """Return the files that say what becomes of the labels, by key."""
        files = {
            MAP_KEY: user_path(self.labels.map) if self.labels.map else None,
            HIERARCHY_KEY: hierarchy_file(self.labels.hierarchy),
        }
        return {key: path for key, path in files.items() if path}

    @property
    def file_name(self) -> str:
        """The last part of data.path, or of the first of several."""
        return Path(next(iter(as_list(self.data.path or self.data.unlabelled_path)), "")).name

    @property
    def corpus_name(self) -> str:
        """A short name for folders."""
        stem = self.file_name.split(".")[0]
        return re.sub(r"[^\w-]+", "_", stem)[:_NAME_CHARACTERS].strip("_-") or "corpus"

    def sources(self) -> dict[str, list[Path]]:
        """Return the files of the corpus, under "train", and those of each other source."""
        keys = self.flat()
        return {part: find_files(keys[key], key) for part, key in PATH_KEYS.items() if keys[key]}

    def fingerprint(self) -> str:
        """Hash the files' names and bytes and the settings, but not where the files lie."""
        files = self.sources()
        keys = self.absolute().flat()
        if (vectors := keys[VECTORS_KEY]) and user_path(vectors).is_absolute():
            if not user_path(vectors).exists():
                raise DataError(f"{VECTORS_KEY}={vectors} does not exist. Check the path.")
            files["pretrained"] = find_pretrained(vectors).files
        for key, path in self._label_files().items():
            if not path.is_file():
                raise DataError(f"{key}={path} is not a file. Check the path.")
            files[key] = [path]
            del keys[key]
        hashes = {part: self._hashes(paths) for part, paths in files.items()}
        for key in (*PATH_KEYS.values(), "split.seed"):  # covered by `hashes` and by "seed"
            del keys[key]
        hashed = {key: keys[key] for key in self._hashed_keys if key in keys}
        text = json.dumps([*self.rules.salt, hashes, hashed], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    def _hashes(self, files: list[Path]) -> list[tuple[str, str]]:
        """Return each file's name and hash. Where folders are labels, its folder counts too."""
        names = [path.name for path in files]
        if len({path.parent for path in files}) > 1:
            from textclf.corpus import reader, whole_files  # slow to import, and seldom needed

            if reader.are_documents(files, self.data):
                root = whole_files.root_of([path.absolute() for path in files])
                names = [str(path.absolute().relative_to(root)) for path in files]
        with ThreadPoolExecutor() as threads:
            return list(zip(names, threads.map(sha256, files), strict=True))


def _absolute(paths: str | list[str]) -> str | list[str]:
    absolute = [str(user_path(path).absolute()) for path in as_list(paths)]
    return absolute[0] if isinstance(paths, str) else absolute
