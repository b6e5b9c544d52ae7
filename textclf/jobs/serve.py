"""Serve a run or an export over HTTP."""

import signal
from collections.abc import Callable
from functools import partial
from pathlib import Path
from threading import Event

from textclf.config import Config
from textclf.errors import needs
from textclf.model.bundle import Bundle
from textclf.model.files import DESCRIPTION
from textclf.runs.finding import named_or_newest, named_or_only, open_bundle
from textclf.system.storage import version_of

with needs("serve"):
    from textclf.serving.app import make_app
    from textclf.serving.metrics import WriteLog
    from textclf.serving.server import listening, run_server


def serve(config: Config, announce: Callable[[str], None], write_log: WriteLog) -> None:
    """Answer requests until stopped. `announce` is told the address once they are accepted."""
    source = named_or_only(config.run)
    with listening(config.serve) as listener:
        hung_up, name = Event(), source.folder.absolute().name
        signal.signal(signal.SIGHUP, lambda *_: hung_up.set())
        load = partial(_load, source.folder, config)
        app, reloader = make_app(load, name, listener.token, config.serve, write_log)
        started = partial(announce, f"Serving {source.folder} at {listener.url}")
        run_server(app, listener.socket, started, reloader, hung_up)


def _load(folder: Path, config: Config) -> Bundle:
    """Read the model that a path has now, and again if another took its place meanwhile."""
    while True:
        source = named_or_newest(str(folder.resolve()))
        description = source.model_folders.model / DESCRIPTION
        version = version_of(description)
        bundle = open_bundle(source, config)
        if version_of(description) == version:
            return bundle
