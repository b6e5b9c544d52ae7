"""Serve a run or an export over HTTP."""

import ipaddress
import os
import signal
from collections.abc import Callable
from functools import partial
from pathlib import Path
from threading import Event

from textclf.config import Config
from textclf.errors import ConfigError, needs
from textclf.model.bundle import Bundle
from textclf.model.files import DESCRIPTION
from textclf.runs.finding import named_or_newest, named_or_only, open_bundle
from textclf.system.storage import version_of

with needs("serve"):
    from textclf.serving.app import make_app
    from textclf.serving.metrics import WriteLog
    from textclf.serving.server import bind, run_server

_TOKEN = "TEXTCLF_TOKEN"


def serve(config: Config, announce: Callable[[str], None], write_log: WriteLog) -> None:
    """Answer requests until stopped. `announce` is told the address once they are accepted."""
    source = named_or_only(config.run)
    token = os.environ.get(_TOKEN)
    if token is not None and not (token.strip() and token.isascii()):
        raise ConfigError(f"{_TOKEN} is empty or not ASCII. Set it to a secret, or unset it.")
    with bind(config.serve) as listener:
        host, port = listener.getsockname()[:2]
        if not (token or config.serve.open or ipaddress.ip_address(host).is_loopback):
            raise ConfigError(
                f"With serve.host={config.serve.host}, anyone who can reach this machine could use "
                f"the model. Set {_TOKEN} to a secret, or type serve.open=true if that is meant."
            )
        hung_up, name = Event(), source.folder.absolute().name
        signal.signal(signal.SIGHUP, lambda *_: hung_up.set())
        load = partial(_load, source.folder, config)
        app, reloader = make_app(load, name, token and token.strip(), config.serve, write_log)
        address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        run_server(
            app,
            reloader,
            hung_up,
            listener,
            lambda: announce(f"Serving {source.folder} at http://{address}/"),
        )


def _load(folder: Path, config: Config) -> Bundle:
    """Read the model that a path has now, and again if another took its place meanwhile."""
    while True:
        source = named_or_newest(str(folder.resolve()))
        description = source.model_folders.model / DESCRIPTION
        version = version_of(description)
        bundle = open_bundle(source, config)
        if version_of(description) == version:
            return bundle
