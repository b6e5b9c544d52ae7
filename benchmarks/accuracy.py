"""Score the recipes on six public corpora. Each finished run is kept, so this can be resumed."""

import argparse
import json
import statistics
from pathlib import Path
from typing import Any

from benchmarks.runs import CORPORA, HOME, corpus_keys, run_command, timed_run
from textclf.system import console

_RECIPES = ("auto", "pretrained")
_HEADER = (
    *("Corpus", "Recipe", "Seeds", "Linear", "Network", "Blend"),
    *("Blend − linear", "Macro goal", "Minutes"),
)


def _cell(out: Path, corpus: Path, recipe: str, seed: int) -> None:
    folder = timed_run(out, corpus, recipe, seed).folder
    tests = [key for key in corpus_keys(corpus) if key.startswith("data.test_path")]
    if tests and not (folder / "macro/metrics.json").exists():
        goal = ["threshold.goal=macro_f1", f"output={folder / 'macro'}"]
        run_command(["evaluate", *tests, f"run={folder}", *goal])


def _mean(values: list[float], spread: bool = False) -> str:
    deviation = f" ± {100 * statistics.stdev(values):.1f}" if spread and len(values) > 1 else ""
    return f"{100 * statistics.fmean(values):.1f}{deviation}" if values else ""


def _row(name: str, recipe: str, folders: list[Path]) -> list[str]:
    runs = [json.loads((folder / "metrics.json").read_bytes()) for folder in folders]
    macros = [path for folder in folders for path in folder.glob("macro/metrics.json")]
    keys = ["precision_at_1"] if name == "cooking" else ["micro_f1", "macro_f1"]

    def scores(heads: list[dict[str, Any]], spread: bool = False) -> str:
        return " / ".join(_mean([head["test"][key] for head in heads], spread) for key in keys)

    leads = [run["baseline"]["test"]["blend_lead"][keys[0]] for run in runs]
    gap, low, high = (_mean([lead[end] for lead in leads]) for end in ("difference", "low", "high"))
    return [
        f"{name} (P@1)" if name == "cooking" else name,
        recipe,
        str(len(runs)),
        *(scores([run[member] for run in runs]) for member in ("baseline", "network")),
        scores(runs, spread=True),
        f"{gap} ({low} to {high})",
        _mean([json.loads(path.read_bytes())["macro_f1"] for path in macros], spread=True),
        f"{min(run['seconds'] for run in runs) / 60:.1f}",
    ]


def table(out: Path) -> str:
    rows = [list(_HEADER), ["---"] * len(_HEADER)]
    for name in reversed(CORPORA):
        for recipe in _RECIPES:
            if finished := sorted(out.glob(f"{name}-{recipe}-*/metrics.json")):
                rows.append(_row(name, recipe, [path.parent for path in finished]))
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser("make accuracy ARGS=", description=__doc__)
    parser.add_argument("--corpora", type=Path, default=Path("../shared/corpora"))
    parser.add_argument("--only", nargs="+", choices=CORPORA, default=list(CORPORA))
    parser.add_argument("--recipes", nargs="+", choices=_RECIPES, default=_RECIPES)
    parser.add_argument("--seeds", type=int, default=3, help="arxiv always gets one")
    parser.add_argument("--out", type=Path, default=HOME)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for seed in range(1, options.seeds + 1):
        for name in options.only:
            if not (options.corpora / name).is_dir():
                console.warn(f"There is no {options.corpora / name}. Check --corpora.")
                continue
            for recipe in options.recipes if seed == 1 or name != "arxiv" else ():
                _cell(options.out, options.corpora / name, recipe, seed)
                (options.out / "results.md").write_text(table(options.out), "utf-8")
    console.result(table(options.out))


if __name__ == "__main__":
    main()
