"""The `compare` command."""

from textclf.commands.outputs import check_not_overwritten
from textclf.commands.run_table import RunTable
from textclf.config import Config
from textclf.errors import ConfigError, StorageError
from textclf.runs.finding import finished_runs
from textclf.runs.run import Run
from textclf.system import console
from textclf.system.storage import user_path


def run(config: Config, *folders: str) -> None:
    """Print the table of the runs that are named, or else of all under outputs/."""
    names = [*folders, *_listed(config.run)]
    runs = [run for name in names for run in _runs_in(name)] if names else finished_runs()
    output = user_path(config.output) if config.output else None
    if output:
        if output.suffix.lower() != ".csv":
            raise ConfigError(f"compare writes CSV. Type output={output.stem}.csv.")
        corpora = (path for run in runs for path in run.corpus_files(output))
        check_not_overwritten(output, {"a run's corpus": corpora})
    table = RunTable(list(dict.fromkeys(runs)))
    table.show()
    if output:
        table.save(output)
        console.say(f"Wrote {output}.")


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
