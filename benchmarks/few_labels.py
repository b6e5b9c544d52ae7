"""What unlabelled texts, distillation, feature columns and descriptions add to few labels.

Each run is kept under --out, so this carries on where it stopped.
"""

import argparse
import json
import random
import statistics
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from benchmarks.classic_rivals import read
from benchmarks.runs import TimedRun, parser_of_runs, run_command, timed_run
from textclf.cli import terminal
from textclf.text.identity import document_key

Row = tuple[str, str, str]  # the work, the figure with the help, and the figure without it
Train = Callable[..., list[TimedRun]]

_POOLS = {"arxiv": "part*", "reuters": "train*", "goemotions": "train*"}
_UNLABELLED = 20_000
_COLUMNS = "data.feature_columns=[committees,kind,state,cosponsors,introduced]"


def _unlabelled_key(corpora: Path, name: str, out: Path) -> str:
    """Draw texts of the whole corpus that are in neither part of its small sample."""
    path = out / f"unlabelled-{name}.jsonl"
    if not path.exists():
        parts = [str(part) for part in (corpora / "few" / name).iterdir()]
        used = {document_key(text) for text, _ in read(parts)}
        files = sorted(map(str, (corpora / name).glob(_POOLS[name])))
        texts = [text for text, _ in read(files) if document_key(text) not in used]
        drawn = random.Random(0).sample(texts, min(len(texts), _UNLABELLED))
        path.write_text("".join(json.dumps({"text": text}) + "\n" for text in drawn))
    return f"data.unlabelled_path={path}"


def _cell(runs: Sequence[TimedRun]) -> str:
    score = 100 * statistics.fmean(run.metrics["test"]["micro_f1"] for run in runs)
    return f"{score:.1f} in {statistics.median(run.cost.seconds for run in runs):.1f} s"


def _unlabelled(train: Train, options: argparse.Namespace) -> Iterator[Row]:
    for name in _POOLS:
        key = _unlabelled_key(options.corpora, name, options.out)
        helped = _cell(train(f"few/{name}", "unlabelled", key))
        yield f"few/{name} with unlabelled texts", helped, _cell(train(f"few/{name}", ""))
        if options.released:
            released = train(f"few/{name}", "", checkout=options.released)
            yield "The same, against the other checkout", helped, _cell(released)


def _distilled(train: Train, options: argparse.Namespace) -> Iterator[Row]:
    for name in _POOLS:
        keys = _unlabelled_key(options.corpora, name, options.out), "train.distill=true"
        runs = train(f"few/{name}", "distilled", *keys, recipe="pretrained")
        teachers = [run.metrics["teacher"] for run in runs]
        score = 100 * statistics.fmean(teacher["micro_f1"]["test"] for teacher in teachers)
        factor = statistics.median(
            teacher["student_documents_per_second"] / teacher["documents_per_second"]
            for teacher in teachers
        )
        student = f"{_cell(runs)}, predicting {factor:.0f} times as fast"
        yield f"few/{name} distilled, against its teacher", student, f"{score:.1f}"


def _columns(train: Train, _options: argparse.Namespace) -> Iterator[Row]:
    helped, plain = train("referrals", "columns", _COLUMNS), train("referrals", "")
    yield "referrals with five columns", _cell(helped), _cell(plain)


def _descriptions(_train: Train, options: argparse.Namespace) -> Iterator[Row]:
    corpus = options.corpora / "banking"
    with tempfile.TemporaryDirectory() as folder:
        texts = [json.dumps({"text": text}) for text, _ in read([f"{corpus}/train.jsonl.gz"])]
        Path(folder, "texts.jsonl").write_text("\n".join(texts))
        keys = [f"data.path={folder}/texts.jsonl", f"labels.descriptions={corpus}/descriptions.csv"]
        cost = run_command(["train", *keys, f"run={folder}/run"])
        keys = [f"data.path={corpus}/test.jsonl.gz", f"output={folder}/scores"]
        run_command(["evaluate", *keys, f"run={folder}/run"])
        test = json.loads(Path(folder, "scores/metrics.json").read_bytes())
    scores = f"{100 * test['micro_f1']:.1f} in {cost.seconds:.1f} s"
    yield "banking from descriptions", f"{scores}, P@1 {100 * test['precision_at_1']:.1f}", ""


_PARTS = {
    "unlabelled": _unlabelled,
    "distilled": _distilled,
    "columns": _columns,
    "descriptions": _descriptions,
}


def main() -> None:
    parser = parser_of_runs("few_labels", __doc__)
    parser.add_argument("--released", type=Path, help="another checkout, to be timed as a rival")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=list(_PARTS))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)

    def train(
        name: str, kind: str, *keys: str, recipe: str = "auto", checkout: Path | None = None
    ) -> list[TimedRun]:
        out, seeds = options.out / kind, range(1, options.seeds + 1)
        return [
            timed_run(out, options.corpora, name, recipe, seed, checkout, more_keys=keys)
            for seed in seeds
        ]

    rows = [row for part in options.parts for row in _PARTS[part](train, options)]
    terminal.table(["test micro-F1", "with", "without"], rows)


if __name__ == "__main__":
    main()
