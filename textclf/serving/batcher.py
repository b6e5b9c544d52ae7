"""Score together whatever requests arrived while the model was busy."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_MOST_TEXTS = 1024  # in a batch of several requests


class _Request(NamedTuple):
    """Texts that wait for their scores."""

    texts: list[str]
    scores: asyncio.Future[np.ndarray]


class Batcher:
    """Scores concurrent requests in batches, on another thread. A lone request never waits.

    Use it from one event loop.

    score: from texts to float32[texts, labels]
    """

    def __init__(self, score: Callable[[list[str]], np.ndarray]) -> None:
        self._score = score
        self._waiting: deque[_Request] = deque()
        self._worker: asyncio.Task[None] | None = None

    async def __call__(self, texts: list[str]) -> np.ndarray:
        """Score one request's texts. Returns float32[texts, labels]."""
        request = _Request(texts, asyncio.get_running_loop().create_future())
        self._waiting.append(request)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._score_waiting())
        # A client that hangs up must not cancel a future which the worker will still answer.
        return await asyncio.shield(request.scores)

    async def _score_waiting(self) -> None:
        while self._waiting:
            await self._score_batch(self._take_batch())

    def _take_batch(self) -> list[_Request]:
        """Take the oldest request, and as many of the next as fit in a batch."""
        batch = [self._waiting.popleft()]
        size = len(batch[0].texts)
        while self._waiting and size + len(self._waiting[0].texts) <= _MOST_TEXTS:
            batch.append(self._waiting.popleft())
            size += len(batch[-1].texts)
        return batch

    async def _score_batch(self, batch: list[_Request]) -> None:
        """Give each request its rows of the scores, or the error that scoring raised."""
        texts = [text for request in batch for text in request.texts]
        try:
            scores = await asyncio.to_thread(self._score, texts)
        except Exception as error:
            for request in batch:
                request.scores.set_exception(error)
            return
        start = 0
        for request in batch:
            end = start + len(request.texts)
            request.scores.set_result(scores[start:end])
            start = end
