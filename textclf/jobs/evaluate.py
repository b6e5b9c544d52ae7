"""Score a run, or another model's predictions, on labelled documents."""

import re
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from textclf import native
from textclf.config import Config, as_list
from textclf.corpus.checks import check_blanks
from textclf.corpus.files import find_files
from textclf.corpus.label_files import read_relabelling
from textclf.corpus.layout import Layout
from textclf.corpus.reader import Reader
from textclf.corpus.relabelling import LabelUses, Relabelling, spelling_notes
from textclf.corpus.revisions import Revisions
from textclf.corpus.source import UNLABELLED
from textclf.corpus.spool import Spool
from textclf.corpus.tools.suggestions import REASON
from textclf.datasets.blanks import settle_blanks
from textclf.datasets.dataset import Dataset
from textclf.datasets.shards import Shards
from textclf.errors import ConfigError, DataError
from textclf.evaluation import evaluating
from textclf.evaluation.copies import Copies
from textclf.evaluation.evaluating import unknown_label_notes
from textclf.evaluation.labelled import LabelledDocuments
from textclf.evaluation.predictions import Predictions
from textclf.jobs.inputs import open_revisions, output_folder, read_all
from textclf.model.bundle import Bundle
from textclf.model.model import Model
from textclf.report import PAGE
from textclf.report.contents import Report
from textclf.report.writer import report_files, write_report
from textclf.runs.finding import HOME, learnt_texts, named_or_newest, new_folder, open_bundle
from textclf.runs.side_files import side_files
from textclf.runs.stored_model import StoredModel
from textclf.scoring.verdict import judge
from textclf.system import log
from textclf.system.outputs import Output
from textclf.system.permissions import no_more_readable_than
from textclf.system.scratch import scratch_folder
from textclf.system.storage import user_path, write_json
from textclf.text.identity import KeySet

# The first that is given names the file, so the keys of a training score its held-out part.
_FILE_KEYS = ("input", "data.test_path", "data.valid_path", "data.path")
_METRICS, _METRICS_VERSION = "metrics.json", 1
_METRICS_START = re.compile(rb'{\n "format_version": 1,\n "documents": \d+,\n "micro_f1": ')
_MOST_UNKNOWN_LABELS = 10_000


class _Truth(NamedTuple):
    """The documents to score, and where they stand."""

    labelled: LabelledDocuments
    relabelling: Relabelling  # that their labels went through
    rows: dict[str, int] | None = None  # what became of a file's rows
    is_tuned_on: bool = False
    has_test_part: bool = False
    notes: tuple[str, ...] = ()
    learnt: int = 0  # documents that were left out, since the model was trained on them
    copies: Copies | None = None  # where the run's own shards tell them


def evaluate(config: Config) -> Report:
    """Score a model, or another model's predictions, and write a report."""
    file_key = next((key for key in _FILE_KEYS if config.flat()[key]), None)
    names_truth = bool(file_key or config.shard.dir)
    needs_model = config.run or not (config.predictions and names_truth)
    source = named_or_newest(config.run) if needs_model else None
    keys = config.flat()
    given = [key for key in (*_FILE_KEYS, "predictions") if keys[key]]
    if config.input and len({*given} & {*_FILE_KEYS}) > 1:
        raise ConfigError(f"Both input and {given[1]} name a file to score. Leave one of them out.")
    files = [path for key in given for path in find_files(keys[key], key)]
    output = output_folder(config, source, files, _outputs)
    with ExitStack() as stack:
        bundle = (
            open_bundle(source, config, with_dropped=not config.predictions) if source else None
        )
        shards = None if file_key else _shards(source, config)
        texts = [*files, *side_files(keys), *(shards.text_files() if shards else ())]
        stack.enter_context(no_more_readable_than(texts, output or HOME))

        if shards:
            theirs = Predictions(config, shards.manifest.layout) if config.predictions else None
            truth = _from_shards(Dataset.of(shards), source, bundle, theirs)
        else:
            scratch = stack.enter_context(scratch_folder())
            truth, layout = _from_file(file_key or "", source, config, scratch, bundle)
            theirs = Predictions(config, layout) if config.predictions else None
        if source and bundle and not truth.labelled.held_out_logits:
            truth = _without_learnt(truth, source, bundle)
        report = _score(truth, source, bundle, theirs)
        for note in report.notes:
            log.warn(note)
        _save(report, _metrics(report, truth), output)
    return report


