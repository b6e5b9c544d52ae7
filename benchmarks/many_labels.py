"""The default recipe beside Parabel, a label tree, on a corpus with thousands of labels."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import textclf
from benchmarks.classic_rivals import read
from benchmarks.runs import parser_of_runs, run_command, timed_run
from textclf.cli import terminal

_SCORES = {"p@1": "precision_at_1", "ndcg@20": "ndcg_at_20", "micro_f1": "micro_f1"}


def main() -> None:
    parser = parser_of_runs("many_labels", __doc__)
    parser.add_argument(
        "--rival",
        type=Path,
        default=Path("../shared/yardstick/label_tree.py"),
        help="a script that takes a corpus's folder and `parabel`, and prints its figures as JSON",
    )
    options = parser.parse_args()
    corpus, kept = options.corpora / "congress", options.out / "parabel.json"
    run = timed_run(options.out, options.corpora, "congress", "auto")
    if not kept.exists():
        printed = subprocess.check_output([sys.executable, options.rival, corpus, "parabel"])
        kept.write_bytes(printed.splitlines()[-1])
    theirs, test = json.loads(kept.read_bytes()), run.metrics["test"]
    with tempfile.TemporaryDirectory() as folder:
        keys = [f"input={corpus / 'test.jsonl.gz'}", f"output={folder}/out.jsonl"]
        rate = test["documents"] / run_command(["predict", f"run={run.folder}", *keys]).seconds
    model, texts = textclf.load(run.folder), [text for text, _ in read([f"{corpus}/test.jsonl.gz"])]
    start = time.perf_counter()
    model.predict(texts, top_k=100)
    loaded_rate = len(texts) / (time.perf_counter() - start)
    size = sum(path.stat().st_size for path in run.folder.glob("model/*")) / 1e6
    rows: list[Sequence[object]] = [
        ["Seconds from the raw file", round(run.cost.seconds), theirs["seconds"]],
        *((name, f"{100 * test[key]:.1f}", str(theirs[name])) for name, key in _SCORES.items()),
        ["macro_f1", f"{100 * test['macro_f1']:.1f}", ""],
        ["Documents/s, once loaded", round(loaded_rate), theirs["documents_per_second"]],
        ["Documents/s, the whole command", round(rate), ""],
        ["Peak MB", run.cost.peak_memory_mb, theirs["peak_mb"]],
        ["The model's MB", round(size), theirs["model_mb"]],
    ]
    terminal.table(["congress", "textclf", "Parabel"], rows)


if __name__ == "__main__":
    main()
