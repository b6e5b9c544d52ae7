"""The files that a run reads beside its corpus."""

from pathlib import Path

from textclf.config import Keys
from textclf.corpus.relabelling import HIERARCHY_KEY, MAP_KEY, hierarchy_file
from textclf.runs.run import Run
from textclf.system.folders import files_in
from textclf.system.storage import sha256, user_path

# Those that shape what is learnt. The rules only shape the thresholds, which are tuned last.
LEARNT_KEYS = ("labels.descriptions", MAP_KEY, HIERARCHY_KEY)


def side_files(keys: Keys) -> list[Path]:
    """Return all of them. Nothing made from them may be more readable than they are."""
    named = [*LEARNT_KEYS, "threshold.rules", "tokenizer.pretrained", "encoder.name"]
    paths = [path for key in named if (path := _path(key, keys))]
    if earlier := keys["train.start_from"]:
        paths.append(Run(user_path(earlier)).model_folders.model)
    return [file for path in paths for file in (files_in(path) if path.is_dir() else [path])]


def hash_side_files(keys: Keys) -> dict[str, str]:
    """Return the hash of the file that each of `LEARNT_KEYS` names, if it names any."""
    paths = {key: _path(key, keys) for key in LEARNT_KEYS}
    return {key: sha256(path) for key, path in paths.items() if path and path.is_file()}


def _path(key: str, keys: Keys) -> Path | None:
    if not keys[key]:
        return None
    return hierarchy_file(keys[key]) if key == HIERARCHY_KEY else user_path(keys[key])
