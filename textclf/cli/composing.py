"""Have Hydra compose the defaults, the recipe, the user's file and the command line."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any, cast

import hydra
import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from textclf.cli.words import free_text, is_free_text, is_hydras, parse, unquote
from textclf.config import KEYS, Config, Keys, check_key, flatten, make_config, nest
from textclf.errors import ConfigError
from textclf.system.installation import CONF
from textclf.system.storage import user_path

_DEFAULTS, _PRIMARY = "textclf_defaults", "textclf"  # names in Hydra's store
_FOLDER_KEYS = ("hydra.run.dir", "hydra.sweep.dir")
# A run's folder must be empty, and the run keeps its own settings and its own log.
_OUR_HYDRA = {
    "run": {"dir": ""},
    "sweep": {"dir": "", "subdir": "."},
    "job": {"chdir": False},
    "output_subdir": None,
}
_NO_LOGGING = [{"override hydra/job_logging": "none"}, {"override hydra/hydra_logging": "none"}]
_using_hydra = Lock()


def recipes() -> list[str]:
    """List the names that `model=` takes."""
    return sorted(path.stem for path in (CONF / "model").glob("*.yaml"))


@cache
def recipe_keys(name: str | None = None) -> Keys:
    """Return the keys that a recipe sets, by default the default recipe."""
    return Composer().config([f"model={name}"] if name else []).given()


def compose(words: Sequence[str], file: str | None = None) -> Config:
    """Return the config that a command's words and the file of `--config` come to."""
    composer = Composer(file, filter(is_hydras, words))
    return composer.config([word for word in words if not is_hydras(word)])


class Composer:
    """Hydra, set up with a user's file and with the words that are for Hydra itself."""

    def __init__(self, file: str | None = None, hydra_words: Iterable[str] = ()) -> None:
        self.file, content = file, _read(file) if file else {}
        self._own_settings: Any = OmegaConf.merge(_OUR_HYDRA, content.pop("hydra", None) or {})
        self._choices = _choices(content.pop("defaults", None) or [], file)
        self._content, self._hydra_words = content, list(map(_quoted, hydra_words))
        self.settings: Any = None  # Hydra's own, as they were for the last `config`

    @property
    def asks_for_sweep(self) -> bool:
        """Whether hydra.mode is MULTIRUN, which must be known before a sweep's words are read."""
        modes = [word.partition("=")[2] for word in self._hydra_words if "hydra.mode=" in word]
        return unquote([str(self._own_settings.get("mode")), *modes][-1]) == "MULTIRUN"

    def config(self, words: Sequence[str]) -> Config:
        """Compose and check the keys."""
        typed = dict(map(parse, words))
        texts = {key: free_text(key, value) for key, value in typed.items() if is_free_text(key)}
        with self._hydra():
            composed = hydra.compose(_PRIMARY, self.overrides(words), return_hydra_config=True)
            try:
                for key, value in texts.items():  # so that Hydra's own settings can refer to them
                    OmegaConf.update(
                        composed, key, None if "${" in str(value) else value, merge=False
                    )
                self.settings = composed.hydra
                ours = OmegaConf.masked_copy(
                    composed, [str(key) for key in composed if key != "hydra"]
                )
                keys = flatten(cast(dict, OmegaConf.to_container(ours, resolve=True))) | texts
            except OmegaConfBaseException as error:
                raise ConfigError(f"Cannot read {error.full_key}. Check its value.") from error
        own = {*flatten(self._content), *typed} - {"model"}
        recipe = {key: value for key, value in keys.items() if value != _default(key)}
        return make_config({key: keys[key] for key in own}, recipe, self.file)

    def folder(self, kind: str) -> str:
        """Return what hydra.run.dir or hydra.sweep.dir comes to, or "" if it was not given."""
        try:
            return str(self.settings[kind].dir)
        except OmegaConfBaseException as error:
            raise ConfigError(
                f"Cannot read hydra.{kind}.dir. Write the time as ${{now:%Y-%m-%d}}, and a key as "
                "${seed}."
            ) from error

    def overrides(self, words: Sequence[str], may_sweep: bool = False) -> list[str]:
        """Spell the words for Hydra, less those that are free text."""
        typed = self._choices | {k: v for k, v in map(parse, words) if not is_free_text(k)}
        for key, value in typed.items():
            if not may_sweep and _is_sweep(key, value):
                raise ConfigError(
                    f"Cannot read {key}={value}. Add -m to sweep over several values."
                )
        if not may_sweep and typed.get("model", recipes()[0]) not in recipes():
            raise ConfigError(
                f"There is no model={typed['model']}. Choose from: {', '.join(recipes())}."
            )
        return [*(f"{key}={value}" for key, value in typed.items()), *self._hydra_words]

    def multirun(self, task: Callable[[Any], float], words: Sequence[str], folder: Path) -> None:
        """Sweep with the user's launcher and sweeper, which keep their own files in `folder`."""
        place = _quoted("hydra.sweep.dir=" + str(folder).replace("${", "\\${"))
        with self._hydra():
            instance = cast(Any, GlobalHydra.instance().hydra)
            overrides = [*self.overrides(words, may_sweep=True), place]
            instance.multirun(_PRIMARY, task, overrides, with_log_configuration=False)

    @contextmanager
    def _hydra(self) -> Iterator[None]:
        """Lend Hydra, which a program that imports textclf may be using itself."""
        with _using_hydra:
            theirs, store = GlobalHydra.instance().hydra, ConfigStore.instance()
            GlobalHydra.instance().clear()
            defaults = [_DEFAULTS, "config", "_self_", *_NO_LOGGING]
            store.store(_DEFAULTS, Config().model_dump())
            try:
                store.store(
                    _PRIMARY, {"defaults": defaults, **self._content, "hydra": self._own_settings}
                )
                hydra.initialize_config_dir(str(CONF), "train", version_base=None)
                yield
            except (HydraException, OmegaConfBaseException) as error:
                cause = " ".join(str(error).partition("Config search path")[0].split())
                raise ConfigError(
                    f"Hydra cannot use these settings: {cause} A launcher or a sweeper needs its "
                    "plugin, as in: pip install hydra-joblib-launcher"
                ) from error
            finally:
                GlobalHydra.instance().hydra = theirs


