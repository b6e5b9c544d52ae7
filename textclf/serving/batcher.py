"""Share the model among requests: small ones are scored together, and large ones in slices."""

import asyncio
import concurrent.futures
import itertools
import json
import time
from bisect import bisect_right
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from fastapi import HTTPException

from textclf.corpus.documents import Documents
from textclf.errors import ArgumentError
from textclf.model.answers import Answers, Prediction
from textclf.model.explain import LogOdds
from textclf.model.model import Model
from textclf.scoring.scores import Scores
from textclf.serving.metrics import DriftWatch, ServerMetrics
from textclf.serving.schemas import Query
from textclf.text.columns import offsets_of
from textclf.text.texts import Texts

# The cost of a text is counted in bytes.
_COST_OF_ANY_TEXT = 50
_LEAST_BATCH_COST, _FIRST_BATCH_COST = 2_000, 20_000
_SHORT_EXPLANATION_COST = 3_000
_BATCH_SECONDS = 0.08  # about the longest that a small request waits for a large one
_OLDEST_GOES_FIRST = 4  # in one batch of this many, so that a large request ends under any load
Result = TypeVar("Result")


def _cost(texts: Texts) -> int:
    return len(texts.data) + _COST_OF_ANY_TEXT * len(texts)


class _Request:
    """Texts that wait for their scores."""

    def __init__(self, texts: Texts) -> None:
        self.texts = texts
        self.answer: asyncio.Future[Scores] = asyncio.get_running_loop().create_future()
        self._costs = offsets_of(texts.sizes + _COST_OF_ANY_TEXT).tolist()
        self._taken = 0
        self._blocks: list[Scores] = []

    @property
    def cost_left(self) -> int:
        """The cost of the texts that no batch has taken."""
        return self._costs[-1] - self._costs[self._taken]

    def take(self, cost: float) -> Texts:
        """Hand out the next texts, up to a cost but at least one."""
        first = self._taken
        fitting = bisect_right(self._costs, self._costs[first] + cost) - 1
        self._taken = min(max(fitting, first + 1), len(self.texts))
        return self.texts[first : self._taken]

    def receive(self, scores: Scores) -> None:
        """Keep the scores of the texts last taken, and answer if they were the last."""
        self._blocks.append(scores)
        if not self.cost_left and not self.answer.done():
            self.answer.set_result(Scores.concatenate(self._blocks))


class Batcher:
    """Scores requests on another thread, the smallest first. A lone request never waits.

    Use it from one event loop. A request whose task is cancelled gets no further work.
    """

    def __init__(self, score: LogOdds) -> None:
        self._score = score
        self._waiting: list[_Request] = []  # the oldest first
        self._worker: asyncio.Task[None] | None = None
        self._batch_cost = float(_FIRST_BATCH_COST)

    async def __call__(self, texts: Texts) -> Scores:
        """Score one request's texts."""
        request = _Request(texts)
        self._waiting.append(request)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._score_waiting())
        return await request.answer

    async def lend(
        self, work: Callable[[LogOdds], Result], threads: Executor | None = None
    ) -> Result:
        """Run work on a thread, and give it a function that scores texts in their turn."""
        loop = asyncio.get_running_loop()
        ended: concurrent.futures.Future[None] = concurrent.futures.Future()

        def score(texts: Texts) -> Scores:
            scores = asyncio.run_coroutine_threadsafe(self(texts), loop)
            ended.add_done_callback(lambda _: scores.cancel())
            return scores.result()

        try:
            return await loop.run_in_executor(threads, work, score)
        finally:
            ended.set_result(None)

    async def _score_waiting(self) -> None:
        for turn in itertools.count():
            self._waiting = queue = [each for each in self._waiting if not each.answer.done()]
            if not queue:
                return
            if turn % _OLDEST_GOES_FIRST:
                queue = sorted(queue, key=lambda request: request.cost_left)
            await self._score_batch(self._take_batch(queue))

    def _take_batch(self, queue: list[_Request]) -> dict[_Request, Texts]:
        """Take what fits of the first request, and then whole requests while they fit."""
        batch: dict[_Request, Texts] = {}
        room = self._batch_cost
        for request in queue:
            cost = request.cost_left
            if batch and cost > room:
                break
            batch[request] = request.take(room)
            room -= cost
        return batch

    async def _score_batch(self, batch: dict[_Request, Texts]) -> None:
        """Give each request its rows of the scores, or the error that scoring raised."""
        texts = Texts.concat(list(batch.values()))
        started = time.monotonic()
        try:
            scores = await asyncio.to_thread(self._score, texts)
        except Exception as error:
            for request in batch:
                if not request.answer.done():
                    request.answer.set_exception(error)
            return
        self._adapt(_cost(texts), time.monotonic() - started)
        for request, own in batch.items():
            request.receive(scores[: len(own)])
            scores = scores[len(own) :]

    def _adapt(self, cost: int, seconds: float) -> None:
        """Move a batch's size towards what the model scores in the time allowed."""
        if cost > self._batch_cost / 2:  # A nearly empty batch says little about a full one.
            change = np.clip(cost * _BATCH_SECONDS / seconds / self._batch_cost, 0.5, 2)
            self._batch_cost = max(self._batch_cost * change, _LEAST_BATCH_COST)


class QueryLabeller:
    """Answers many queries at once with one model. Use it from one event loop."""

    def __init__(self, model: Model, metrics: ServerMetrics, drift: DriftWatch) -> None:
        self._model, self._metrics, self._drift = model, metrics, drift
        self._batcher = Batcher(model.log_odds)
        # Each explanation holds many copies of its text, so few run at once. Short ones have
        # threads of their own, and never wait for a long one.
        self._explaining = {
            is_long: ThreadPoolExecutor(1 if is_long else 2) for is_long in (False, True)
        }

    async def __call__(self, query: Query) -> list[Prediction]:
        """Return one prediction for each text, in order."""
        ids = query.ids or [str(number + 1) for number in range(len(query.texts))]
        try:
            texts = query.texts_with(self._model.feature_columns)
        except KeyError as error:
            example = json.dumps([dict.fromkeys(self._model.feature_columns, "")])
            detail = (
                f'A text lacks the column {error}. Add "columns": {example}, one for each text.'
            )
            raise HTTPException(422, detail) from None
        documents = Documents.of_texts(ids, texts)
        try:
            self._model.check_cells(documents)
        except ArgumentError as error:
            raise HTTPException(422, str(error)) from None
        rule = self._model.rule.for_request(query.top_k, query.threshold)
        scores = (await self._batcher(texts)).sigmoid()

        def describe(explained_by: LogOdds | None = None) -> list[Prediction]:
            answers = Answers(self._model, documents, scores, rule, explained_by, query.all_scores)
            predictions = answers.predictions()
            if table := self._model.table:
                for prediction, cells in zip(predictions, texts.cells_by_row(), strict=True):
                    if unused := table.unused(cells):
                        prediction["unused"] = unused
            return predictions

        if query.explain:
            is_long = _cost(texts) > _SHORT_EXPLANATION_COST
            predictions = await self._batcher.lend(describe, self._explaining[is_long])
        else:
            predictions = describe()
        if query.count:
            self._metrics.add_predictions(predictions)
            self._drift.add(texts, scores)
        return predictions
