"""Letting concurrent requests share one read, without ever giving them a stale result."""

import asyncio
from collections.abc import Awaitable, Callable
from weakref import WeakMethod

from penchant.errors import Unavailable


class SharedRun[Result]:
    def __init__(self, job: Callable[[], Awaitable[Result]], patience_seconds: float = 5) -> None:
        """`job` is a method of its owner, which must be freed as soon as it is out of use."""
        self._job, self._patience_seconds = WeakMethod(job), patience_seconds
        self._waiters: list[asyncio.Future[Result]] = []
        self._began_at = 0.0
        self._runner: asyncio.Task[None] | None = None

    @property
    def is_running(self) -> bool:
        return self._runner is not None and not self._runner.done()

    def __call__(self) -> Awaitable[Result]:
        """The result of a run that starts after this call. Runs never overlap."""
        loop = asyncio.get_running_loop()
        waiter: asyncio.Future[Result] = loop.create_future()
        # Once a run has been stuck for that long, there is no point in making others wait.
        if self.is_running and loop.time() - self._began_at > self._patience_seconds:
            _give_up(waiter)
            return waiter
        timer = loop.call_later(self._patience_seconds, _give_up, waiter)
        waiter.add_done_callback(lambda _: timer.cancel())
        self._waiters.append(waiter)
        if not self.is_running:
            self._runner, self._began_at = loop.create_task(self._run(self._job())), loop.time()
        return waiter

    async def _run(self, job: Callable[[], Awaitable[Result]] | None) -> None:
        while job and self._waiters:
            waiters, self._waiters = self._waiters, []
            self._began_at = asyncio.get_running_loop().time()
            try:
                result = await job()
            except Exception as error:
                for waiter in waiters:
                    if not waiter.done():
                        waiter.set_exception(error)
            else:
                for waiter in waiters:
                    if not waiter.done():
                        waiter.set_result(result)


def _give_up[Result](waiter: asyncio.Future[Result]) -> None:
    if not waiter.done():
        waiter.set_exception(Unavailable("The database does not answer."))