def _default(key: str) -> Any:
    return KEYS[key].default if key in KEYS else ...


def _is_sweep(key: str, value: str) -> bool:
    try:
        return OverridesParser.create().parse_override(f"{key}={value}").is_sweep_override()
    except HydraException as error:
        raise ConfigError(f"Cannot read {key}={value}. Check the value.") from error


def _quoted(word: str) -> str:
    """Quote a folder's name, which Hydra's grammar would often refuse."""
    key, _, value = word.partition("=")
    if key.lstrip("+") not in _FOLDER_KEYS:
        return word
    return f"{key}={QuotedString(unquote(value), Quote.single).with_quotes()}"


def _read(name: str) -> dict[str, Any]:
    try:
        with user_path(name).open(encoding="utf-8") as file:
            content = OmegaConf.load(file)
    except (yaml.YAMLError, OmegaConfBaseException, UnicodeError) as error:
        raise ConfigError(f"{name} is not valid YAML: {error}") from error
    if not isinstance(content, DictConfig):
        raise ConfigError(f"{name} must hold keys and values, such as `seed: 1`.")
    plain = cast(dict[str, Any], OmegaConf.to_container(content))
    own, defaults = plain.pop("hydra", None) or {}, plain.pop("defaults", None) or []
    if not (isinstance(own, dict) and isinstance(defaults, list)):
        raise ConfigError(f"In {name}, `hydra` must hold keys, and `defaults` a list.")
    keys = flatten(plain)
    if recipe := keys.pop("model", None):
        defaults = [*defaults, {"model": recipe}]
    for key in keys:
        check_key(key)
    return {**nest(keys), "hydra": own, "defaults": defaults}


def _choices(defaults: list[Any], file: str | None) -> dict[str, str]:
    """Read the entries of a file's `defaults`, such as `override hydra/launcher: joblib`."""
    choices = {}
    for entry in (entry for entry in defaults if entry != "_self_"):
        key, choice = next(iter(entry.items())) if entry and isinstance(entry, dict) else ("", "")
        group = str(key).removeprefix("override ").lstrip("/")
        if not (group == "model" or is_hydras(group)):
            raise ConfigError(
                f"{file}: `defaults` cannot take {entry}. It takes `model: NAME`, and Hydra's own "
                "groups, as in `override hydra/launcher: joblib`."
            )
        choices[group] = str(choice)
    return choices