def _metrics(report: Report, truth: _Truth) -> dict[str, Any]:
    """Return the content of the evaluation's metrics.json."""
    [part] = report.parts.values()
    main, rivals, subject = part.standings
    metrics: dict[str, Any] = {**main, "rows": truth.rows} if truth.rows else {**main}
    metrics["learnt_documents"] = truth.learnt
    if part.review_curve:
        metrics["review_curve"] = part.review_curve
    return metrics | {name: rival.to_stored(subject) for name, rival in rivals.items()}


def _outputs(folder: Path) -> list[Output]:
    return [
        Output(folder / _METRICS, "an evaluation's scores", _METRICS_START),
        *report_files(folder),
    ]


def _from_file(
    key: str, source: StoredModel | None, config: Config, scratch: Path, bundle: Bundle | None
) -> tuple[_Truth, Layout | None]:
    """Read a file's labelled documents, whose labels become what they became in training."""
    paths = as_list(config.flat()[key])
    reader = open_revisions([find_files(path, key) for path in paths], source, config)
    documents = (batch[batch.is_labelled] for batch in read_all(reader, config))
    if others := [k for k in _FILE_KEYS if k != key and config.flat()[k]]:
        log.info(f"Scoring {key}. To score {others[-1]} instead, name that alone.")
    written = LabelledDocuments.of(Path(paths[0]).name, Spool.write(documents, scratch))
    relabelling, layout = read_relabelling(config.labels), reader.layout
    if bundle:
        relabelling = bundle.relabelling.override(relabelling)
    uses = LabelUses.of(written.labels)
    relabelling = relabelling.respelt(uses, bundle.model.labels if bundle else (), layout)
    notes = [
        *spelling_notes({n: to for n, to in relabelling.spellings.items() if n in uses.counts})
    ]
    trained_on = source.layout() if source else None
    usual = trained_on.settled_blanks if trained_on else None
    answered = _without_blanks(written, reader, relabelling, usual, notes)
    typical = _without_suggested(answered, notes)
    if not typical:
        raise DataError(f"There are no documents to score. Check {key}.")
    labelled = replace(typical, labels=relabelling.map(typical.labels))
    return _Truth(labelled, relabelling, dict(reader.counts), notes=tuple(notes)), layout


def _without_blanks(
    labelled: LabelledDocuments,
    reader: Reader | Revisions,
    relabelling: Relabelling,
    usual: str | None,
    notes: list[str],
) -> LabelledDocuments:
    """Leave out the documents with blank labels, if they are unlabelled, and add to `notes`.

    usual: what a blank turned out to mean in the model's own corpus
    """

    written_blank = labelled.column(lambda own: own.is_blank)
    blanks = written_blank | labelled.labels.where(relabelling.is_missing)
    check_blanks(reader.accounts, int((blanks & ~written_blank).sum()), reader.layout)
    meaning = reader.layout.blank_labels if reader.layout else None
    if not meaning:
        says_none = ~labelled.labels.where(bool) & ~blanks
        meaning, reasons = settle_blanks(
            labelled.name, blanks, says_none, labelled.documents, usual
        )
        notes += reasons
    return labelled[~blanks] if meaning == UNLABELLED else labelled


