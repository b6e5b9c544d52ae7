"""The YAML file that `--config` names, and the settings in it or beside it that are Hydra's own."""

from pathlib import Path
from typing import Any, NamedTuple, cast

import yaml
from hydra.core.utils import setup_globals
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from textclf.config import Keys, flatten, nest
from textclf.errors import ConfigError
from textclf.system.storage import user_path
from textclf.training.recipes import OWN_KEYS


class ConfigFile(NamedTuple):
    """What a user's file holds."""

    name: str | None
    keys: dict[str, Any]
    hydra: dict[str, Any]  # its section of that name, whose ${…} are left for Hydra
    hydra_words: list[str]  # the choices in its `defaults`, as in hydra/launcher=joblib

    def hydra_setting(self, key: str, words: list[str]) -> str:
        """Return a value for Hydra from the last word that gives it, or else from here, or ""."""
        values = flatten({"hydra": self.hydra})
        for word in words:
            name, _, value = word.lstrip("+").partition("=")
            values[name] = value.strip("'\"")
        return str(values.get(key) or "")


def is_hydras(word: str) -> bool:
    """Tell a word such as hydra/launcher=joblib or hydra.sweep.dir=out from one of textclf's."""
    return word.lstrip("+~").startswith(("hydra.", "hydra/"))


def interpolated(path: str, keys: Keys) -> str:
    """Replace each ${now:FORMAT} in a path, and each ${KEY} among `keys`, as Hydra would."""
    setup_globals()
    try:
        return str(OmegaConf.create({**known_values(keys), "path": path}).path)
    except OmegaConfBaseException as error:
        raise ConfigError(
            f"Cannot read {path}. Write the time as ${{now:%Y-%m-%d}}, and a key as ${{seed}}."
        ) from error


def known_values(keys: Keys) -> dict[str, Any]:
    """Nest keys for others to refer to, less any text that looks like a reference itself."""
    return nest({key: value for key, value in keys.items() if "${" not in str(value)})


def read_config_file(name: str | None) -> ConfigFile:
    """Read the file, if one is named."""
    if not name:
        return ConfigFile(None, {}, {}, [])
    path: Path = user_path(name)
    setup_globals()  # ${now:…}
    try:
        with path.open(encoding="utf-8") as file:
            content = OmegaConf.load(file)
        if not isinstance(content, DictConfig):
            raise ConfigError(f"{path} must hold keys and values, such as `seed: 1`.")
        raw = cast(dict[str, Any], OmegaConf.to_container(content))
        hydra, defaults = raw.pop("hydra", None) or {}, raw.pop("defaults", None) or []
        keys = flatten(cast(dict, OmegaConf.to_container(OmegaConf.create(raw), resolve=True)))
    except (yaml.YAMLError, OmegaConfBaseException, UnicodeError) as error:
        raise ConfigError(f"{path} is not valid YAML: {error}") from error
    if not (isinstance(hydra, dict) and isinstance(defaults, list)):
        raise ConfigError(f"In {path}, `hydra` must hold keys, and `defaults` a list.")
    choices = dict(_choice(entry, path) for entry in defaults if entry != OWN_KEYS)
    if recipe := choices.pop("model", None):
        keys.setdefault("model", recipe)
    return ConfigFile(name, keys, hydra, [f"{group}={choice}" for group, choice in choices.items()])


def _choice(entry: object, path: Path) -> tuple[str, str]:
    """Read an entry of `defaults`, such as `override hydra/launcher: joblib`."""
    if isinstance(entry, dict) and len(entry) == 1:
        [(key, choice)] = entry.items()
        group = str(key).removeprefix("override ").lstrip("/")
        if group == "model" or is_hydras(group):
            return group, str(choice)
    raise ConfigError(
        f"{path}: `defaults` cannot take {entry}. It takes `model: NAME`, and Hydra's own groups, "
        "as in `override hydra/launcher: joblib`."
    )
