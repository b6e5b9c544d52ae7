"""The recipes in conf/model/: named sets of keys, the lowest layer of a config."""

from pathlib import Path
from typing import Any, cast

from omegaconf import OmegaConf

from textclf.config import flatten
from textclf.errors import ConfigError
from textclf.system.installation import CONF

OWN_KEYS = "_self_"  # in a list of defaults, as Hydra writes it


def recipes() -> list[str]:
    """List the names that `model=` takes."""
    return sorted(path.stem for path in (CONF / "model").glob("*.yaml"))


def recipe_keys(name: str | None = None) -> dict[str, Any]:
    """Return the keys of conf/config.yaml with this recipe, or with the one that it names."""
    return _read(CONF / "config.yaml", name)


def _read(path: Path, chosen: str | None = None) -> dict[str, Any]:
    """Lay a file's keys over those of the recipes in its `defaults`, or of the `chosen` one."""
    content = cast(dict[str, Any], OmegaConf.to_container(OmegaConf.load(path)))
    defaults = content.pop("defaults", [])
    keys: dict[str, Any] = {}
    for entry in defaults if OWN_KEYS in defaults else [*defaults, OWN_KEYS]:
        if entry == OWN_KEYS:
            keys |= flatten(content)
            continue
        name = entry["model"] if isinstance(entry, dict) else entry
        name = name if chosen is None else chosen
        if name not in recipes():
            raise ConfigError(f"There is no model={name}. Choose from: {', '.join(recipes())}.")
        keys |= _read(CONF / "model" / f"{name}.yaml")
    return keys
