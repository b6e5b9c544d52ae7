"""The socket, and the web server on it."""

import socket

import uvicorn
from fastapi import FastAPI

from textclf.config import ServeConfig
from textclf.errors import ConfigError
from textclf.system import console

_MOST_CONNECTIONS = 1024
_SECONDS_TO_FINISH = 30


def bind(config: ServeConfig) -> socket.socket:
    """Take the address, so that a busy port is known before the model is loaded."""
    try:
        candidates = socket.getaddrinfo(config.host, config.port, type=socket.SOCK_STREAM)
        family, kind, protocol, _, address = min(candidates)  # IPv4, where a name has both
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        raise ConfigError(
            f"Cannot listen on {config.host}:{config.port} ({error}). "
            "Choose another serve.host or serve.port; serve.port=0 takes any free one."
        ) from None
    return listener


def serve(app: FastAPI, listener: socket.socket, announcement: str) -> None:
    """Accept connections, print the announcement, and answer requests until stopped."""
    settings = uvicorn.Config(
        app,
        log_level="warning",
        limit_concurrency=_MOST_CONNECTIONS,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    listener.listen(_MOST_CONNECTIONS)
    console.result(announcement)
    uvicorn.Server(settings).run([listener])
