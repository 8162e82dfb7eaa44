"""Writes that arrive together share one commit, and so one wait for the disk."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from penchant.errors import Unavailable
from penchant.store.database import Database
from penchant.store.ratings import Outcome
from penchant.store.transaction import Transaction

LARGEST_GROUP = 64
GATHER_SECONDS = 0.002

_Write = Callable[[Transaction], Any]


@dataclass(frozen=True)
class _OneRow:
    saving: Callable[[list[Any]], _Write]
    row: Any

    def __call__(self, transaction: Transaction) -> Any:
        return self.saving([self.row])(transaction)


class _NotAllAccepted(Exception):
    pass


class Writer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="writer")
        self._waiting: list[tuple[_Write, asyncio.Future[Any]]] = []
        self._under_way: list[tuple[_Write, asyncio.Future[Any]]] = []
        self._expected, self._have_gathered = 0, asyncio.Event()
        self._committer: asyncio.Task[None] | None = None

    def __call__[Result](self, write: Callable[[Transaction], Result]) -> Awaitable[Result]:
        """Done once the write is durable. It may run again, so it must touch only the store."""
        answer: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((write, answer))
        if len(self._waiting) >= self._expected:
            self._have_gathered.set()
        if self._committer is None or self._committer.done():
            self._committer = asyncio.create_task(self._commit_all())
        return answer

    def row[Row](
        self, saving: Callable[[list[Row]], Callable[[Transaction], Outcome]], row: Row
    ) -> Awaitable[Outcome]:
        """Single rows that wait side by side also share their statements."""
        return self(_OneRow(saving, row))

    def give_up(self, error: Unavailable) -> None:
        """The database has gone silent. Of these writes, only those under way may yet land."""
        waiting, self._waiting = self._waiting, []
        for _, answer in (*self._under_way, *waiting):
            if not answer.done():
                answer.set_exception(error)

    def close(self) -> None:
        self._thread.shutdown()

    async def _commit_all(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            await self._gather()
            group = self._under_way = self._waiting[:LARGEST_GROUP]
            del self._waiting[:LARGEST_GROUP]
            writes = [write for write, _ in group]
            outcomes = await loop.run_in_executor(self._thread, self._commit, writes)
            self._under_way = []
            self._expected = min(len(group) + len(self._waiting), LARGEST_GROUP)
            for (_, answer), outcome in zip(group, outcomes, strict=True):
                if answer.done():
                    continue
                if isinstance(outcome, Exception):
                    answer.set_exception(outcome)
                else:
                    answer.set_result(outcome)

    async def _gather(self) -> None:
        """Writers that were just answered tend to be back at once. A lone one never waits."""
        if len(self._waiting) < self._expected:
            self._have_gathered.clear()
            loop = asyncio.get_running_loop()
            timer = loop.call_later(GATHER_SECONDS, self._have_gathered.set)
            await self._have_gathered.wait()
            timer.cancel()

    def _commit(self, writes: list[_Write], *, joined: bool = True) -> list[Any]:
        """A result or an exception for each write."""
        try:
            with self._database.writing() as transaction:
                if not joined:
                    return [write(transaction) for write in writes]
                runs = groupby(writes, lambda write: getattr(write, "saving", None))
                return [each for saving, run in runs for each in _run(transaction, saving, [*run])]
        except _NotAllAccepted:
            return self._commit(writes, joined=False)
        except Exception as error:
            if len(writes) == 1 or isinstance(error, Unavailable):
                return [error] * len(writes)
            # One write was refused and took the others back with it.
            return [self._commit([write])[0] for write in writes]


def _run(transaction: Transaction, saving: Any, writes: list[Any]) -> list[Any]:
    if saving is None or len(writes) == 1:
        return [write(transaction) for write in writes]
    if saving([write.row for write in writes])(transaction).accepted < len(writes):
        raise _NotAllAccepted  # Only each on its own can tell which was a duplicate, or dropped.
    return [Outcome(1)] * len(writes)
