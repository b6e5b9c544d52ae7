"""Label one text, or the documents of files or of standard input."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from textclf.config import Config
from textclf.corpus.documents import Documents
from textclf.corpus.file_group import FileGroup, Findings
from textclf.corpus.own_columns import column_types, own_rows
from textclf.corpus.reader import Reader
from textclf.corpus.rejects import rejecting
from textclf.corpus.spool import Spool
from textclf.errors import ConfigError
from textclf.jobs.inputs import STREAM, Input, files_read, input_files, open_input
from textclf.jobs.labelling import (
    LabelledBlock,
    Labeller,
    LabellingJob,
    PredictionSummary,
    answer,
    label_on_cluster,
)
from textclf.model.answers import Prediction
from textclf.model.bundle import Bundle
from textclf.model.drift import DriftMonitor
from textclf.model.model import Model
from textclf.model.prediction_files import BARE_START, OutputColumns, writing
from textclf.runs.finding import named_or_newest, open_bundle
from textclf.runs.stored_model import StoredModel
from textclf.system import log, ray, workbooks
from textclf.system.file_formats import JSON_LINES, PARQUET, WORKBOOK, format_of
from textclf.system.outputs import Output
from textclf.system.permissions import no_more_readable_than
from textclf.system.scratch import scratch_folder
from textclf.system.storage import user_path


def predict(config: Config) -> Prediction | PredictionSummary:
    """Return the prediction for one text. Those of more are written as a stream, and summed up."""
    if config.top_k and config.top_k < config.threshold.min_labels:
        raise ConfigError("top_k is less than threshold.min_labels. Leave one of them out.")
    source = named_or_newest(config.run)
    path = None if config.output in (None, STREAM) else user_path(config.output or "")
    output, files = Output(path, "a file of predictions", BARE_START), input_files(config)
    format_of(path)  # refuses an ending that would mislead
    output.check(files_read(config, source, files, path), config.overwrite)
    with no_more_readable_than(files, path or Path()):
        documents = open_input(config, source, files)
        bundle = open_bundle(source, config)
        if config.text is None or config.output:
            return _label_all(documents, source, bundle, config, output)
    model, [[document]] = bundle.model, documents.groups
    [prediction] = answer(model, document, config).predictions()
    for note in model.cut_notes(model.count_cut(document.texts), 1):
        log.info(note)
    return prediction


def _label_all(
    documents: Input, source: StoredModel, bundle: Bundle, config: Config, output: Output
) -> PredictionSummary:
    model, path, format_ = bundle.model, output.path, format_of(output.path)
    summary = PredictionSummary(f" into {path}, as {format_}" if path else "")
    drift = DriftMonitor(bundle)
    with ExitStack() as stack:
        if file_groups := _groups_for_cluster(documents, config):
            stack.enter_context(ray.connected(config))
        else:
            model.prepare()
        surveyed, columns = _survey(documents, _columns(model, config), format_, stack)
        task = LabellingJob(source, config, format_, columns)
        if cluster := ray.current():
            results = stack.enter_context(label_on_cluster(cluster, file_groups, bundle, task))
            blocks = _account_for(results, None if surveyed else documents.reader, config)
        else:
            pieces = chain.from_iterable(map(task.pieces, surveyed or documents.groups))
            label = Labeller(bundle, task)
            # Reading standard input ahead would hold an answer back.
            blocks = (
                model.map(label, pieces) if documents.reader else map(partial(label, model), pieces)
            )
        file = stack.enter_context(output.open())
        write = stack.enter_context(writing(file, format_, columns))
        advance = stack.enter_context(log.progress("Labelling")) if path else lambda _: None
        for labelled in blocks:
            write(labelled.block)
            file.flush()
            summary.merge(labelled.summary)
            drift.add_measured(labelled.drift)
            advance(labelled.summary.documents)
    for note in model.cut_notes(summary.cut, summary.documents):
        log.info(note)
    if warning := drift.warning():
        log.warn(warning)
    return summary


def _groups_for_cluster(documents: Input, config: Config) -> list[FileGroup]:
    """Return the files as Ray's workers will read them, or nothing if this process labels them."""
    if not config.ray.address:
        return []
    if not (groups := documents.reader.groups() if documents.reader else []):
        log.info("Only files with a document a row go to Ray, so this is labelled here.")
    return groups


def _account_for(
    results: Iterable[LabelledBlock | Findings], reader: Reader | None, config: Config
) -> Iterator[LabelledBlock]:
    """Pass blocks on, and tell the reader what the workers found, unless it has read it all."""
    if not reader:
        yield from (result for result in results if isinstance(result, LabelledBlock))
        return
    with rejecting(config.data.rejects) as reject:
        for result in results:
            if isinstance(result, LabelledBlock):
                yield result
            else:
                reader.take(result, reject)
    reader.finish()
    for note in reader.notes:
        log.warn(note)


def _columns(model: Model, config: Config) -> OutputColumns:
    fields = ["id", "labels", "scores"]
    if model.rule.review_above is not None:
        fields.append("review")
    if config.explain:
        fields.append("explanations")
    return OutputColumns(model.answer_labels, fields, config.keep_columns)


def _survey(
    documents: Input, columns: OutputColumns, format_: str, stack: ExitStack
) -> tuple[list[Iterable[Documents]], OutputColumns]:
    """Read the whole input first, where the output needs its columns or has a limit of rows.

    Returns the documents again if it did, and the columns.
    """
    groups, reader = documents
    is_live = format_ == JSON_LINES and not reader
    if is_live or not (columns.keeps_own or format_ == WORKBOOK):
        return [], columns
    spool = Spool.write(chain.from_iterable(groups), stack.enter_context(scratch_folder()))
    if columns.keeps_own:
        titles, declared = (reader.findings.titles, reader.findings.types) if reader else ({}, {})
        names, is_ascii = dict(titles), True
        for row in own_rows(spool):
            names.update((name, name) for name in row if name not in names)
            is_ascii = is_ascii and str(row).isascii()
        types = column_types(spool, names, declared) if format_ == PARQUET else {}
        columns = replace(columns, own=names, own_types=types, is_ascii=is_ascii)
    rows, width = len(spool) + 1, len(columns.header())
    if format_ == WORKBOOK and (rows > workbooks.MOST_ROWS or width > workbooks.MOST_COLUMNS):
        raise ConfigError(
            f"The output would have {rows:,} rows and {width:,} columns, and Excel's limits are "
            f"{workbooks.MOST_ROWS:,} and {workbooks.MOST_COLUMNS:,}. Name a .csv or .parquet file."
        )
    return [spool.batches()], columns
