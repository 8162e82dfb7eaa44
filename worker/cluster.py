"""A Dask cluster's workers as the hosts of shards. Any worker can stand in for one that is lost."""

import logging
import pickle
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any

from distributed import Client, KilledWorker, get_worker
from threadpoolctl import threadpool_limits

from penchant.errors import PenchantError, Unavailable
from penchant.shards import Host, Request

PATIENCE_SECONDS = 60  # for a scheduler, and for any worker at all
CHECK_SECONDS = 1
MOST_LOSSES = 3  # within one request, which may itself be what kills its workers

log = logging.getLogger(__name__)


class ClusterFailed(PenchantError):
    pass


class _Lost(Exception):
    pass


class Cluster:
    """One host for each worker that is there at the start."""

    def __init__(self, scheduler: str, while_waiting: Callable[[], None]) -> None:
        self._while_waiting, self._placing = while_waiting, Lock()
        try:
            self._client: Any = Client(  # type: ignore[no-untyped-call]
                scheduler, timeout=PATIENCE_SECONDS / 4, direct_to_workers=True
            )
        except (OSError, ValueError) as error:
            problem = f"PENCHANT_DASK_SCHEDULER: no scheduler answers at {scheduler} ({error})."
            raise ClusterFailed(problem) from None
        try:
            self._addresses: list[str | None] = [*self._live_workers()]
        except BaseException:
            self.close()
            raise
        self._actors: list[Any] = [None] * len(self._addresses)

    def __len__(self) -> int:
        return len(self._addresses)

    def close(self) -> None:
        """The workers then drop their shards."""
        self._client.close()

    def ask(self, requests: Sequence[Request]) -> list[Any]:
        with ThreadPoolExecutor(len(self)) as pool:
            return list(pool.map(self._ask, range(len(self)), requests))

    def _ask(self, host: int, request: Request) -> Any:
        pickled = pickle.dumps(request, 5)  # Dask's own way would leave arrays read-only.
        for _ in range(MOST_LOSSES + 1):
            try:
                answer = self._result(host, lambda: self._actor(host).ask(pickled))
            except _Lost as lost:
                log.warning("Lost the Dask worker %s; its shards will be read again", lost)
                self._actors[host] = self._addresses[host] = None
            else:
                result, error = pickle.loads(answer)
                if isinstance(
                    error, Unavailable
                ):  # Ours would be waited out, but this may never end.
                    raise ClusterFailed(f"On the Dask worker {self._addresses[host]}: {error}")
                if error:
                    raise error
                return result
        raise ClusterFailed("Dask workers keep dying on one step; they may be short of memory.")

    def _actor(self, host: int) -> Any:
        if self._actors[host] is None:
            with self._placing:
                if self._addresses[host] is None:
                    loads = Counter(self._addresses)
                    self._addresses[host] = min(self._live_workers(), key=loads.__getitem__)
            own = {"actor": True, "pure": False, "workers": [self._addresses[host]]}
            self._actors[host] = self._result(host, lambda: self._client.submit(_Actor, **own))
        return self._actors[host]

    def _result(self, host: int, start: Callable[[], Any]) -> Any:
        """Dask may wait for ever for a worker that is gone, so its list of them is watched."""
        try:
            future = start()
            while True:
                with suppress(TimeoutError):
                    return future.result(CHECK_SECONDS)
                self._while_waiting()
                if self._addresses[host] not in self._workers():
                    raise _Lost(self._addresses[host])
        except OSError, RuntimeError, CancelledError, KilledWorker:
            time.sleep(CHECK_SECONDS)  # The scheduler may not know yet.
            raise _Lost(self._addresses[host]) from None
        except ModuleNotFoundError as error:
            problem = f"Dask's workers need this same version of Penchant installed ({error})."
            raise ClusterFailed(problem) from None

    def _workers(self) -> list[str]:
        if self._client.status != "running":
            raise ClusterFailed("The Dask scheduler has gone away.")
        return sorted(self._client.nthreads())

    def _live_workers(self) -> list[str]:
        if not self._workers():
            log.warning("Waiting for a worker to join the Dask cluster")
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (workers := self._workers()):
            if time.monotonic() > deadline:
                raise ClusterFailed(f"The Dask cluster has had no worker for {PATIENCE_SECONDS} s.")
            self._while_waiting()
            time.sleep(CHECK_SECONDS)
        return workers


class _Actor:
    """A host, in a Dask worker's process."""

    def __init__(self) -> None:
        self._host = Host(Path(get_worker().local_directory))

    def ask(self, pickled: bytes) -> bytes:
        """Errors come back as values, so that any that Dask raises is about the connection."""
        try:
            request = pickle.loads(pickled)
            with threadpool_limits(1):
                return pickle.dumps((*self._host.ask([request]), None), 5)
        except Exception as error:
            return pickle.dumps((None, error))
