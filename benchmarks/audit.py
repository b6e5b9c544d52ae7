"""How well `audit` estimates shares and finds a new subject, and how long it takes.

python -m benchmarks.audit [--parts shares groups time] [--names arxiv reuters]
"""

import shutil
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.runs import parser_of_runs, run_command, shards_of, timed_run
from textclf.auditing.findings import Audit, find, with_checks
from textclf.auditing.members import find_members
from textclf.auditing.survey import Survey, survey
from textclf.corpus.documents import Document, Documents
from textclf.datasets.dataset import Dataset
from textclf.datasets.shards import Shards
from textclf.members.base import Hardware
from textclf.model.bundle import Bundle
from textclf.runs.run import Run
from textclf.scoring.comparison import agreement
from textclf.scoring.scores import label_matrix
from textclf.system.sheets import json_line

_SIZE, _CHECKED = 2000, 200
_COMMON, _MOVED, _FACTOR = 15, 5, 5
_WITHHELD, _NEW_SHARE, _PURITY, _FIRST_GROUPS = 10, 0.05, 0.7, 3
_MOST_LEARNT, _NULL_SAMPLES, _MILLION = 20_000, 20, 1_000_000


class Corpus(NamedTuple):
    name: str
    run: Path
    bundle: Bundle
    dataset: Dataset

    def part(self, name: str, most: int = 25_000) -> Documents:
        return Documents.concat(list(self.dataset.part(name).sample(most).batches()))


def audit_of(bundle: Bundle, documents: Documents) -> tuple[Audit, Survey]:
    surveyed = survey(bundle, [documents], has_ids=False, drawn=_CHECKED)
    return find("", bundle, surveyed, None), surveyed


def share_errors(corpus: Corpus, trials: int) -> str:
    """Move the shares of some common labels, and estimate them in four ways."""
    bundle, test, rng = corpus.bundle, corpus.part("test"), np.random.default_rng(0)
    truth, model = label_matrix(test.labels, bundle.model.labels)[0], bundle.model
    common, errors, held = np.argsort(-truth.sum(axis=0))[:_COMMON], [], []
    for _ in range(trials):
        moved = rng.choice(common, _MOVED, replace=False)
        weights = np.exp(truth[:, moved] @ rng.uniform(-1, 1, _MOVED) * np.log(_FACTOR))
        rows = rng.choice(len(test), _SIZE, p=weights / weights.sum())
        documents, right = test[rows], truth[rows][:, moved]
        alone, surveyed = audit_of(bundle, documents)
        given = list(surveyed.draw.documents.labels)[:_CHECKED]
        checked = with_checks(alone, bundle, surveyed.sums, surveyed.draw, given)
        shares, at_random = right.mean(axis=0), right[:_CHECKED].mean(axis=0)
        found = alone.counted[moved], alone.shares[0][moved], at_random, checked.shares[0][moved]
        errors.append([abs(own - shares).mean() for own in found])
        chosen = model.rule.choose(model.scores(documents.texts)).names(model.labels)
        score = agreement(zip(chosen, documents.labels, strict=True))
        assert checked.check
        ends = [(own.shares.low[moved], own.shares.high[moved], shares) for own in (alone, checked)]
        ends.append((*checked.check.micro_f1[1:], np.array(score)))
        held.append([np.mean((low <= true) & (true <= high)) for low, high, true in ends])
    counting, ours, random, with_rows = 100 * np.mean(errors, axis=0)
    coverage = " | ".join(f"{own:.0%}" for own in np.mean(held, axis=0))
    return f"{ours:.2f} | {counting:.2f} | {with_rows:.2f} | {random:.2f} | {coverage}"


def false_alarms(bundle: Bundle, test: Documents) -> int:
    """Count the random samples that get a new group or a warning."""
    rng = np.random.default_rng(0)
    samples = (test[rng.permutation(len(test))[:_SIZE]] for _ in range(_NULL_SAMPLES))
    return sum(bool(audit_of(bundle, own)[1].drift.warning()) for own in samples)


