"""Writes that arrive together share one commit, and so one wait for the disk."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from penchant.errors import Unavailable
from penchant.store.database import Database
from penchant.store.transaction import Transaction

LARGEST_GROUP = 32

Result = TypeVar("Result")
_Write = Callable[[Transaction], Any]


class Writer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="writer")
        self._waiting: list[tuple[_Write, asyncio.Future[Any]]] = []
        self._committer: asyncio.Task[None] | None = None

    async def __call__(self, write: Callable[[Transaction], Result]) -> Result:
        """Returns once the write is durable. It may run twice, so it must touch only the store."""
        answer: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((write, answer))
        if self._committer is None or self._committer.done():
            self._committer = asyncio.create_task(self._commit_all())
        return await asyncio.shield(answer)

    def close(self) -> None:
        self._thread.shutdown()

    async def _commit_all(self) -> None:
        loop = asyncio.get_running_loop()
        while group := self._waiting[:LARGEST_GROUP]:
            del self._waiting[:LARGEST_GROUP]
            writes = [write for write, _ in group]
            outcomes = await loop.run_in_executor(self._thread, self._commit, writes)
            for (_, answer), outcome in zip(group, outcomes, strict=True):
                if isinstance(outcome, Exception):
                    answer.set_exception(outcome)
                else:
                    answer.set_result(outcome)

    def _commit(self, writes: list[_Write]) -> list[Any]:
        """A result or an exception for each write."""
        try:
            with self._database.writing() as transaction:
                return [write(transaction) for write in writes]
        except Exception as error:
            if len(writes) == 1 or isinstance(error, Unavailable):
                return [error] * len(writes)
            # One write was refused and took the others back with it.
            return [self._commit([write])[0] for write in writes]
