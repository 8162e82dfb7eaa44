"""The races that an API process's shared reads and grouped writes must get right."""

import asyncio
import threading

import numpy as np
import pytest

from app.live.served import Served
from app.live.shared_run import SharedRun
from app.live.writer import Writer
from penchant.errors import InvalidRow, Unavailable
from penchant.feedback import IdColumn, NewRatings
from penchant.ranking.predictor import Predictor
from penchant.ranking.recommender import Recommender
from penchant.ranking.warming import warm_kernels
from penchant.settings import Settings
from penchant.store import histories, ratings
from tests.support.in_process import import_text


class Gate:
    def __init__(self):
        self.runs, self.may_end = 0, asyncio.Event()

    async def run(self):
        self.runs += 1
        await self.may_end.wait()
        return self.runs


def test_a_shared_run_never_began_before_its_caller():
    async def scenario():
        shared = SharedRun((gate := Gate()).run)
        early = [shared(), shared()]
        await asyncio.sleep(0)
        late = [shared(), shared()]
        gate.may_end.set()
        return await asyncio.gather(*early, *late)

    assert asyncio.run(scenario()) == [1, 1, 2, 2]


def test_callers_give_up_on_a_run_that_hangs():
    async def scenario():
        shared = SharedRun((gate := Gate()).run, patience_seconds=0.01)
        with pytest.raises(Unavailable):
            await shared()
        await asyncio.sleep(0.01)
        assert isinstance(shared().exception(), Unavailable)  # Later ones do so at once.
        gate.may_end.set()
        await asyncio.sleep(0)
        assert await shared() == 2

    asyncio.run(scenario())


def test_a_history_that_changed_while_it_was_read_is_not_cached(database, monkeypatch):
    import_text(database, "u,a,5")
    warm_kernels()
    was_read, may_return, read = threading.Event(), threading.Event(), histories.read

    def slow_read(*arguments):
        found = read(*arguments)
        was_read.set()
        may_return.wait()
        return found

    async def scenario():
        cache = Served(
            database, [Settings()], Recommender.with_usual_weights(Predictor.blank(), {})
        ).tastes
        first = asyncio.create_task(cache.get("u"))
        await asyncio.to_thread(was_read.wait)
        import_text(database, "u,b,5")
        cache.forget({1})
        may_return.set()
        return (await first).length, (await cache.get("u")).length

    monkeypatch.setattr(histories, "read", slow_read)
    assert asyncio.run(scenario()) == (1, 2)


def test_a_refused_write_does_not_take_its_group_with_it(database):
    def save(user, rating):
        new = NewRatings(IdColumn.of(user), IdColumn.of("i"), np.array([rating]), np.array([0]))
        return lambda transaction: ratings.save(transaction, new)

    async def scenario():
        write = Writer(database)
        group = write(save("a", 1.0)), write(save("b", 99.0)), write(save("c", 2.0))
        outcomes = await asyncio.gather(*group, return_exceptions=True)
        write.close()
        return [type(outcome) for outcome in outcomes]

    assert asyncio.run(scenario()) == [ratings.Outcome, InvalidRow, ratings.Outcome]
    assert set(histories.read(database, "abc").external_ids) == {"a", "c"}
