"""The long-running processes: how each starts, and how the worker is kept alive."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager

from cli import logs
from cli.session import opened
from penchant.config import Config
from penchant.errors import PenchantError
from penchant.registry.registry import Registry
from penchant.store import schema

RESTART_SECONDS = 1.0
WAKE_SECONDS = 0.2
STOP_SECONDS = 8.0
WORKER_NICENESS = 10  # Requests go first when both want a core.


log = logging.getLogger(__name__)


def set_up() -> None:
    logs.set_up(Config.from_environment())
    if parent := multiprocessing.parent_process():

        def stop_with_parent() -> None:
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

        threading.Thread(target=stop_with_parent, daemon=True).start()


def exit_on_sigterm() -> None:
    """So that `finally` blocks run."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())


def stoppable[Result](
    work: Callable[[], Result], on_stop: Callable[[], None], status: int
) -> Result:
    """The result of `work`. SIGTERM or Ctrl-C instead call `on_stop` and end the process.

    Signals arrive as exceptions in the main thread, and a compiler's or a driver's callback would
    swallow them. So the work goes to another thread, and this one only waits.
    """
    thread = ThreadPoolExecutor(1)
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        working = thread.submit(work)
        # A signal that the system gives to another thread is handled only when this one next wakes.
        while not wait([working], WAKE_SECONDS).done:
            pass
        return working.result()
    except KeyboardInterrupt:
        try:
            on_stop()
        finally:
            os._exit(status)  # A plain exit would wait for the work.
    finally:
        signal.signal(signal.SIGTERM, previous)
        thread.shutdown()


def run_worker() -> None:
    set_up()
    os.nice(WORKER_NICENESS)
    from worker.loop import Worker

    config = Config.from_environment()
    with (
        opened(config, finish_imports=False) as database,
        closing(Registry(config, schema.installation(database))) as registry,
    ):
        worker = Worker(config, database, registry)
        stoppable(worker.run, worker.stop, status=0)


def _run_supervised_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent, which stops us.
    try:
        run_worker()
    except PenchantError as error:
        sys.exit(str(error))


@contextmanager
def supervised_worker() -> Iterator[None]:
    stopping = threading.Event()

    def supervise() -> None:
        while not stopping.is_set():
            child = multiprocessing.get_context("spawn").Process(target=_run_supervised_worker)
            child.start()
            while child.is_alive() and not stopping.wait(0.1):
                pass
            child.terminate()
            child.join(STOP_SECONDS)
            child.kill()
            if not stopping.wait(RESTART_SECONDS):
                log.warning("The worker ended with code %s; starting it again", child.exitcode)

    supervisor = threading.Thread(target=supervise, name="supervisor")
    supervisor.start()
    try:
        yield
    finally:
        stopping.set()
        supervisor.join()
