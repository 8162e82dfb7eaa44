"""A snapshot's rows as shards, which this process reads, or else a cluster's workers."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from operator import attrgetter
from typing import Any

import numpy as np

from penchant.activity import Log
from penchant.arrays import Ints
from penchant.config import Config
from penchant.errors import InvalidInput
from penchant.models.vocabulary import Encoded
from penchant.shards import Host, Hosts, Shards
from penchant.store import dataset
from penchant.store.database import Database
from penchant.training.material import Material
from penchant.training.screening import Screened, screen

ROWS_PER_SHARD = 12_000_000


@contextmanager
def opened(
    config: Config,
    database: Database,
    snapshot: dataset.Snapshot,
    while_waiting: Callable[[], None],
) -> Iterator[tuple[Material, Screened]]:
    """Without the users who are left out."""
    with ExitStack() as stack:
        hosts: Hosts = Host(config.make_home())
        if config.dask_scheduler:
            hosts = stack.enter_context(_cluster(config.dask_scheduler, while_waiting))
        # Users are dealt out in turn, so that all shards are alike.
        per_host = math.ceil((snapshot.ratings + snapshot.events) / ROWS_PER_SHARD / len(hosts))
        count = per_host * len(hosts)
        dealt = [snapshot.user_ids[shard::count].copy() for shard in range(count)]
        users: Shards[Ints] = Shards(
            hosts, [dealt[host :: len(hosts)] for host in range(len(hosts))]
        )
        url = database.url.render_as_string(hide_password=False)
        logs = users.keep(_read, url, dataset.read_log, snapshot.last_arrival)
        screened = screen(logs.view(attrgetter("ratings")), snapshot.standing)
        if left_out := screened.left_out:
            logs, users = logs.keep(_rows_without, left_out), users.view(_without, left_out)
        baskets = users.view(_read, url, dataset.read_baskets)
        yield Material(logs, baskets, *map(Encoded.of, (snapshot.users, snapshot.items))), screened


def _without(users: Ints, left_out: list[int]) -> Ints:
    return users[~np.isin(users, left_out)]


def _rows_without(log: Log, left_out: list[int]) -> Log:
    return log.at(~np.isin(log.users, left_out))


def _cluster(scheduler: str, while_waiting: Callable[[], None]) -> Any:
    try:
        from worker.cluster import Cluster
    except ModuleNotFoundError:
        raise InvalidInput(
            "PENCHANT_DASK_SCHEDULER needs Penchant to be installed with its `cluster` extra."
        ) from None
    return closing(Cluster(scheduler, while_waiting))


def _read(users: Ints, url: str, read: Callable[..., Any], *more: int) -> Any:
    with closing(Database(url)) as database:
        return read(database, users, *more)
