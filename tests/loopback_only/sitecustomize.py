"""On PYTHONPATH, this refuses every Python process any host but this one, and notes the attempt."""

import os
import socket
import sys

OWN = ("127.", "::1", "0.0.0.0", "localhost", socket.gethostname())


def _guard(event, arguments):
    host = None
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    if isinstance(host, bytes):
        host = host.decode()
    if host and not host.startswith(OWN):
        with open(os.environ["REFUSED_HOSTS"], "a") as log:  # noqa: PTH123
            print(host, file=log)
        raise OSError(f"{host} is not on loopback")


sys.addaudithook(_guard)
