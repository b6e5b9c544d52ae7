import asyncio
import threading
from threading import Event
from unittest.mock import Mock

import numpy as np
import pytest
from fastapi import HTTPException

from textclf.config import ServeConfig
from textclf.model.answers import Answers
from textclf.scoring.scores import Scores
from textclf.serving.admission import Queue
from textclf.serving.batcher import Batcher, QueryLabeller
from textclf.serving.schemas import Query
from textclf.text.texts import Texts

LARGE = Texts.of(f"{number:1000}" for number in range(3000))


class Model:
    """Scores a text as its number, one batch each time that the test allows it."""

    def __init__(self):
        self.batches, self.allowed = [], threading.Semaphore(0)

    def __call__(self, texts):
        self.batches.append(list(texts))
        assert self.allowed.acquire(timeout=60)
        return Scores.dense(np.array([[float(text)] for text in texts]).reshape(-1, 1))

    async def has_begun(self, count):
        while len(self.batches) < count:
            await asyncio.sleep(0.001)


def test_a_small_request_passes_large_ones_and_all_get_their_own_rows():
    async def scenario():
        batcher = Batcher(model := Model())
        large = [asyncio.create_task(batcher(LARGE[first:])) for first in range(3)]
        await model.has_begun(1)
        small, empty = (
            asyncio.create_task(batcher(Texts.of(["-1"]))),
            asyncio.create_task(batcher(Texts.of([]))),
        )
        model.allowed.release(2)
        assert ((await small).values.tolist(), (await empty).values.shape) == ([[-1]], (0, 1))
        assert model.batches[1] == ["-1"]
        model.allowed.release(10_000)
        for first, task in enumerate(large):
            assert (await task).values[:, 0].tolist() == list(range(first, 3000))

    asyncio.run(scenario())


def test_a_large_request_ends_however_many_small_ones_come():
    async def scenario():
        batcher = Batcher(model := Model())
        model.allowed.release(10**6)
        large = asyncio.create_task(batcher(LARGE))

        async def keep_asking():
            while not large.done():
                await batcher(Texts.of(["1"]))

        await asyncio.wait_for(asyncio.gather(*(keep_asking() for _ in range(20))), 60)
        assert len(large.result()) == len(LARGE)

    asyncio.run(scenario())


@pytest.mark.parametrize("is_lent", [False, True])
def test_a_cancelled_request_gets_no_more_work(is_lent):
    async def scenario():
        batcher = Batcher(model := Model())
        work = (
            batcher.lend(lambda score: [score(LARGE), score(LARGE)]) if is_lent else batcher(LARGE)
        )
        task = asyncio.create_task(work)
        await model.has_begun(1)
        task.cancel()
        await asyncio.wait([task])
        model.allowed.release(10_000)
        await batcher(Texts.of(["7"]))
        return model.batches

    first, *others = asyncio.run(scenario())
    assert len(first) < len(LARGE)
    assert others == [["7"]]


def test_an_error_reaches_its_request_and_spares_the_next():
    async def scenario():
        batcher = Batcher(model := Model())
        model.allowed.release(2)
        with pytest.raises(ValueError, match="oops"):
            await batcher(Texts.of(["oops"]))
        assert (await batcher(Texts.of(["2"]))).values.tolist() == [[2]]

    asyncio.run(scenario())


def test_a_full_queue_refuses_large_requests_and_takes_small_ones():
    queue, query = Queue(ServeConfig(max_bytes=100_000)), Query(texts=["a"])
    with queue.holding(query, 2_000_000):
        with pytest.raises(HTTPException) as refusal, queue.holding(query, 20_000):
            pass
        with queue.holding(query, 100):
            assert queue.requests == 2
    assert (refusal.value.status_code, list(refusal.value.headers)) == (503, ["Retry-After"])
    with queue.holding(query, 20_000):
        assert queue.requests == 1


def test_a_short_explanation_does_not_wait_for_a_long_one(monkeypatch):
    async def scenario():
        may_end = Event()

        def predictions(answers):
            [text] = answers.documents.texts
            assert len(text) < 100 or may_end.wait(60)
            return [text[:5]]

        monkeypatch.setattr(Answers, "predictions", predictions)
        model = Mock(feature_columns=[], log_odds=lambda t: Scores.dense(np.zeros((len(t), 1))))
        model.table = None
        label = QueryLabeller(model, Mock(), Mock())
        long = [
            asyncio.create_task(label(Query(texts=["long " * 5000], explain=True)))
            for _ in range(9)
        ]
        await asyncio.sleep(0.1)
        assert await label(Query(texts=["short"], explain=True)) == ["short"]
        assert not any(task.done() for task in long)
        may_end.set()
        await asyncio.gather(*long)

    asyncio.run(scenario())
