"""Serve a run or an export over HTTP."""

import ipaddress
import os
from collections.abc import Callable

from textclf.config import Config
from textclf.corpus.document import with_cells
from textclf.errors import ConfigError, needs
from textclf.model.classifier import Classifier
from textclf.runs.finding import named_or_only, open_bundle

with needs("serve"):
    from textclf.serving.app import make_app
    from textclf.serving.metrics import WriteLog
    from textclf.serving.server import bind, run_server

_TOKEN = "TEXTCLF_TOKEN"
_WARM_UP = ["The first batch is slow, and no client should get it."] * 200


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
        bundle = open_bundle(source, config)
        blanks = dict.fromkeys(bundle.model.feature_columns, "")
        Classifier(bundle.model).predict(with_cells(text, blanks) for text in _WARM_UP)
        name = source.folder.absolute().name
        app = make_app(bundle, name, token and token.strip(), config.serve, write_log)
        address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        run_server(app, listener, lambda: announce(f"Serving {source.folder} at http://{address}/"))
