"""Set finished runs side by side, for `compare` and for a sweep."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from textclf.config import Config, as_words
from textclf.errors import ConfigError, StorageError
from textclf.jobs.inputs import files_read
from textclf.runs.finding import finished_runs
from textclf.runs.run import Run
from textclf.scoring.comparison import lead
from textclf.scoring.metrics import HEADLINE, RANKING
from textclf.system import log
from textclf.system.folders import files_in
from textclf.system.outputs import Output
from textclf.system.sheets import write_table
from textclf.system.storage import user_path

_START = re.compile(rb"(\xef\xbb\xbf)?rank,settings,micro F1,.*,seconds,MB,run\r\n")
_PLACES = ("run", "shard.dir", "search.minutes")  # keys that differ without changing a model
_PART_NAMES = {"valid": "validation", "test": "test"}


def compare(config: Config, *folders: str) -> "RunTable":
    """Return the table of the runs that are named, or else of all under outputs/."""
    names = [*folders, *_listed(config.run)]
    runs = [run for name in names for run in _runs_in(name)] if names else finished_runs()
    path = user_path(config.output) if config.output else None
    output = Output(path, "a comparison of runs", _START)
    if path:
        if path.suffix.lower() != ".csv":
            raise ConfigError(f"compare writes CSV. Type output={path.stem}.csv.")
        for each in runs:
            output.check(files_read(config, each, [], path), config.overwrite)
    if unscored := [run for run in runs if not run.metrics().parts]:
        folders_named = ", ".join(str(run.folder) for run in unscored)
        log.info(f"First models have no score to compare: {folders_named}.")
    if not (runs := [run for run in runs if run not in unscored]):
        raise ConfigError("Score a first model with: python -m textclf.evaluate data.path=FILE")
    table = RunTable(list(dict.fromkeys(runs)), rank_by=config.rank_by)
    if path:
        table.save(path)
        output.leave_receipt()
        log.info(f"Wrote {path}.")
    return table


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


class RunTable:
    """Ranks runs by a validation score, and measures each against the best that it can be.

    titles: what the column of settings says of each run; by default the keys that differ
    """

    def __init__(
        self,
        runs: Sequence[Run],
        titles: Mapping[Run, str] | None = None,
        rank_by: str = "micro_f1",
    ) -> None:
        self._metrics = {run: run.metrics() for run in runs}
        scores: dict[Run, Any] = {
            run: own.parts["valid"].main.get(rank_by) for run, own in self._metrics.items()
        }
        if lacking := [run for run in runs if scores[run] is None]:
            raise ConfigError(
                f"{lacking[0].folder} is from an earlier textclf, and has no {rank_by}. Name other "
                "runs, or leave rank_by out."
            )
        self._runs = sorted(runs, key=lambda run: -scores[run])
        self.settings, self.titles = _differing_settings(self._runs), titles
        self.notes: list[str] = []
        has_test = any("test" in metrics.parts for metrics in self._metrics.values())
        self.header = ["rank", "settings", "micro F1", "macro F1", "difference"]
        self.header += ["test micro F1", "test difference"] * has_test
        self.header += ["seconds", "MB", "run"]
        self.rows = [self._row(rank, run, has_test) for rank, run in enumerate(self._runs, 1)]
        if (title := (HEADLINE | RANKING)[rank_by]) not in self.header:
            place = self.header.index("difference") + 1
            self.header.insert(place, title)
            for run, row in zip(self._runs, self.rows, strict=True):
                row.insert(place, scores[run])

    def save(self, path: Path) -> None:
        """Write the table as CSV."""
        write_table(path, self.header, self.rows)

    def _score(self, run: Run, part: str) -> float:
        return self._metrics[run].parts[part].main["micro_f1"]

    def _row(self, rank: int, run: Run, has_test: bool) -> list[Any]:
        metrics = self._metrics[run]
        title = self.titles[run] if self.titles else " ".join(as_words(self.settings[run]))
        row = [rank, title, self._score(run, "valid"), metrics.parts["valid"].main["macro_f1"]]
        row.append(self._difference(run, "valid"))
        if "test" in metrics.parts:
            row += [self._score(run, "test"), self._difference(run, "test")]
        elif has_test:
            row += ["", ""]
        size = sum(path.stat().st_size for path in files_in(run.model_folders.model))
        return [*row, round(metrics.seconds), f"{size / 1e6:,.1f}", str(run.folder)]

    def _reference(self, run: Run) -> Run:
        """Return the best run above this one that shares documents with it, or else the first."""
        ours = run.tallies("valid")
        for other in self._runs[: self._runs.index(run)]:
            if ours and (theirs := other.tallies("valid")) and len(ours.paired_with(theirs)[0]):
                return other
        return self._runs[0]

    def _difference(self, run: Run, part: str) -> str:
        """Say whether a run differs from its reference by more than noise, on shared documents."""
        first = self._reference(run)
        if run == first or part not in self._metrics[first].parts:
            return ""
        ours, theirs = run.tallies(part), first.tallies(part)
        pair = f"{run.folder} and {first.folder}"
        if not (ours and theirs):
            self.notes.append(
                f"Of {pair}, one is from an earlier textclf and has no scores by "
                "document, so they may have been scored on different documents."
            )
            return "unknown"
        our_counts, their_counts = ours.paired_with(theirs)
        if not len(our_counts) == len(ours.documents) == len(theirs.documents):
            self.notes.append(
                f"{pair} were scored on different documents ({_PART_NAMES[part]}), so their scores "
                f"do not compare. They share {len(our_counts):,}"
                + (", on which their difference is measured." if len(our_counts) else ".")
            )
        if not len(our_counts):
            return "different documents"
        found = {
            key: 100 * value for key, value in lead(our_counts, their_counts)["micro_f1"].items()
        }
        verdict = "worse" if found["high"] < 0 else "better" if found["low"] > 0 else "within noise"
        gap = f"{found['difference']:+.1f} ({found['low']:+.1f} to {found['high']:+.1f})"
        return f"{verdict}: {gap} against rank {self._runs.index(first) + 1}"


def _differing_settings(runs: Sequence[Run]) -> dict[Run, dict[str, Any]]:
    """Return each run's values of the keys in which some of the runs differ."""
    settings = {run: _settings(run) for run in runs}
    keys = dict.fromkeys(key for own in settings.values() for key in own if key not in _PLACES)
    differing = [key for key in keys if len({repr(own.get(key)) for own in settings.values()}) > 1]
    return {run: {key: own.get(key) for key in differing} for run, own in settings.items()}


def _settings(run: Run) -> dict[str, Any]:
    """Return a run's keys. Those of its corpus come from its shards, which may be older than it."""
    if not run.is_started:
        return {}
    stored = run.settings()
    keys = stored.keys
    of_shards = stored.shards.settings.flat() | {"seed": keys["seed"]}
    return {"model": keys.pop("model.name")} | keys | of_shards
