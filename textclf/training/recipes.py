"""The recipes in conf/model/, for callers that do not go through Hydra."""

from pathlib import Path
from typing import Any

import yaml

from textclf.config import flatten
from textclf.errors import ConfigError

_PACKAGE = Path(__file__).parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


def recipes() -> list[str]:
    return sorted(path.stem for path in (CONF / "model").glob("*.yaml"))


def check_recipe(name: str) -> None:
    if name not in recipes():
        raise ConfigError(f"There is no model={name}. Choose from: {', '.join(recipes())}.")


def recipe_keys(name: str) -> dict[str, Any]:
    """Return a recipe's dotted keys, laid over those of the recipes that it builds on."""
    check_recipe(name)
    own = yaml.safe_load((CONF / "model" / f"{name}.yaml").read_bytes())
    bases = [recipe_keys(base) for base in own.pop("defaults", []) if base != "_self_"]
    return {key: value for keys in (*bases, flatten(own)) for key, value in keys.items()}
