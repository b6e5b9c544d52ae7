"""The `predict` command."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from queue import Queue
from threading import Thread

from textclf.commands.inputs import open_reader, read_all
from textclf.commands.outputs import check_not_overwritten, open_output
from textclf.config import Config
from textclf.corpus.document import Document
from textclf.corpus.files import find_files
from textclf.corpus.standard_input import read_standard_input
from textclf.errors import ConfigError
from textclf.model.classifier import Classifier, Prediction
from textclf.model.prediction_files import FORMATS, format_of, writing
from textclf.runs.export import Export
from textclf.runs.finding import named_or_newest, open_model
from textclf.runs.run import Run
from textclf.system import console
from textclf.system.storage import user_path

_STREAM = "-"  # standard input or output
_MISLEADING_ENDINGS = (".xlsx", ".xls", ".gz", ".zip")
_MOST_WAITING = 2048
_PROGRESS_STRIDE = 64
_FEWEST_ROWS = 5
_BAR_WIDTH = 20
Groups = Iterable[Iterable[Document]]  # Answers are flushed after each.


def run(config: Config) -> None:
    """Label one text, or a file or standard input as a stream."""
    source = named_or_newest(config.run)
    output = None if config.output in (None, _STREAM) else user_path(config.output or "")
    check_not_overwritten(
        output, {"the run's corpus": source.corpus_files(), "part of the model": source.own_files()}
    )
    if output and output.suffix.lower() in _MISLEADING_ENDINGS:
        console.warn(
            f"{output} will hold plain JSON Lines. Other endings are {', '.join(FORMATS)}."
        )
    groups = _open_input(config, source, output)
    classifier = Classifier(open_model(source, config))
    if config.threshold.model_fields_set:  # A count alone ignores the thresholds.
        rule = classifier.model.rule.at_most(config.top_k)
    else:
        rule = classifier.model.rule.overruled(config.top_k)
    if config.text is not None and not config.output:
        _show(next(classifier.predictions(chain(*groups), rule, config.explain)))
        return
    count = 0
    with (
        open_output(output) as file,
        writing(file, format_of(output), classifier.labels, config.explain) as write,
        console.progress("Labelling") if output else nullcontext(lambda _: None) as advance,
    ):
        for group in groups:
            for prediction in classifier.predictions(group, rule, config.explain):
                write(prediction)
                count += 1
                if count % _PROGRESS_STRIDE == 0:
                    advance(_PROGRESS_STRIDE)
            file.flush()
    where = f" into {output}, as {format_of(output)}" if output else ""
    console.say(f"Labelled {count:,} {'document' if count == 1 else 'documents'}{where}.")


def _open_input(config: Config, source: Run | Export, output: Path | None) -> Groups:
    name = config.input or config.data.path or _STREAM
    if config.text is not None:
        if name != _STREAM:
            raise ConfigError("Both a text and a file were given. Leave out text or input.")
        return [[Document("1", config.text)]]
    if name in (_STREAM, "/dev/stdin"):
        check_not_overwritten(output, {"the input": [sys.stdin]})
        if sys.stdin.isatty():
            console.say("Type one text a line, and Ctrl-D to end. For a file, add input=FILE.")
        return _as_they_arrive(read_standard_input(config.data, source.layout()))
    files = find_files(name, "input" if config.input else "data.path")
    check_not_overwritten(output, {"the input": files})
    return [read_all(open_reader(files, source, config, labelled=False), config)]


def _show(prediction: Prediction) -> None:
    """Print one prediction for a person to read."""
    chosen, explanations = prediction["labels"], prediction.get("explanations")
    console.result(f"Labels: {', '.join(chosen)}\n" if chosen else "No label scores high enough.\n")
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


def _as_they_arrive(documents: Iterable[Document]) -> Iterator[list[Document]]:
    """Group whatever has been read, so that a slow writer gets answers and a fast one batches."""
    queue: Queue[Document | Exception | None] = Queue(_MOST_WAITING)  # None ends it

    def read() -> None:
        try:
            for document in documents:
                queue.put(document)
            queue.put(None)
        except Exception as error:
            queue.put(error)

    Thread(target=read, daemon=True).start()
    while True:
        items = [queue.get() for _ in range(max(queue.qsize(), 1))]
        yield [item for item in items if isinstance(item, Document)]
        if isinstance(items[-1], Exception):
            raise items[-1]
        if items[-1] is None:
            return
