"""A command's `key=value` words. Paths and names are taken as typed, and the rest is Hydra's."""

import os
import re
import shlex
from pathlib import Path
from types import UnionType
from typing import Any, get_args

from textclf.config import KEYS, check_key, check_no_secret
from textclf.errors import ConfigError

_LONGEST_PATH = 200
_LIST_ITEM = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|([^,]*))\s*,""")


def is_hydras(word: str) -> bool:
    """Tell a word such as hydra/launcher=joblib or hydra.sweep.dir=out from one of textclf's."""
    return word.lstrip("+~").startswith(("hydra.", "hydra/"))


def parse(word: str) -> tuple[str, str]:
    """Split one word into a known key and its value as typed."""
    key, equals, value = word.partition("=")
    if not equals or "://" in key:
        check_no_secret(word, "A word of the command")
        is_text = " " in word and not Path(word[:_LONGEST_PATH]).exists()
        advice = "For a text, type text" if is_text else "For a corpus, type data.path"
        raise ConfigError(f"{word!r} is not key=value. {advice}={shlex.quote(word)}")
    key = key.lstrip("+")
    if key != "model":
        check_key(key)
    return key, value


def is_free_text(key: str) -> bool:
    """Tell a path or a name, which Hydra's grammar would often refuse or retype."""
    return key != "model" and str in _types(key)


def _types(key: str) -> tuple[Any, ...]:
    annotation = KEYS[key].annotation
    return get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)


def free_text(key: str, value: str) -> str | list[str] | None:
    """Read the value of a key that `is_free_text`."""
    if key == "text":
        return value
    if (bare := unquote(value)) != value:
        return bare
    is_bracketed = value.startswith("[") and value.endswith("]") and not os.path.lexists(value)
    if list[str] in _types(key) and is_bracketed:
        return [(a or b or bare).strip() for a, b, bare in _LIST_ITEM.findall(f"{value[1:-1]},")]
    if "${now:" in value:
        return _with_time(value)
    return None if value in ("", "null") else value


def _with_time(path: str) -> str:
    """Replace each ${now:FORMAT} in a path."""
    from hydra.core.utils import setup_globals  # slow to import
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    setup_globals()
    try:
        return str(OmegaConf.create({"path": path}).path)
    except OmegaConfBaseException as error:
        raise ConfigError(f"Cannot read {path}. Write the time as ${{now:%Y-%m-%d}}.") from error


def unquote(value: str) -> str:
    """Remove quotes that were typed for Hydra out of habit."""
    return value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"" else value
