"""The socket, and the web server on it."""

import asyncio
import ipaddress
import os
import resource
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event
from typing import NamedTuple

import uvicorn
from fastapi import FastAPI

from textclf.config import ServeConfig
from textclf.errors import ConfigError
from textclf.serving.connection import SECONDS_TO_FINISH, Connection
from textclf.serving.service import Reloader

_TOKEN = "TEXTCLF_TOKEN"
_IDLE_SECONDS = 620  # between two requests, which is longer than load balancers wait
_FILES_A_CONNECTION = 5  # Several backlogs of new connections are open before any makes room.


class Listener(NamedTuple):
    """A socket that is bound, with the token that its clients must send."""

    socket: socket.socket
    token: str | None
    url: str


@contextmanager
def listening(config: ServeConfig) -> Iterator[Listener]:
    """Take the address, unless others could reach it and there is no token."""
    token = os.environ.get(_TOKEN)
    if token is not None and not (token.strip() and token.isascii()):
        raise ConfigError(f"{_TOKEN} is empty or not ASCII. Set it to a secret, or unset it.")
    with _bind(config) as bound:
        host, port = bound.getsockname()[:2]
        if not (token or config.open or ipaddress.ip_address(host).is_loopback):
            raise ConfigError(
                f"With serve.host={config.host}, anyone who can reach this machine could use "
                f"the server. Set {_TOKEN} to a secret, or type serve.open=true if that is meant."
            )
        address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        yield Listener(bound, token and token.strip(), f"http://{address}/")


def _bind(config: ServeConfig) -> socket.socket:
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


def run_server(
    app: FastAPI,
    listener: socket.socket,
    announce: Callable[[], None],
    reloader: Reloader | None = None,
    hung_up: Event | None = None,
) -> None:
    """Accept connections, announce that, and answer requests until stopped.

    hung_up: is set if SIGHUP came before the server could follow it
    """
    files = _allow_open_files(Connection.most_open * _FILES_A_CONNECTION)
    Connection.most_open = files // _FILES_A_CONNECTION
    settings = uvicorn.Config(
        app,
        http=Connection,
        ws="none",
        log_level="error",
        timeout_keep_alive=_IDLE_SECONDS,
        backlog=Connection.most_open,
        timeout_graceful_shutdown=2 * SECONDS_TO_FINISH,
    )

    async def serve() -> None:
        if reloader:
            asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, reloader.ask)
            if hung_up and hung_up.is_set():
                reloader.ask()
            reloading = asyncio.create_task(reloader.run())
        listener.listen(Connection.most_open)
        announce()
        await uvicorn.Server(settings).serve([listener])
        if reloader:
            reloading.cancel()

    asyncio.run(serve())


def _allow_open_files(wanted: int) -> int:
    """Raise the process's limit of open files as far as it may. Return how many it now allows."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if soft != resource.RLIM_INFINITY and soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return allowed
