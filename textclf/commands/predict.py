"""The `predict` command."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain
from typing import IO

from textclf.commands.outputs import check_not_overwritten, open_output
from textclf.commands.prediction_input import STREAM, Input, open_input
from textclf.commands.prediction_summary import PredictionSummary
from textclf.config import Config
from textclf.corpus.document import Document
from textclf.corpus.own_columns import OwnColumns
from textclf.errors import ConfigError
from textclf.model.classifier import Classifier, Prediction
from textclf.model.drift import DriftMonitor
from textclf.model.prediction_files import Answer, Columns, writing
from textclf.runs.finding import named_or_newest, open_model
from textclf.system import console, workbooks
from textclf.system.file_formats import JSON_LINES, PARQUET, WORKBOOK, format_of
from textclf.system.storage import user_path

_PROGRESS_STRIDE = 64
_FEWEST_ROWS = 5
_BAR_WIDTH = 20


def run(config: Config) -> None:
    """Label one text, or a file or standard input as a stream."""
    if config.top_k and config.top_k < config.threshold.min_labels:
        raise ConfigError("top_k is less than threshold.min_labels. Leave one of them out.")
    source = named_or_newest(config.run)
    output = None if config.output in (None, STREAM) else user_path(config.output or "")
    check_not_overwritten(
        output,
        {"the run's corpus": source.corpus_files(output), "part of the model": source.own_files()},
    )
    format_ = format_of(output)
    documents = open_input(config, source, output)
    classifier = Classifier(open_model(source, config))
    if config.text is not None and not config.output:
        [answer] = _answers(classifier, chain(*documents.groups), config)
        _show(answer.prediction)
        return
    summary, drift = PredictionSummary(), DriftMonitor(classifier.model)
    with tempfile.TemporaryFile() as scratch:
        groups, columns = _surveyed(documents, _columns(classifier, config), format_, scratch)
        with (
            open_output(output) as file,
            writing(file, format_, columns) as write,
            console.progress("Labelling") if output else nullcontext(lambda _: None) as advance,
        ):
            for group in groups:
                for count, answer in enumerate(_answers(classifier, group, config, drift), 1):
                    write(answer)
                    summary.add(answer.prediction)
                    if count % _PROGRESS_STRIDE == 0:
                        advance(_PROGRESS_STRIDE)
                file.flush()
    console.say("\n".join(summary.lines(f" into {output}, as {format_}" if output else "")))
    if warning := drift.warning():
        console.warn(warning)


def _answers(
    classifier: Classifier,
    documents: Iterable[Document],
    config: Config,
    drift: DriftMonitor | None = None,
) -> Iterator[Answer]:
    if config.threshold.model_fields_set - {"review"}:
        rule = classifier.model.rule.at_most(config.top_k)
    else:  # A count alone ignores the thresholds.
        rule = classifier.model.rule.overruled(config.top_k)
    explained_by = classifier.log_odds if config.explain else None
    for chunk, scores in classifier.scored(documents):
        if drift:
            drift.add([document.text for document in chunk], scores)
        yield from map(
            Answer, chunk, classifier.describe(chunk, scores, rule, explained_by), scores
        )


def _columns(classifier: Classifier, config: Config) -> Columns:
    fields = ["id", "labels", "scores"]
    if classifier.model.rule.review_above is not None:
        fields.append("review")
    if config.explain:
        fields.append("explanations")
    return Columns(classifier.labels, fields, config.keep_columns)


def _surveyed(
    documents: Input, columns: Columns, format_: str, scratch: IO[bytes]
) -> tuple[Iterable[Iterable[Document]], Columns]:
    """Read the whole input first, where the output needs its columns or has a limit of rows."""
    groups, reader = documents
    is_live = format_ == JSON_LINES and not reader
    if is_live or not (columns.keeps_own or format_ == WORKBOOK):
        return groups, columns
    own = OwnColumns(scratch)
    own.take(chain.from_iterable(groups))
    if columns.keeps_own:
        titles, declared = (reader.titles, reader.types) if reader else ({}, {})
        names = dict.fromkeys([*titles, *own.names])
        columns = replace(
            columns,
            own={name: titles.get(name, name) for name in names},
            own_types=own.types(names, declared) if format_ == PARQUET else {},
            is_ascii=own.is_ascii,
        )
    rows, width = own.documents + 1, len(columns.header())
    if format_ == WORKBOOK and (rows > workbooks.MOST_ROWS or width > workbooks.MOST_COLUMNS):
        raise ConfigError(
            f"The output would have {rows:,} rows and {width:,} columns, and Excel's limits are "
            f"{workbooks.MOST_ROWS:,} and {workbooks.MOST_COLUMNS:,}. Name a .csv or .parquet file."
        )
    return [chain.from_iterable(own.chunks())], columns


def _show(prediction: Prediction) -> None:
    """Print one prediction for a person to read."""
    chosen, explanations = prediction["labels"], prediction.get("explanations")
    console.result(f"Labels: {', '.join(chosen)}\n" if chosen else "No label scores high enough.\n")
    if prediction.get("review"):
        console.result("The model is unsure of this, so it is flagged for review.\n")
    header = ["", "label", "score", "", "words"] if explanations else ["", "label", "score", ""]
    rows = []
    for rank, (label, score) in enumerate(prediction["scores"].items()):
        if rank < _FEWEST_ROWS or label in chosen:
            row = ["*" if label in chosen else "", label, float(score)]
            row.append("#" * round(_BAR_WIDTH * score))
            if explanations:
                row.append(", ".join(word["word"] for word in explanations.get(label, [])))
            rows.append(row)
    console.table(header, rows, left=(1, 3, 4))
