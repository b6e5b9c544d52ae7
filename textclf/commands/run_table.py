"""Finished runs side by side, for `compare` and for a sweep."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from textclf.config import as_typed, as_words
from textclf.runs.run import Run
from textclf.scoring.bootstrap import lead
from textclf.system import console
from textclf.system.sheets import write_table

_PLACES = ("run", "shard.dir", "search.minutes")  # keys that differ without changing a model
_SETTINGS_IN_A_CELL = 4
_PART_NAMES = {"valid": "validation", "test": "test"}


class RunTable:
    """Ranks runs by their validation micro-F1, and measures each against the best that it can be.

    titles: what the column of settings says of each run; by default the keys that differ
    """

    def __init__(self, runs: Sequence[Run], titles: Mapping[Run, str] | None = None) -> None:
        self._metrics = {run: run.metrics() for run in runs}
        self._runs = sorted(runs, key=lambda run: -self._score(run, "valid"))
        self._settings, self._titles = _differing_settings(self._runs), titles
        self._notes: list[str] = []
        has_test = any("test" in metrics.parts for metrics in self._metrics.values())
        self._header = ["rank", "settings", "micro F1", "macro F1", "difference"]
        self._header += ["test micro F1", "test difference"] * has_test + [
            "seconds",
            "MB",
            "run",
        ]
        self._rows = [self._row(rank, run, has_test) for rank, run in enumerate(self._runs, 1)]

    def show(self) -> None:
        """Print the table. Settings that are too many for a cell follow in a table of their own."""
        if len(self._runs) > 1:
            meaning = (
                "Differences are in points of micro F1, with a paired bootstrap's 95% interval."
            )
            console.result("\n".join([*self._notes, meaning, ""]))
        keys = list(next(iter(self._settings.values()), {}))
        are_many = not self._titles and len(keys) > _SETTINGS_IN_A_CELL
        shown = [
            n for n, title in enumerate(self._header) if not (are_many and title == "settings")
        ]
        header = [self._header[n] for n in shown]
        left = [
            n
            for n, title in enumerate(header)
            if title in ("settings", "run") or "difference" in title
        ]
        console.table(header, [[row[n] for n in shown] for row in self._rows], left)
        if are_many:
            console.result("")
            rows = [[key, *(as_typed(own[key]) for own in self._settings.values())] for key in keys]
            console.table(["rank", *map(str, range(1, len(self._runs) + 1))], rows)

    def save(self, path: Path) -> None:
        """Write the table as CSV."""
        write_table(path, self._header, self._rows)

    def _score(self, run: Run, part: str) -> float:
        return self._metrics[run].parts[part].main["micro_f1"]

    def _row(self, rank: int, run: Run, has_test: bool) -> list[Any]:
        metrics = self._metrics[run]
        title = self._titles[run] if self._titles else " ".join(as_words(self._settings[run]))
        row = [rank, title, self._score(run, "valid"), metrics.parts["valid"].main["macro_f1"]]
        row.append(self._difference(run, "valid"))
        if "test" in metrics.parts:
            row += [self._score(run, "test"), self._difference(run, "test")]
        elif has_test:
            row += ["", ""]
        size = sum(path.stat().st_size for path in run.model_folders.model.iterdir())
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
            self._notes.append(
                f"Of {pair}, one is from an earlier textclf and has no scores by "
                "document, so they may have been scored on different documents."
            )
            return "unknown"
        our_counts, their_counts = ours.paired_with(theirs)
        if not len(our_counts) == len(ours.documents) == len(theirs.documents):
            self._notes.append(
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
