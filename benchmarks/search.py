"""What `textclf search` gains on test data, beside fastText's autotune given the same time."""

from benchmarks.rivals import rivals_of
from benchmarks.runs import CORPORA, parser_of_runs, timed_run
from textclf.cli import terminal


def main() -> None:
    parser = parser_of_runs("search", __doc__)
    parser.add_argument("--only", nargs="+", choices=CORPORA, default=["few/reuters", "goemotions"])
    parser.add_argument("--minutes", type=float, default=10)
    options = parser.parse_args()
    rows = []
    for name in options.only:
        runs = {
            title: timed_run(options.out, options.corpora, name, "auto", search_minutes=minutes)
            for title, minutes in (("train", None), ("search", options.minutes))
        }
        for title, run in runs.items():
            scores = [run.metrics[part]["micro_f1"] for part in ("valid", "test")]
            rows.append([name, f"textclf {title}", round(run.cost.seconds), *scores])
        autotune = {"fastText": [{"autotuneDuration": round(60 * options.minutes)}]}
        for point in rivals_of(name, runs["train"], autotune):
            rows.append([name, "fastText autotune", round(point.seconds), point.valid, point.test])
    terminal.table(["corpus", "contender", "seconds", "valid micro-F1", "test"], rows, left=(0, 1))


if __name__ == "__main__":
    main()
