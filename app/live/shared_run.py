"""Letting concurrent requests share one run of a job, without ever giving them a stale result."""

import asyncio
from collections.abc import Awaitable, Callable


class SharedRun:
    def __init__(self, job: Callable[[], Awaitable[None]]) -> None:
        self._job = job
        self._one_at_a_time = asyncio.Lock()
        self._next: asyncio.Task[None] | None = None

    async def wait(self, seconds: float) -> None:
        """Wait for a run that starts after this call. It goes on even after a `TimeoutError`."""
        if self._next is None:
            self._next = asyncio.create_task(self._run())
            # Every caller may have given up, and an error that nobody read would be logged.
            self._next.add_done_callback(lambda run: run.cancelled() or run.exception())
        async with asyncio.timeout(seconds):
            await asyncio.shield(self._next)

    async def _run(self) -> None:
        async with self._one_at_a_time:
            self._next = None
            await self._job()
