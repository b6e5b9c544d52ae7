"""Ask a server of the chat API which labels a document has, and check its answer."""

import os
import socket
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any, NamedTuple, cast
from urllib.parse import urlsplit

import openai
import orjson

from textclf.config import LLMConfig
from textclf.errors import ConfigError, Unreachable

KEY = "TEXTCLF_LLM_KEY"
_RETRIES, _SECONDS = 8, 300  # for a server that is busy or slow
_CONNECT_SECONDS, _PORTS = 10, {"http": 80, "https": 443}
_TRIES = 2  # for an answer that is not usable
_SPARE_TOKENS, _MOST_ANSWER_TOKENS = 1000, 2000  # Some models think aloud first.
_CHARACTERS_A_TOKEN = 4
_LEAST_TOKENS_A_WORD = 0.9  # A server that counts fewer has cut the prompt.
_HEADERS = {
    "accept",
    "accept-encoding",
    "connection",
    "content-length",
    "content-type",
    "host",
    "user-agent",
}
_QUOTED = 300  # characters of a server's message


class Question(NamedTuple):
    """One request."""

    messages: list[dict[str, str]]
    labels: Sequence[str]  # that may be answered

    @property
    def tokens(self) -> int:
        """About how long the prompt is."""
        return sum(len(own["content"].encode()) for own in self.messages) // _CHARACTERS_A_TOKEN


class Chat:
    """A client that any thread may use. It sends nothing but to `llm.url`, whatever else is set."""

    def __init__(self, config: LLMConfig) -> None:
        self._url, self._model, self._key = (
            config.url,
            config.model or "",
            os.environ.get(KEY, "").strip(),
        )
        if not self._key.isascii():
            raise ConfigError(f"{KEY} is not ASCII. Copy the key again.")
        self._check_connection()
        self._client = openai.OpenAI(
            base_url=config.url,
            api_key=self._key or "none",
            max_retries=_RETRIES,
            timeout=_SECONDS,
            http_client=openai.DefaultHttpxClient(
                trust_env=False,
                follow_redirects=False,
                event_hooks={"request": [self._set_headers]},
            ),
        )
        self._options: dict[str, Any] = {"temperature": 0, "max_tokens": _SPARE_TOKENS}

    def ask(self, question: Question) -> list[str] | None:
        """Return the labels, or None if no answer was usable."""
        for _ in range(_TRIES):
            if (labels := _read_answer(self._send(question), question.labels)) is not None:
                return labels
        return None

    def _check_connection(self) -> None:
        """Fail at once on a wrong address, which the client would try for most of a minute."""
        try:
            url = urlsplit(self._url or "")
            socket.create_connection(
                (url.hostname, url.port or _PORTS[url.scheme]), _CONNECT_SECONDS
            ).close()
        except (OSError, ValueError) as error:
            raise self._silence(error) from None

    def _silence(self, cause: BaseException) -> Unreachable:
        return Unreachable(
            f"{self._url} does not answer ({cause}). Check llm.url, and that the server is running."
        )

    def _set_headers(self, request: Any) -> None:
        """Take out what the client adds from the environment, which is meant for another server."""
        for name in {*request.headers} - _HEADERS:
            del request.headers[name]
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"

    def _send(self, question: Question) -> str:
        """Return the text of the answer."""
        options = self._options
        try:
            reply = self._client.chat.completions.create(
                model=self._model,
                messages=cast(Any, question.messages),
                response_format=_format(question.labels),
                **options,
            )
        except openai.APIStatusError as error:
            if error.status_code == HTTPStatus.BAD_REQUEST and self._give_way(
                options, error.message
            ):
                return self._send(question)
            raise self._refusal(error) from None
        except openai.APIConnectionError as error:
            raise self._silence(error.__cause__ or error) from None
        except ValueError:  # It is not JSON.
            return ""
        try:  # The client does not check the reply's shape.
            self._check_length(question, reply.usage and reply.usage.prompt_tokens)
            return reply.choices[0].message.content or ""
        except (LookupError, TypeError, AttributeError):
            return ""

    def _give_way(self, options: dict[str, Any], complaint: str) -> bool:
        """Do without an option that a server refuses, as those of reasoning models do."""
        if "max_tokens" in options and "max_completion_tokens" in complaint:
            others = {name: value for name, value in options.items() if name != "max_tokens"}
            self._options = others | {"max_completion_tokens": _MOST_ANSWER_TOKENS}
        elif "temperature" in options and "temperature" in complaint:
            self._options = {name: own for name, own in options.items() if name != "temperature"}
        else:
            return False
        return True

    def _check_length(self, question: Question, counted: int | None) -> None:
        words = sum(len(own["content"].split()) for own in question.messages)
        if counted and counted < _LEAST_TOKENS_A_WORD * words:
            raise Unreachable(
                f"The server read {counted:,} tokens of a prompt of {words:,} words, so it cut the "
                f"rest. Give the model a context of {2 * question.tokens:,} tokens or more."
            )

    def _refusal(self, error: openai.APIStatusError) -> Unreachable:
        advice = {
            HTTPStatus.UNAUTHORIZED: f"Set {KEY} to its key.",
            HTTPStatus.FORBIDDEN: f"Set {KEY} to its key.",
            HTTPStatus.NOT_FOUND: "Check llm.model, and that llm.url ends as in /v1.",
        }.get(cast(HTTPStatus, error.status_code), "Check llm.url, llm.model and the server's log.")
        said = error.message.replace(self._key, "…") if self._key else error.message
        return Unreachable(f"{self._url} answered {error.status_code}: {said[:_QUOTED]} {advice}")


def _format(labels: Sequence[str]) -> Any:
    """Bind the answer to a schema, in the nested form.

    vLLM would refuse `uniqueItems`, so `maxItems` stops a small model that repeats itself.
    """
    name = {"type": "string", "enum": list(labels)}
    names = {"type": "array", "items": name, "maxItems": len(labels)}
    schema = {
        "type": "object",
        "properties": {"labels": names},
        "required": ["labels"],
        "additionalProperties": False,
    }
    return {
        "type": "json_schema",
        "json_schema": {"name": "labels", "strict": True, "schema": schema},
    }


def _read_answer(text: object, allowed: Sequence[str]) -> list[str] | None:
    """Return an answer's labels if all are allowed. A server may ignore the schema."""
    if not isinstance(text, str):
        return None
    text = text.rpartition("</think>")[2].strip().removeprefix("```json").strip("`")
    try:
        labels = orjson.loads(text)["labels"]
    except (ValueError, LookupError, TypeError):
        return None
    is_usable = isinstance(labels, list) and all(name in allowed for name in labels)
    return list(dict.fromkeys(labels)) if is_usable else None
