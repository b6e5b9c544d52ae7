"""The `export` command."""

import itertools
import shlex
from collections.abc import Iterable
from dataclasses import replace

from textclf.commands.inputs import open_reader, read_all
from textclf.config import Config, TokenizerConfig
from textclf.corpus.document import Document, chunked
from textclf.corpus.files import find_files
from textclf.errors import ConfigError
from textclf.runs.exporting import check_replaceable, export_model
from textclf.runs.finding import learnt_texts, named_or_only, open_model
from textclf.runs.model_card import MODEL_CARD
from textclf.runs.run import Run
from textclf.system import console
from textclf.system.storage import user_path

_CHECKED_DOCUMENTS, _CHECKED_CHARACTERS = 500, 500_000
_MOST_WORDS = 5000  # in the one long text


def run(config: Config) -> None:
    """Write a run as a folder that needs no TensorFlow, and check it against the run."""
    source = named_or_only(config.run)
    if not isinstance(source, Run):
        raise ConfigError(
            f"{source.folder} is an export already. Name the run that it was made from."
        )
    target = user_path(config.output) if config.output else source.default_export
    check_replaceable(target, config.overwrite)
    # A GPU may round its products to TF32, and so be further from the model than the export is.
    model = open_model(source, config.overruled({"device": "cpu"}))
    model = replace(model, alone=model.alone if len(model.members) > 1 else {})
    model = replace(model, learnt=learnt_texts(source, model))
    check = export_model(source, model, _texts_to_check(source, config), target, config)
    for file, gap in check.largest_difference.items():
        console.result(f"{file} matches the run to {gap:.1e} on {check.texts:,} texts.")
    if any(target.glob("*.onnx")):
        console.result("An ONNX file alone is one member, not the classifier. Ship the folder.")
    console.result(f"Export:  {target}\nCard:    {target / MODEL_CARD}")
    console.result(f"Serve:   python -m textclf.serve run={shlex.quote(str(target))}")


def _texts_to_check(source: Run, config: Config) -> list[str]:
    """Return real texts, an empty one, and one of the full length that a text is cut to."""
    texts = source.samples()
    if config.input:
        reader = open_reader(find_files(config.input, "input"), source, config, labelled=False)
        texts = _first_texts(read_all(reader, config))
    elif not texts and (shards := source.shards()):
        texts = _first_texts(shards.documents("valid"))
    if not texts:
        raise ConfigError(
            f"There are no texts to check {source.folder} on. Name some with input=FILE."
        )
    tokenizer = TokenizerConfig()
    if source.is_started:
        tokenizer = source.settings().shards.settings.tokenizer
    words = itertools.cycle(" ".join(texts).split())
    return [*texts, "", " ".join(itertools.islice(words, min(tokenizer.max_tokens, _MOST_WORDS)))]


def _first_texts(documents: Iterable[Document]) -> list[str]:
    chunks = chunked(documents, _CHECKED_DOCUMENTS, _CHECKED_CHARACTERS)
    return [document.text for document in next(chunks, [])]
