"""Label documents: on a page, or with a language model."""

import shlex
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from textclf.config import Config, as_list, as_typed
from textclf.corpus.files import find_files
from textclf.errors import ConfigError, needs
from textclf.jobs.inputs import files_read
from textclf.labelling.decisions import DecisionFile
from textclf.labelling.learning import Learner
from textclf.labelling.project import Project
from textclf.runs.side_files import side_files
from textclf.system.installation import python
from textclf.system.outputs import Output
from textclf.system.permissions import no_more_readable_than
from textclf.system.storage import user_path

_DEFAULT_OUTPUT = "labelled.csv"
_SWITCH_SECONDS = 0.0005  # after which a thread that trains must let one that answers run
_OF_TRAINING = ("data.", "labels.", "encoder.")
_NOT_OF_TRAINING = ("data.path", "data.unlabelled_path", "data.blank_labels", "data.rejects")


def label(config: Config, announce: Callable[[str], None]) -> None:
    """Serve the page until stopped, or wait for the language model. `announce` is told results."""
    patterns = [*as_list(config.data.path), *as_list(config.data.unlabelled_path)]
    files = [path for own in patterns for path in find_files(own)]
    path = user_path(config.output or _DEFAULT_OUTPUT)
    if not (patterns or (config.output and path.is_file())):
        raise ConfigError(
            "There is nothing to label. Name the documents with data.path=FILE, or a file of "
            "suggestions to fill in with output=FILE."
        )
    Output(path, "a file of labels").check(files_read(config, None, files, path), overwrite=True)
    with (
        no_more_readable_than([*files, *side_files(config.flat())], path),
        DecisionFile(path) as file,
    ):
        command = partial(_training_command, config, patterns, path)
        if config.llm.url:
            _label_with_llm(config, file, command, announce)
        else:
            _serve_page(config, file, command, announce)


def _serve_page(
    config: Config,
    file: DecisionFile,
    command: Callable[[bool], str],
    announce: Callable[[str], None],
) -> None:
    with needs("serve"):
        from textclf.labelling.app import make_app
        from textclf.serving.server import listening, run_server

    with listening(config.serve) as listener:
        project = Project.open(config, file)
        learner = Learner(project, config)
        sys.setswitchinterval(_SWITCH_SECONDS)
        app = make_app(project, learner, command, listener.token, config.serve)
        message = f"Label at {listener.url}\nEach decision is saved in {file.path}. Ctrl-C stops."
        with learner.in_background():
            run_server(app, listener.socket, partial(announce, message))


def _label_with_llm(
    config: Config,
    file: DecisionFile,
    command: Callable[[bool], str],
    announce: Callable[[str], None],
) -> None:
    with needs("llm"):
        from textclf.labelling.model_labelling import label_with_model

    announce(label_with_model(Project.open(config, file), config))
    announce("To check the doubtful ones on the page, leave the keys under llm out.")
    announce(f"To train, type:\n  {command(False)}")


def _training_command(config: Config, patterns: list[str], path: Path, has_encoder: bool) -> str:
    """Spell the command that trains on the labels, and learns the language from the other texts."""
    typed = {key: value for key, value in config.typed.items() if key not in _NOT_OF_TRAINING}
    keys = (
        {"data.path": str(path), "data.unlabelled_path": patterns[-1]}
        if patterns
        else {"data.path": f"[YOUR_CORPUS,{path}]"}
    )
    keys |= {key: value for key, value in typed.items() if key.startswith(_OF_TRAINING)}
    keys["model"] = "pretrained" if has_encoder else config.model.name
    words = [f"{key}={shlex.quote(as_typed(value))}" for key, value in keys.items()]
    return " ".join([python(), "-m textclf.train", *words])