def _without_suggested(labelled: LabelledDocuments, notes: list[str]) -> LabelledDocuments:
    """Leave out the documents that were chosen for being hard, and add to `notes`."""
    is_hard = labelled.column(lambda own: own.is_suggested)
    if not is_hard.any():
        return labelled
    if is_hard.all():
        raise DataError(
            f"Every document of {labelled.name} was chosen for being hard, so a score on them "
            "would be too low. Train on them, and score documents that were drawn at random. An "
            "audit's sheet is scored by audit, as its data.path. To "
            f"score these all the same, delete their column {REASON}."
        )
    notes.append(
        f"{is_hard.sum():,} of these {len(is_hard):,} documents were chosen for being hard. The "
        f"scores are those of the other {(~is_hard).sum():,}."
    )
    return labelled[~is_hard]


def _shards(source: StoredModel | None, config: Config) -> Shards:
    own = source.shards() if source else None
    shards = Shards.open(user_path(config.shard.dir)) if config.shard.dir else own
    if not shards:
        raise DataError(
            f"The shards that {source and source.folder} was trained on cannot be found. Name them "
            "with shard.dir=FOLDER, or a labelled file with data.path=FILE."
        )
    shards.verify()
    return shards


def _from_shards(
    dataset: Dataset, source: StoredModel | None, bundle: Bundle | None, theirs: Predictions | None
) -> _Truth:
    """Take the test part, unless there is none or the predictions are for the validation part."""
    shards, splits = dataset.shards, dataset.shards.manifest.splits
    parts = [
        LabelledDocuments.of_part(dataset, name) for name in ("test", "valid") if name in splits
    ]
    labelled = max(parts, key=theirs.coverage) if theirs else parts[0]
    record = source.training_record() if source else None
    is_runs_own = bool(record and record.settings.shards.fingerprint == shards.manifest.fingerprint)
    if source and labelled.name == "valid" and source.hides_learnt_validation(shards):
        raise _all_learnt(labelled)
    is_tuned_on = is_runs_own and labelled.name == "valid"
    scored = dataset.part(labelled.name)
    if is_tuned_on and source and (held_out := source.held_out(dataset)):
        documents, logits = held_out
        rows = dataset.part("valid").has(documents) | (theirs is None)
        logits = {name: own[rows] for name, own in logits.items()}
        scored = documents[rows]
        labelled = replace(
            LabelledDocuments.of("valid", scored), source=labelled.source, held_out_logits=logits
        )
    relabelling = shards.manifest.relabelling
    if bundle and not is_runs_own:
        uses, known = LabelUses(Counter(shards.manifest.labels), set()), bundle.model.labels
        relabelling = bundle.relabelling.override(relabelling).respelt(uses, known, None)
        labelled = replace(labelled, labels=relabelling.map(labelled.labels))
    truth = _Truth(labelled, relabelling, None, is_tuned_on, "test" in splits)
    if not (is_runs_own and source):
        return truth
    learnt_parts = ("train",) if is_tuned_on else source.learnt_parts
    return truth._replace(copies=Copies.of_part(scored, dataset.part(*learnt_parts)))


def _without_learnt(truth: _Truth, source: StoredModel, bundle: Bundle) -> _Truth:
    """Leave out the documents that the model has learnt, on which any model scores well."""
    labelled, learnt = truth.labelled, learnt_texts(source, bundle)
    if learnt is None:
        note = (
            f"{source.folder} is from an earlier textclf, and does not know which documents it has "
            "learnt. Any of those among these flatter the scores."
        )
        return truth._replace(notes=(*truth.notes, note))
    seen = KeySet(learnt)
    is_learnt = labelled.column(lambda own: seen.has(own.texts))
    if not is_learnt.any():
        return truth
    if is_learnt.all():
        raise _all_learnt(labelled)
    note = (
        f"The model was trained on {is_learnt.sum():,} of these {len(is_learnt):,} documents. The "
        f"scores are those of the other {(~is_learnt).sum():,}."
    )
    return truth._replace(
        labelled=labelled[~is_learnt],
        copies=None,
        notes=(*truth.notes, note),
        learnt=int(is_learnt.sum()),
    )


