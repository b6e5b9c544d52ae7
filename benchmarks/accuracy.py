"""Score the recipes and two rivals on ten public corpora. Runs are kept, so this can resume."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks.rivals import rivals_of
from benchmarks.runs import CORPORA, TimedRun, finished_runs, parser_of_runs, timed_run
from textclf.cli import terminal
from textclf.members import MEMBERS
from textclf.system import log

_RECIPES = ("linear", "auto", "pretrained", "encoder")
_OVER_AN_HOUR = {("arxiv", "encoder"), ("congress", "encoder")}
_HEADER = (
    *("Corpus", "Recipe", "Seeds", "Micro-F1", "Macro-F1", "Its linear member"),
    *("Seconds", "MB"),
)
_SCORES = ("micro_f1", "macro_f1")


def _mean(values: list[float]) -> str:
    spread = f" ± {100 * statistics.stdev(values):.1f}" if len(values) > 1 else ""
    return f"{100 * statistics.fmean(values):.1f}{spread}"


def _row(corpus: str, recipe: str, runs: list[TimedRun]) -> list[str]:
    size = sum(path.stat().st_size for path in runs[0].folder.glob("model/*"))
    linear = [run.metrics.get("baseline", run.metrics)["test"] for run in runs]
    return [
        *(corpus, recipe, str(len(runs))),
        *(_mean([run.metrics["test"][key] for run in runs]) for key in _SCORES),
        " / ".join(f"{100 * statistics.fmean(own[key] for own in linear):.1f}" for key in _SCORES),
        f"{statistics.median(run.cost.seconds for run in runs):,.0f}",
        f"{size / 1e6:,.0f}",
    ]


def _rows(corpus: str, out: Path, with_rivals: bool) -> Iterator[list[str]]:
    by_recipe = {
        recipe: runs for recipe in _RECIPES if (runs := finished_runs(out, corpus, recipe))
    }
    for recipe, runs in by_recipe.items():
        yield _row(corpus, recipe, runs)
    points = (
        rivals_of(corpus, next(iter(by_recipe.values()))[0]) if by_recipe and with_rivals else []
    )
    for rival in dict.fromkeys(point.contender for point in points):
        best = max((p for p in points if p.contender == rival), key=lambda point: point.valid)
        yield [corpus, rival, "1", _mean([best.test]), "", "", f"{best.seconds:,.0f}", ""]


def _coverage(runs: list[TimedRun]) -> str:
    """Count how often the intervals of a run's summary held what its test part then gave."""
    scores, leads = [], []
    for metrics in (run.metrics for run in runs):
        expected = metrics["expected_micro_f1"]
        scores.append(expected["low"] <= metrics["test"]["micro_f1"] <= expected["high"])
        for name in MEMBERS.keys() & metrics.keys():
            valid, test = (metrics[name][part].get("blend_lead") for part in ("valid", "test"))
            if valid and (lead := valid["micro_f1"])["low"] < lead["high"]:
                leads.append(lead["low"] <= test["micro_f1"]["difference"] <= lead["high"])
    return (
        f"The 95% interval held the test micro-F1 in {sum(scores)} of {len(scores)} runs, and the "
        f"lead over a member {sum(leads)} of {len(leads)} times."
    )


def table(out: Path, corpora: list[str], with_rivals: bool) -> str:
    rows = [list(_HEADER), ["---"] * len(_HEADER)]
    rows += [row for corpus in reversed(corpora) for row in _rows(corpus, out, with_rivals)]
    runs = [
        run for name in corpora for recipe in _RECIPES for run in finished_runs(out, name, recipe)
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows) + f"\n{_coverage(runs)}\n"


def main() -> None:
    parser = parser_of_runs("accuracy", __doc__)
    parser.add_argument("--only", nargs="+", choices=CORPORA, default=list(CORPORA))
    parser.add_argument("--recipes", nargs="*", choices=_RECIPES, default=_RECIPES)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--no-rivals", action="store_true")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    corpora = [name for name in options.only if (options.corpora / name).is_dir()]
    for name in sorted({*options.only} - {*corpora}):
        log.warn(f"There is no {options.corpora / name}. Check --corpora.")
    for seed in range(1, options.seeds + 1):
        for name in corpora:
            for recipe in options.recipes:
                if (name, recipe) not in _OVER_AN_HOUR:
                    timed_run(options.out, options.corpora, name, recipe, seed)
    results = table(options.out, corpora, not options.no_rivals)
    (options.out / "results.md").write_text(results, "utf-8")
    terminal.result(results)


if __name__ == "__main__":
    main()
