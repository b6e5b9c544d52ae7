"""Hydra's own multirun, with whichever launcher and sweeper the user has chosen."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from textclf.cli.config_file import ConfigFile, known_values
from textclf.config import Config, flatten
from textclf.errors import ConfigError
from textclf.training.recipes import recipes

_NAME = "textclf"
_SAME_FOLDER = "."
# Takes a job's number from 1, its folder within the sweep's if one was asked for, and its words.
Job = Callable[[int, str | None, list[str]], float]


class Multirun:
    """Hydra, set up with the user's settings for it. Use it inside `with explained()`.

    config: gives the values that those settings may refer to
    """

    def __init__(self, config: Config, file: ConfigFile, words: list[str]) -> None:
        store = ConfigStore.instance()
        for name in recipes():
            store.store(name, {"name": name}, group="model")
        quiet = [{"override hydra/job_logging": "none"}, {"override hydra/hydra_logging": "none"}]
        ours = {"sweep": {"dir": "", "subdir": _SAME_FOLDER}, "job": {"chdir": False}}
        node = {
            "defaults": ["_self_", {"model": config.model.name}, *quiet],
            **known_values(config.flat()),
        }
        if config.model.name not in recipes():
            store.store(config.model.name, {}, group="model")
        store.store(_NAME, node | {"hydra": OmegaConf.merge(ours, file.hydra)})
        # A run's folder must be empty, and the run keeps its own settings.
        self._words = [*file.hydra_words, *words, "hydra.output_subdir=null"]
        GlobalHydra.instance().clear()
        hydra.initialize(config_path=None, job_name="train", version_base=None)
        self._settings = hydra.compose(_NAME, self._words, return_hydra_config=True).hydra

    @property
    def folder(self) -> str:
        """What hydra.sweep.dir comes to, or "" if it was not given."""
        return str(self._settings.sweep.dir)

    @property
    def launcher(self) -> str:
        """The launcher's name."""
        return self._settings.runtime.choices["hydra/launcher"]

    @property
    def is_grid(self) -> bool:
        """Whether every combination is run."""
        return self._settings.runtime.choices["hydra/sweeper"] == "basic"

    @property
    def swept_words(self) -> list[str]:
        """What hydra.sweeper.params adds to the command line."""
        params: Any = self._settings.sweeper.get("params") or {}
        return [f"{key}={values}" for key, values in flatten(params).items()]

    def run(self, job: Job, words: list[str], folder: Path) -> None:
        """Sweep over `words`. Hydra and its plugins keep their own files in `folder`."""
        home = folder.absolute()

        def task(_: object) -> float:
            settings = HydraConfig.get()
            subfolder = str(Path(settings.runtime.output_dir).relative_to(home))
            own = None if subfolder == _SAME_FOLDER else subfolder
            return job(settings.job.num + 1, own, list(settings.overrides.task))

        quoted = QuotedString(str(home).replace("${", "\\${"), Quote.single).with_quotes()
        overrides = [*words, *self._words, f"hydra.sweep.dir={quoted}"]
        instance = GlobalHydra.instance().hydra
        assert instance
        instance.multirun(_NAME, task, overrides, with_log_configuration=False)


@contextmanager
def explained() -> Iterator[None]:
    """Turn Hydra's refusals inside the block into messages."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        cause = " ".join(str(error).partition("Config search path")[0].split())
        raise ConfigError(
            f"Hydra cannot run this sweep: {cause} A launcher or a sweeper needs its plugin, as "
            "in: pip install hydra-joblib-launcher"
        ) from error