def _all_learnt(labelled: LabelledDocuments) -> DataError:
    return DataError(
        f"The model was trained on every document of {labelled.name}, so a score on them would say "
        "nothing. Name other documents with data.path=FILE. For the scores that were held out in "
        "training, name the run with run=FOLDER and leave the file out."
    )


def _score(
    truth: _Truth,
    source: StoredModel | None,
    bundle: Bundle | None,
    theirs: Predictions | None,
) -> Report:
    labelled, model = truth.labelled, bundle.model if bundle else None
    given = set[str]().union(*labelled.labels.values)
    if theirs:
        theirs.relabel(truth.relabelling, [*(model.labels if model else ()), *sorted(given)])
    if model:
        labels = model.labels
        if len(given - {*labels}) > (most := max(_MOST_UNKNOWN_LABELS, len(labels))):
            raise DataError(
                f"{labelled.name} has over {most:,} labels that the model does not "
                "know. Check data.label_column and data.label_separator."
            )
    else:
        predicted = theirs.labels - truth.relabelling.implied(theirs.labels) if theirs else set()
        labels = sorted(given.union(labelled.known_labels, predicted))
    cut_notes = _cut_notes(labelled, model) if model else []
    if model and model.feature_columns and isinstance(labelled.documents, Spool):
        for batch in labelled.documents.batches():
            model.check_cells(batch)
    learnt = source.learnt_documents() if source and not native.obstacle() else None
    copies = truth.copies or Copies.of_documents(labelled.documents.batches(), learnt)
    if theirs:
        part = evaluating.compare(labelled, copies, labels, theirs, model)
    else:
        assert bundle  # `evaluate` has seen to that
        part = evaluating.evaluate(labelled, copies, bundle)
    notes = [*truth.notes, *(theirs.notes if theirs else ()), *cut_notes]
    record = source.training_record() if source and not theirs else None
    expected = record.metrics.expected_micro_f1 if record and not truth.is_tuned_on else None
    outlook = list(judge(part.standings.main, "documents", expected))
    if source and bundle and bundle.ranking and not (learnt or truth.copies):
        outlook.append(
            "Near copies of learnt texts were not looked for, and would flatter this score. That "
            "needs the run with its shards, and the full package."
        )
    scored = user_path(theirs.name if theirs else source.folder if source else "").absolute().name
    report = Report(
        f"{scored} on {labelled.name}",
        labels,
        {labelled.name: part},
        is_tuned=truth.is_tuned_on,
        has_test_part=truth.has_test_part,
        notes=notes + unknown_label_notes(part),
        outlook=outlook,
        rule=bundle.policy.sentences() if bundle and not theirs else (),
    )
    if not (source and record):
        return report
    settings, metrics = record
    return replace(
        report,
        history=metrics.history,
        settings=settings,
        learning_curve=metrics.learning_curve,
        column_gains=metrics.column_gains,
        run=source.folder.absolute(),
    )


def _cut_notes(labelled: LabelledDocuments, model: Model) -> list[str]:
    pieces = model.pieces(own.texts for own in labelled.documents.batches())
    return model.cut_notes(sum(map(model.count_cut, pieces), Counter()), len(labelled))


def _save(report: Report, metrics: dict[str, Any], folder: Path | None) -> None:
    try:
        folder = folder or new_folder("evaluation")
    except OSError as error:  # The scores are returned, and no report was asked for.
        log.warn(f"No report: {error.filename}: {error.strerror}. Add output=FOLDER.")
        return
    write_json(folder / _METRICS, _METRICS_VERSION, metrics)
    write_report(folder, report)
    for output in _outputs(folder):
        output.leave_receipt()
    log.info(f"Wrote {folder / _METRICS}.\nWrote {folder / PAGE}.")
