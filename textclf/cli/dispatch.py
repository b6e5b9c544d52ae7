"""Read a command's flags, and call it with its config."""

import argparse

from textclf.cli import commands
from textclf.cli.catalogue import COMMANDS, Command
from textclf.cli.words import free_text, is_free_text, is_hydras, parse
from textclf.config import KEYS, Config, as_typed, make_config
from textclf.errors import ConfigError
from textclf.system import log, process
from textclf.system.storage import user_path

_KEY_WIDTH = 36
_MODE, _RUN_FOLDER = "hydra.mode", "hydra.run.dir"


def dispatch(name: str, arguments: list[str]) -> None:
    """Do what the arguments ask for: help, print the settings, sweep, or run the command."""
    command = COMMANDS[name]
    parser = _parser(name, command)
    flags = parser.parse_intermixed_args(arguments)
    hydra_words = list(filter(is_hydras, flags.overrides))
    folders = [word for word in flags.overrides if command.takes_folders and _is_folder(word)]
    words = [word for word in flags.overrides if word not in (*hydra_words, *folders)]
    if flags.help:
        print(f"{parser.format_help()}\n{_key_list(command, words)}")
        return
    if flags.multirun and name != "train":
        raise ConfigError("Only train can sweep. Leave out -m.")
    typed = dict(map(parse, words))
    has_recipe = command.uses("tokenizer") or command.uses("model")
    needs_hydra = flags.config or flags.cfg or hydra_words or has_recipe
    if needs_hydra or not all(map(is_free_text, typed)):
        if not (config := _composed(name, words, hydra_words, flags)):
            return
    else:  # which spares the wait for its import
        config = make_config({key: free_text(key, value) for key, value in typed.items()})
    _warn_of_idle_keys(name, words, hydra_words)
    if flags.cfg:
        from omegaconf import OmegaConf

        print(OmegaConf.to_yaml(config.model_dump()), end="")
    else:
        with process.stoppable():  # and no sooner, since Hydra turns a stop into other errors
            getattr(commands, name)(config, *folders)


def _composed(
    name: str, words: list[str], hydra_words: list[str], flags: argparse.Namespace
) -> Config | None:
    """Return the command's config, or else run the sweep that was asked for."""
    from textclf.cli.composing import Composer

    composer = Composer(flags.config, hydra_words)
    if flags.multirun or (name == "train" and composer.asks_for_sweep and not flags.cfg):
        from textclf.cli.sweep import sweep

        with process.stoppable():
            sweep(composer, words)
        return None
    config = composer.config(words)
    if COMMANDS[name].uses("train") and not config.run and (folder := composer.folder("run")):
        return config.with_keys({"run": folder})
    return config


def _is_folder(word: str) -> bool:
    return "=" not in word or user_path(word).is_dir()


def _parser(name: str, command: Command) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"textclf {name}", description=command.purpose, add_help=False)
    add = parser.add_argument
    add("overrides", nargs="*", metavar="RUN" if command.takes_folders else "key=value")
    add("-h", "--help", action="store_true", help="show this help and stop")
    add("--config", metavar="FILE", help="a YAML file of keys, read first")
    add("--cfg", choices=["job"], help="print the settings and stop")
    add("-m", "--multirun", action="store_true", help="train once for each of key=a,b,c")
    return parser


def _warn_of_idle_keys(name: str, words: list[str], hydra_words: list[str]) -> None:
    idle = [key for key, _ in map(parse, words) if not COMMANDS[name].uses(key)]
    used = (_MODE, _RUN_FOLDER) if COMMANDS[name].uses("train") else ()
    idle += [key for word in hydra_words if (key := word.partition("=")[0]) not in used]
    if name == "shard":  # A recipe may set the tokenizer's keys.
        idle = [key for key in idle if key != "model"]
    if idle:
        log.warn(f"{name} has no use for {', '.join(idle)}. --help lists its keys.")


def _key_list(command: Command, words: list[str]) -> str:
    """List a command's keys with the values that it would really run with, under any recipe."""
    from textclf.cli.composing import compose, recipes

    config = compose([word for word in words if word.startswith("model=")])
    lines, values = ["keys, with their defaults:"], config.flat()
    if command.uses("model"):
        from textclf.training.plan import adaptable_keys

        recipe = f"model={config.model.name}"
        lines.append(f"  {recipe:{_KEY_WIDTH}} The recipe: {', '.join(recipes())}.")
        values |= dict.fromkeys(adaptable_keys(config), "(by corpus)")
    for section in command.keys.split():
        for key, field in KEYS.items():
            if section in (key, key.partition(".")[0]):
                setting = f"{key}={as_typed(values[key])}"
                lines.append(f"  {setting:{_KEY_WIDTH}} {field.description}")
    return "\n".join(lines)
