"""Test score against wall-clock time from the raw file, beside fastText and a linear SVM."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.rivals import Point, rivals_of
from benchmarks.runs import CORPORA, parser_of_runs, timed_run
from textclf.cli import terminal

_STYLES = {"fastText": ("#1766b5", "s"), "LinearSVC": ("#5b6673", "^"), "textclf": ("#d9620f", "o")}


def _race(corpora: Path, name: str, out: Path) -> list[Point]:
    points = []
    for recipe in ("linear", "auto"):
        run = timed_run(out, corpora, name, recipe)
        scores = [run.metrics[part]["micro_f1"] for part in ("valid", "test")]
        points.append(Point("textclf", recipe, run.cost.seconds, *scores))
    return points + rivals_of(name, run)


def _plot(results: dict[str, list[Point]], path: Path) -> None:
    figure = Figure((4.6 * len(results), 3.8), layout="constrained")
    for axes, (corpus, points) in zip(
        figure.subplots(1, len(results), squeeze=False)[0], results.items(), strict=True
    ):
        for contender, (colour, marker) in _STYLES.items():
            chosen = [point for point in points if point.contender == contender]
            seconds, scores = [p.seconds for p in chosen], [100 * p.test for p in chosen]
            axes.scatter(seconds, scores, color=colour, marker=marker, label=contender)
        for point in points:
            if point.contender == "textclf":
                place = point.seconds, 100 * point.test
                offset = (-32, -3) if point.settings == "linear" else (6, -3)  # They may be close.
                axes.annotate(point.settings, place, offset, textcoords="offset points")
        axes.set(title=corpus, xlabel="Seconds from the raw file", ylabel="Test micro-F1")
        axes.set_xlim(0, 1.18 * max(point.seconds for point in points))
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=len(_STYLES))
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = parser_of_runs("race", __doc__)
    parser.add_argument("--only", nargs="+", choices=CORPORA, default=["arxiv", "cooking"])
    options = parser.parse_args()
    results = {name: _race(options.corpora, name, options.out) for name in options.only}
    rows = [[name, *point] for name, points in results.items() for point in points]
    terminal.table(["corpus", *Point._fields], rows, left=(0, 1, 2))
    _plot(results, options.out / "race.png")
    terminal.result(f"Plot: {options.out / 'race.png'}")


if __name__ == "__main__":
    main()
