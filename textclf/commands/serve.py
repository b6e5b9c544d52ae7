"""Serve a run or an export over HTTP."""

import hashlib
import ipaddress
import os
import socket
from pathlib import Path

from textclf.api.loading import open_run
from textclf.config import Config, ServeConfig
from textclf.errors import ConfigError, needs
from textclf.model.classifier import Classifier
from textclf.model.model import FILES, WEIGHTS
from textclf.runs import run as runs
from textclf.runs.export import GRAPH, is_export
from textclf.system import console
from textclf.system.storage import sha256

with needs("serve"):
    import uvicorn

    from textclf.serving.app import make_app

TOKEN = "TEXTCLF_TOKEN"
_MOST_CONNECTIONS = 1024
_SECONDS_TO_FINISH = 30


def run(config: Config) -> None:
    folder = runs.only_run(config.run)
    token = os.environ.get(TOKEN)
    if token is not None and not (token.strip() and token.isascii()):
        raise ConfigError(f"{TOKEN} is empty or not ASCII. Set it to a secret, or unset it.")
    with _listener(config.serve) as listener:
        classifier = open_run(folder, config)
        classifier.predict(["The first prediction is slow, and no client should get it."])
        facts = {
            "model": folder.absolute().name,
            "model_sha256": _model_hash(folder, classifier),
            "runtime": "onnx" if is_export(folder) else "tensorflow",
        }
        app = make_app(classifier, facts, token and token.strip(), config.serve)
        host, port = listener.getsockname()[:2]
        if not token and not ipaddress.ip_address(host).is_loopback:
            console.warn(f"Anyone who can reach this machine can use the model. Set {TOKEN}.")
        settings = uvicorn.Config(
            app,
            log_level="warning",
            limit_concurrency=_MOST_CONNECTIONS,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        listener.listen(_MOST_CONNECTIONS)
        console.result(f"Serving {folder} at http://{f'[{host}]' if ':' in host else host}:{port}/")
        uvicorn.Server(settings).run([listener])


def _listener(config: ServeConfig) -> socket.socket:
    try:
        found = socket.getaddrinfo(config.host, config.port, type=socket.SOCK_STREAM)
        family, kind, protocol, _, address = min(found)  # IPv4, where a name has both
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        raise ConfigError(
            f"Cannot listen on {config.host}:{config.port} ({error}). "
            "Choose another serve.host or serve.port; serve.port=0 takes any free one."
        ) from None
    return listener


def _model_hash(folder: Path, classifier: Classifier) -> str:
    """Hash everything that an answer depends on: the model's files, and the thresholds in use."""
    paths = [runs.model_folder(folder) / name for name in (*FILES, WEIGHTS, GRAPH)]
    digests = "".join(sha256(path) for path in paths if path.exists())
    return hashlib.sha256(digests.encode() + classifier.thresholds.tobytes()).hexdigest()
