"""The `compare` command."""

import re

from textclf.commands.inputs import files_read
from textclf.commands.run_table import RunTable
from textclf.config import Config
from textclf.errors import ConfigError, StorageError
from textclf.runs.finding import finished_runs
from textclf.runs.run import Run
from textclf.system import console
from textclf.system.outputs import Output
from textclf.system.storage import user_path

_START = re.compile(rb"(\xef\xbb\xbf)?rank,settings,micro F1,.*,seconds,MB,run\r\n")


def run(config: Config, *folders: str) -> None:
    """Print the table of the runs that are named, or else of all under outputs/."""
    names = [*folders, *_listed(config.run)]
    runs = [run for name in names for run in _runs_in(name)] if names else finished_runs()
    path = user_path(config.output) if config.output else None
    output = Output(path, "a comparison of runs", _START)
    if path:
        if path.suffix.lower() != ".csv":
            raise ConfigError(f"compare writes CSV. Type output={path.stem}.csv.")
        for each in runs:
            output.check(files_read(config, each, [], path), config.overwrite)
    table = RunTable(list(dict.fromkeys(runs)))
    table.show()
    if path:
        table.save(path)
        output.leave_receipt()
        console.say(f"Wrote {path}.")


def _listed(run: str | None) -> list[str]:
    """Read `run=a,b` and `run=[a,b]`, unless that is one folder's name."""
    if not run or user_path(run).exists():
        return [run] if run else []
    return [name.strip() for name in run.removeprefix("[").removesuffix("]").split(",")]


def _runs_in(name: str) -> list[Run]:
    """Return a finished run, or those that a folder such as a sweep's holds."""
    folder = user_path(name)
    for candidates in ([folder], sorted(folder.glob("*/"))):
        if runs := [run for run in map(Run, candidates) if run.is_finished]:
            return runs
    fault = "is not a finished run, and holds none" if folder.exists() else "does not exist"
    raise StorageError(f"{name} {fault}. Name folders that train made, or none for all of them.")
