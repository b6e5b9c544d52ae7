"""Score a trained run, or another model's predictions, on labelled documents."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO, Any

import orjson

from textclf import console
from textclf.config import Config
from textclf.corpus.document import Document
from textclf.corpus.files import find_files
from textclf.corpus.reader import Reader
from textclf.errors import ConfigError, DataError
from textclf.inference.classifier import Classifier
from textclf.inference.exported import is_export
from textclf.inference.model import MAIN
from textclf.report import PAGE
from textclf.report.contents import Part, Report
from textclf.report.writer import write_report
from textclf.scoring.outcome import label_matrix
from textclf.shards.folder import Shards
from textclf.storage import user_path
from textclf.workflows import runs
from textclf.workflows.comparison import Predictions
from textclf.workflows.goals import unreachable
from textclf.workflows.heads import Scoreboard, score_heads
from textclf.workflows.loading import open_run
from textclf.workflows.reading import read_all, training_layout
from textclf.workflows.sharding import shards_of

Documents = Callable[[], Iterable[Document]]  # each call starts them again
_THEIRS, _OURS = "predictions", "run"


def run(config: Config) -> None:
    source = config.input or config.data.path or config.data.test_path
    if not (source or config.predictions or config.shard.dir):
        raise ConfigError("There is nothing to score. Name a labelled file with data.path=FILE.")
    files = find_files(source, "input" if config.input else "data.path") if source else []
    stands_alone = config.predictions and (source or config.shard.dir) and not config.run
    folder = None if stands_alone else runs.find_run(config.run)
    output = user_path(config.output) if config.output else None
    if output and ((output / runs.MODEL).exists() or is_export(output)):
        raise ConfigError(f"output={output} is a run, whose scores stay. Name another folder.")
    facts: dict[str, Any] = {}
    with ExitStack() as stack:
        theirs = stack.enter_context(Predictions(config)) if config.predictions else None
        documents: Documents
        if source:
            reader = Reader(files, config.data, like=training_layout(folder) if folder else None)
            scratch = stack.enter_context(tempfile.TemporaryFile())
            name, documents = Path(source).name, _kept(read_all(reader, config), scratch)
            facts["rows"], known = dict(reader.counts), []
        else:
            shards = _shards(folder, config)
            name = _held_out(shards, theirs)
            documents, known = partial(shards.documents, name), shards.labels
        classifier = open_run(folder, config) if folder else None
        if classifier:
            labels = classifier.labels
        else:
            assert theirs
            labels = sorted({*known, *theirs.labels, *(n for d in documents() for n in d.labels)})
        part = evaluate(documents, labels, classifier, theirs)
    metrics = part.heads[MAIN] | facts | {k: v for k, v in part.heads.items() if k != MAIN}
    notes = _unknown_note("given", metrics["unknown_labels"])
    notes += _unknown_note("predicted", metrics.get("unknown_predicted_labels", {}))
    for note in notes:
        console.warn(note)
    subject = _THEIRS if theirs else "blend"
    runs.show_scores({name: part.heads}, subject)
    report = Report(
        f"{Path(config.predictions or str(folder)).absolute().name} on {name}",
        labels,
        {name: part},
        subject,
        is_tuned=bool(folder) and not source and name == "valid",
        history=runs.read_metrics(folder) if folder and not (theirs or is_export(folder)) else {},
        settings=runs.read_settings(folder) if folder and not theirs else {},
        notes=notes,
    )
    _save(report, metrics, output)


def evaluate(
    documents: Documents,
    labels: list[str],
    classifier: Classifier | None,
    theirs: Predictions | None = None,
) -> Part:
    """Score each of a classifier's heads, or else predictions and the classifier beside them."""
    truth, unknown = label_matrix((document.labels for document in documents()), labels)
    if not truth.shape[0]:
        raise DataError("There are no documents to score. Check data.path.")
    board = Scoreboard(_THEIRS if theirs else "blend")
    facts: dict[str, Any] = {"unknown_labels": dict(unknown.most_common())}
    if theirs:
        with theirs.outcome(documents(), labels, truth) as (outcome, strange):
            board.add(MAIN, outcome)
        facts["unknown_predicted_labels"] = dict(strange.most_common())
    if classifier:
        heads = {_OURS: classifier.model.heads[MAIN]} if theirs else classifier.model.heads
        score_heads(board, heads, classifier, documents(), truth)
        facts["unreachable_labels"] = unreachable(classifier.model)
    part = board.part(documents())
    part.heads[MAIN] |= facts
    return part


def _kept(documents: Iterable[Document], file: IO[bytes]) -> Documents:
    file.writelines(orjson.dumps(document[:3]) + b"\n" for document in documents)

    def again() -> Iterator[Document]:
        file.seek(0)
        for id_, text, labels in map(orjson.loads, file):
            yield Document(id_, text, tuple(labels))

    return again


def _shards(folder: Path | None, config: Config) -> Shards:
    shards = Shards.open(user_path(config.shard.dir)) if config.shard.dir else None
    shards = shards or (shards_of(folder) if folder else None)
    if not shards:
        raise DataError(
            f"The shards that {folder} was trained on cannot be found. Name them with "
            "shard.dir=FOLDER, or a labelled file with data.path=FILE."
        )
    shards.verify()
    return shards


def _held_out(shards: Shards, theirs: Predictions | None) -> str:
    """Prefer the test part, unless the predictions are for the validation part."""
    if "test" not in shards.manifest["splits"]:
        return "valid"
    return max(
        ("test", "valid"), key=lambda name: theirs.coverage(shards.documents(name)) if theirs else 0
    )


def _unknown_note(kind: str, unknown: Mapping[str, int]) -> list[str]:
    note = (
        f"{len(unknown):,} labels, {kind} {Counter(unknown).total():,} times, are unknown to the "
        f"model and left out of the scores: {', '.join(list(unknown)[:10])}. "
        "Check their spelling, or train on data that has them."
    )
    return [note] if unknown else []


def _save(report: Report, metrics: Mapping[str, Any], output: Path | None) -> None:
    try:
        folder = output or runs.new_run_folder(None, "evaluation")
    except OSError as error:  # The scores are printed, and no file was asked for.
        console.warn(f"No report: {error.filename}: {error.strerror}. Add output=FOLDER.")
        return
    write_report(folder, report)
    runs.write_metrics(folder, metrics)
    console.say(f"Wrote {folder / PAGE} and {runs.METRICS}.")
