"""The `serve` command."""

import ipaddress
import os

from textclf.config import Config
from textclf.errors import ConfigError, needs
from textclf.model.classifier import Classifier
from textclf.runs.finding import named_or_only, open_model

with needs("serve"):
    from textclf.serving.app import make_app
    from textclf.serving.server import bind, serve

_TOKEN = "TEXTCLF_TOKEN"
_WARM_UP = ["The first batch is slow, and no client should get it."] * 200


def run(config: Config) -> None:
    """Serve a run or an export over HTTP, until stopped."""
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
        classifier = Classifier(open_model(source, config))
        classifier.predict(_WARM_UP)
        app = make_app(
            classifier, source.folder.absolute().name, token and token.strip(), config.serve
        )
        address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        serve(app, listener, f"Serving {source.folder} at http://{address}/")
