"""From `key=value` words to a checked Config, through Hydra."""

import shlex
from pathlib import Path
from typing import Any, cast, get_args

import hydra
import yaml
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from textclf.config import KEYS, Config, check_key, flatten, make_config
from textclf.errors import ConfigError
from textclf.training.recipes import CONF, check_recipe


def parse(word: str) -> tuple[str, str]:
    """Split one word into a known key and its value as typed."""
    key, equals, value = word.partition("=")
    if not equals:
        meant = (
            "text, type text"
            if " " in word and not Path(word[:200]).exists()
            else "corpus, type data.path"
        )
        raise ConfigError(f"{word!r} is not key=value. For a {meant}={shlex.quote(word)}")
    key = key.lstrip("+")
    if key != "model":
        check_key(key)
    return key, value


def is_free_text(key: str) -> bool:
    """Paths and names go round Hydra, whose grammar would refuse or retype many of them."""
    return key == "serve.host" or (key != "model" and str in get_args(KEYS[key].annotation))


def compose(words: list[str], file: str | None = None) -> Config:
    """Lay the recipe, then the user's file, then the command line over the defaults."""
    typed = dict(map(parse, words))
    from_file = _read(Path(file)) if file else {}
    recipe = typed.pop("model", from_file.pop("model", None))
    if recipe is not None:
        check_recipe(recipe)
    texts = {key: _text(key, value) for key, value in typed.items() if is_free_text(key)}
    overrides = [f"++{key}={value}" for key, value in typed.items() if key not in texts]
    try:
        with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
            composed = hydra.compose("config", [f"model={recipe}"] * bool(recipe) + overrides)
        values = flatten(cast(dict, OmegaConf.to_container(composed, resolve=True)))
    except (HydraException, OmegaConfBaseException) as error:
        word = getattr(error, "override", None) or " ".join(overrides)
        hint = "Add -m to sweep over several values." if "," in word else "Check the value."
        raise ConfigError(f"Cannot read {word.replace('++', '')}. {hint}") from error
    from_file = {key: value for key, value in from_file.items() if key not in typed}
    return make_config(values | from_file | texts)


def _text(key: str, value: str) -> str | list[str] | None:
    if key == "text":
        return value
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        return value[1:-1]  # quoted for Hydra out of habit
    if list[str] in get_args(KEYS[key].annotation) and value[:1] + value[-1:] == "[]":
        return [name.strip().strip("'\"") for name in value[1:-1].split(",")]
    return None if value in ("", "null") else value


def _read(path: Path) -> dict[str, Any]:
    try:
        content = OmegaConf.to_container(OmegaConf.load(path), resolve=True)
    except (yaml.YAMLError, OmegaConfBaseException, UnicodeError) as error:
        raise ConfigError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(content, dict):
        raise ConfigError(f"{path} must hold keys and values, such as `seed: 1`.")
    return flatten(cast(dict, content))
