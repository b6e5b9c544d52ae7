"""Keep out the web pages that the server's user visits, whose requests a browser would carry.

Such a page sends its own address as `Origin`. Or it points its own name at the server, which is
called DNS rebinding, and then that name is the `Host`.
"""

import ipaddress
import socket
from fnmatch import fnmatchcase
from http import HTTPStatus
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from textclf.config import ServeConfig, as_list

_ANY = "*"


class HostCheck:
    """ASGI middleware that refuses a request with a foreign `Host` or `Origin`."""

    def __init__(self, app: ASGIApp, config: ServeConfig) -> None:
        self._app = app
        self._allowed = [_name(host) for host in as_list(config.allowed_hosts)]
        self._own = {"localhost", config.host.lower(), socket.gethostname().lower()}
        self._is_loopback = config.host == "localhost" or _is_loopback(config.host)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass a request on, or answer it with a refusal."""
        header = self._foreign_header(Headers(scope=scope)) if scope["type"] == "http" else None
        if not header:
            await self._app(scope, receive, send)
            return
        detail = (
            f"The request's {header} is not this server's. If that name is yours, start the "
            "server with serve.allowed_hosts=NAME."
        )
        await JSONResponse({"detail": detail}, HTTPStatus.FORBIDDEN)(scope, receive, send)

    def _foreign_header(self, headers: Headers) -> str | None:
        """Name the header that is foreign. A program may send neither, and a browser cannot."""
        host, origin = headers.get("host"), headers.get("origin")
        if host and not self._is_ours(_name(host)):
            return "Host"
        if origin and origin.partition("://")[2].lower() != (host or "").lower():
            patterns = (pattern for pattern in self._allowed if pattern != _ANY)
            if not any(fnmatchcase(_name(origin), pattern) for pattern in patterns):
                return "Origin"
        return None

    def _is_ours(self, name: str) -> bool:
        """Tell an allowed name or an address, which unlike a name cannot be pointed elsewhere."""
        is_address = _is_loopback(name) if self._is_loopback else _address(name) is not None
        is_allowed = any(fnmatchcase(name, pattern) for pattern in self._allowed)
        return is_address or is_allowed or name in self._own


def _name(host: str) -> str:
    """Return a host without its scheme and port, in lower case."""
    try:
        return (urlsplit(host if "://" in host else f"//{host}").hostname or "").rstrip(".")
    except ValueError:
        return host


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return address is not None and address.is_loopback
