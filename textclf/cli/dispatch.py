"""A command's flags, and the call of its workflow."""

import argparse
from importlib import import_module

from omegaconf import OmegaConf

from textclf.cli import COMMANDS
from textclf.cli.overrides import compose, parse
from textclf.config import KEYS
from textclf.errors import ConfigError
from textclf.system import console
from textclf.training.recipes import recipes


def dispatch(name: str, arguments: list[str]) -> None:
    command = COMMANDS[name]
    parser = argparse.ArgumentParser(
        f"textclf {name}",
        description=command.purpose,
        epilog=_key_list(command.keys.split()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    parser.add_argument("--config", metavar="FILE", help="a YAML file of keys, read first")
    parser.add_argument("--cfg", choices=["job"], help="print the settings and stop")
    parser.add_argument(
        "-m", "--multirun", action="store_true", help="train once for each of key=a,b,c"
    )
    flags = parser.parse_intermixed_args(arguments)
    if flags.multirun:
        if name != "train":
            raise ConfigError("Only train can sweep. Leave out -m.")
        import_module("textclf.cli.sweep").sweep(flags.overrides, flags.config)
        return
    config = compose(flags.overrides, flags.config)
    typed = [parse(word)[0] for word in flags.overrides]
    if idle := [
        key
        for key in typed
        if not _is_among(key, command.keys.split()) and (name, key) != ("shard", "model")
    ]:
        console.warn(f"{name} has no use for {', '.join(idle)}. --help lists its keys.")
    if flags.cfg:
        print(OmegaConf.to_yaml(config.model_dump()), end="")
    else:
        import_module(f"textclf.commands.{name}").run(config)


def _is_among(key: str, sections: list[str]) -> bool:
    return key in sections or key.partition(".")[0] in sections


def _key_list(sections: list[str]) -> str:
    lines = ["keys, with their defaults:"]
    if "model" in sections:
        lines.append(f"  {'model=NAME':36} The recipe: {', '.join(recipes())}.")
    for section in sections:
        for key, field in KEYS.items():
            if _is_among(key, [section]):
                default = "" if field.default is None else field.default
                lines.append(f"  {f'{key}={default}':36} {field.description}")
    return "\n".join(lines)
