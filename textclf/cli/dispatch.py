"""Read a command's flags, and call it with its config."""

import argparse
from importlib import import_module

from omegaconf import OmegaConf

from textclf.cli.catalogue import COMMANDS, Command
from textclf.cli.config_file import interpolated, is_hydras, read_config_file
from textclf.cli.overrides import compose, parse
from textclf.config import KEYS, Config, as_typed
from textclf.errors import ConfigError
from textclf.system import console
from textclf.system.storage import user_path
from textclf.training.recipes import recipes

_KEY_WIDTH = 36
_MODE, _RUN_FOLDER = "hydra.mode", "hydra.run.dir"


def dispatch(name: str, arguments: list[str]) -> None:
    """Do what the arguments ask for: help, print the settings, sweep, or run the command."""
    command = COMMANDS[name]
    parser = _parser(name, command)
    flags = parser.parse_intermixed_args(arguments)
    file = read_config_file(flags.config)
    hydra_words = list(filter(is_hydras, flags.overrides))
    words = [word for word in flags.overrides if word not in hydra_words]
    is_sweep_asked = file.hydra_setting(_MODE, hydra_words) == "MULTIRUN" and not flags.cfg
    if flags.help:
        recipe = [word for word in flags.overrides if word.startswith("model=")]
        print(f"{parser.format_help()}\n{_key_list(command, compose(recipe))}")
    elif flags.multirun or (name == "train" and is_sweep_asked):
        if name != "train":
            raise ConfigError("Only train can sweep. Leave out -m.")
        from textclf.cli.sweep import sweep

        sweep(words, hydra_words, file)
    else:
        folders = [word for word in words if command.takes_folders and _is_folder(word)]
        words = [word for word in words if word not in folders]
        config = compose(words, file)
        run_folder = file.hydra_setting(_RUN_FOLDER, hydra_words)
        if run_folder and command.uses("train") and not config.run:
            config = config.overruled({"run": interpolated(run_folder, config.flat())})
        _warn_of_idle_keys(name, words, hydra_words)
        if flags.cfg:
            print(OmegaConf.to_yaml(config.model_dump()), end="")
        else:
            import_module(f"textclf.commands.{name}").run(config, *folders)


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
        console.warn(f"{name} has no use for {', '.join(idle)}. --help lists its keys.")


def _key_list(command: Command, config: Config) -> str:
    """List a command's keys with the values that it would really run with."""
    lines, values = ["keys, with their defaults:"], config.flat()
    if command.uses("model"):
        from textclf.training.adapting import adaptable_keys

        recipe = f"model={config.model.name}"
        lines.append(f"  {recipe:{_KEY_WIDTH}} The recipe: {', '.join(recipes())}.")
        values |= dict.fromkeys(adaptable_keys(config), "(by corpus)")
    for section in command.keys.split():
        for key, field in KEYS.items():
            if section in (key, key.partition(".")[0]):
                setting = f"{key}={as_typed(values[key])}"
                lines.append(f"  {setting:{_KEY_WIDTH}} {field.description}")
    return "\n".join(lines)
