"""A stand-in for a language model's server, on loopback. It answers as a function says."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple


class Request(NamedTuple):
    """What a client sent."""

    headers: dict[str, str]  # by their names in lower case
    body: dict[str, Any]

    @property
    def text(self) -> str:
        """The last message."""
        return self.body["messages"][-1]["content"]


class Reply(NamedTuple):
    """An answer's text, or with another status an error's message."""

    content: str
    status: int = HTTPStatus.OK
    headers: dict[str, str] = {}  # noqa: RUF012
    prompt_tokens: int | None = None  # by default, one for every four characters


@contextmanager
def chat_server(
    answer: Callable[[Request], Reply | list[str]],
) -> Iterator[tuple[str, list[Request]]]:
    """Yield the API's address, and the requests so far. `answer` returns labels or a reply."""
    requests: list[Request] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append(
                request := Request({k.lower(): v for k, v in self.headers.items()}, body)
            )
            found = answer(request)
            reply = found if isinstance(found, Reply) else Reply(json.dumps({"labels": found}))
            tokens = (
                reply.prompt_tokens or sum(len(own["content"]) for own in body["messages"]) // 4
            )
            message = {"role": "assistant", "content": reply.content}
            content: dict[str, Any] = {
                "choices": [{"message": message}],
                "usage": {"prompt_tokens": tokens},
            }
            if reply.status != HTTPStatus.OK:
                content = {"error": {"message": reply.content}}
            with suppress(ConnectionError):  # The client was killed.
                self.send_response(reply.status)
                for name, value in ({"Content-Type": "application/json"} | reply.headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(json.dumps(content).encode())

        def log_message(self, *_: Any) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", requests
        finally:
            server.shutdown()
