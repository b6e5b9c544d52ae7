"""From `key=value` words, in Hydra's grammar, to a checked Config."""

import os
import re
import shlex
from pathlib import Path
from types import UnionType
from typing import Any, get_args

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from textclf.cli.config_file import ConfigFile, interpolated, read_config_file
from textclf.config import KEYS, Config, Keys, Layers, check_key, check_no_secret, nest
from textclf.errors import ConfigError
from textclf.training.recipes import recipe_keys

_LONGEST_PATH = 200
_LIST_ITEM = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|([^,]*))\s*,""")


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


def compose(words: list[str], file: ConfigFile | str | None = None) -> Config:
    """Lay the recipe, then the user's file, then the command line over the defaults."""
    typed = dict(map(parse, words))
    file = file if isinstance(file, ConfigFile) else read_config_file(file)
    from_file = dict(file.keys)
    recipe = recipe_keys(typed.pop("model", from_file.pop("model", None)))
    texts = {key: _text(key, value) for key, value in typed.items() if is_free_text(key)}
    others = {key: value for key, value in typed.items() if key not in texts}
    parsed = {key: _hydra_value(key, value) for key, value in others.items()}
    in_force = recipe | parsed
    recipe = _resolved({key: value for key, value in recipe.items() if key not in parsed}, in_force)
    command_line = texts | _resolved(parsed, in_force)
    return Layers(recipe, file=from_file, command_line=command_line, file_name=file.name).compose()


def _types(key: str) -> tuple[Any, ...]:
    annotation = KEYS[key].annotation
    return get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)


def _hydra_value(key: str, text: str) -> Any:
    try:
        override = OverridesParser.create().parse_override(f"{key}={text}")
    except HydraException as error:
        raise ConfigError(f"Cannot read {key}={text}. Check the value.") from error
    if override.is_sweep_override():
        raise ConfigError(f"Cannot read {key}={text}. Add -m to sweep over several values.")
    return override.value()


def _resolved(keys: Keys, in_force: Keys) -> dict[str, Any]:
    """Replace each value that refers to others with ${…} by what it stands for."""
    values = dict(keys)
    for key, value in keys.items():
        if isinstance(value, str) and "${" in value:
            try:
                values[key] = OmegaConf.select(OmegaConf.create(nest(in_force)), key)
            except OmegaConfBaseException as error:
                raise ConfigError(f"Cannot read {key}={value}. Check the value.") from error
    return values


def _text(key: str, value: str) -> str | list[str] | None:
    if key == "text":
        return value
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        return value[1:-1]  # quoted for Hydra out of habit
    is_bracketed = value.startswith("[") and value.endswith("]") and not os.path.lexists(value)
    if list[str] in _types(key) and is_bracketed:
        return [(a or b or bare).strip() for a, b, bare in _LIST_ITEM.findall(f"{value[1:-1]},")]
    if "${now:" in value:
        return interpolated(value, {})
    return None if value in ("", "null") else value
