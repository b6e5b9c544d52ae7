"""Score together whatever requests arrived while the model was busy."""

import asyncio
from collections.abc import Callable

import numpy as np

_MOST_TEXTS = 1024


class Batcher:
    """A lone request never waits for company. Use it from one event loop."""

    def __init__(self, score: Callable[[list[str]], np.ndarray]) -> None:
        self._score = score
        self._waiting: list[tuple[list[str], asyncio.Future[np.ndarray]]] = []
        self._worker: asyncio.Task[None] | None = None

    async def __call__(self, texts: list[str]) -> np.ndarray:
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append((texts, answer))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await asyncio.shield(answer)

    async def _work(self) -> None:
        while self._waiting:
            sizes = np.cumsum([len(texts) for texts, _ in self._waiting])
            count = max(int((sizes <= _MOST_TEXTS).sum()), 1)
            requests, self._waiting = self._waiting[:count], self._waiting[count:]
            together = [text for texts, _ in requests for text in texts]
            try:
                scores = await asyncio.to_thread(self._score, together)
            except Exception as error:
                for _, answer in requests:
                    answer.set_exception(error)
            else:
                for (texts, answer), end in zip(requests, sizes, strict=False):
                    answer.set_result(scores[end - len(texts) : end])