def withheld_labels(corpus: Corpus, out: Path) -> Iterator[tuple[str, bool]]:
    """Train without each of some labels in turn, and tell whether its documents form a group."""
    rng, wanted = np.random.default_rng(0), int(_NEW_SHARE * _SIZE)
    train, test = corpus.part("train", _MOST_LEARNT), corpus.part("test")
    every = Documents.concat([test, train])
    counts = Counter(chain(*every.labels))
    fitting = [n for n, count in counts.most_common() if wanted <= count <= _NEW_SHARE * len(every)]
    for label in fitting[:_WITHHELD]:
        learnt, usual, new = (
            own[own.labels.where(lambda names: label in names) == has]  # noqa: B023
            for own, has in ((train, False), (test, False), (every, True))
        )
        run = out / f"{corpus.run.name}-without-{fitting.index(label)}"
        if not Run(run).is_finished:
            write_documents(file := out / "withheld.jsonl", iter(learnt))
            keys = f"data.path={file}", f"run={run}", f"shard.dir={shards_of(run)}"
            run_command(["train", "model=linear", *keys])
        usual = usual[rng.permutation(len(usual))[: _SIZE - wanted]]
        documents = Documents.concat([new[: len(usual) * wanted // (_SIZE - wanted)], usual])
        groups = audit_of(Run(run).load_bundle(Hardware()), documents)[1].drift.new_groups()
        members = find_members(groups, [documents], 1)[:_FIRST_GROUPS] if groups else []
        new_ids = set(new.ids)
        purities = (np.mean([id_ in new_ids for id_ in own.ids]) for own in members)
        yield label, bool(max(purities, default=0) >= _PURITY)


def write_documents(path: Path, documents: Iterator[Document]) -> None:
    with path.open("wb") as file:
        for number, own in enumerate(documents):
            file.write(json_line({"id": f"d{number}", "text": own.text, "labels": own.labels}))


def times(corpus: Corpus, out: Path, size: int) -> str:
    """Time both commands on a file in which a twentieth of the texts is on a new subject."""
    test, rng = corpus.part("test"), np.random.default_rng(0)
    words = ["oven", "dough", "yeast", "flour", "crust", "knead", "loaf", "butter", "bake", "rye"]
    documents = (
        Document("", " ".join(rng.choice(words, 40))) if rng.random() < _NEW_SHARE else own
        for _ in range(size // len(test) + 1)
        for own in test
    )
    write_documents(file := out / "month.jsonl", (next(documents) for _ in range(size)))
    keys = f"run={corpus.run}", f"input={file}", "overwrite=true"
    predict = run_command(["predict", *keys, f"output={out / 'labelled.jsonl'}"])
    audit = run_command(["audit", *keys, f"output={out / 'month'}"])
    shutil.rmtree(out / "month")
    for path in (file, out / "labelled.jsonl"):
        path.unlink()
    return " | ".join(f"{own.seconds:.1f} s, {own.peak_memory_mb} MB" for own in (audit, predict))


def main() -> None:
    parser = parser_of_runs("audit", __doc__)
    parser.add_argument("--parts", nargs="+", default=["shares", "groups", "time"])
    parser.add_argument(
        "--names", nargs="+", default=["arxiv", "reuters", "reuters/train.jsonl.gz"]
    )
    parser.add_argument("--trials", type=int, default=60)
    options = parser.parse_args()
    corpora = []
    for name in options.names:
        run = timed_run(options.out, options.corpora, name, "auto").folder
        dataset = Dataset.of(Shards.open(shards_of(run)))
        corpora.append(Corpus(name, run, Run(run).load_bundle(Hardware()), dataset))
    if "shares" in options.parts:
        print("| | Error | Counting | Checked | Random rows | Held | Held, checked | F1 held |")
        for own in corpora:
            print(f"| {own.name} | {share_errors(own, options.trials)} |", flush=True)
    if "groups" in options.parts:
        print(f"| | Withheld labels found | False alarms in {_NULL_SAMPLES} |")
        for own in corpora:
            found = dict(withheld_labels(own, options.out))
            missed = " ".join(label for label, is_found in found.items() if not is_found)
            alarms = false_alarms(own.bundle, own.part("test"))
            print(f"| {own.name} | {sum(found.values())} of {len(found)} {missed} | {alarms} |")
    if "time" in options.parts:
        print("| Documents | audit | predict |")
        for size in (_SIZE, _MILLION):
            print(f"| {size:,} | {times(corpora[0], options.out, size)} |", flush=True)


if __name__ == "__main__":
    main()
