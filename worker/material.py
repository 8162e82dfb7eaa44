"""A snapshot's rows as shards, which this process reads, or else a cluster's workers."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from penchant.arrays import Ints
from penchant.config import Config
from penchant.errors import InvalidInput
from penchant.models.vocabulary import Encoded
from penchant.shards import Host, Hosts, Shards
from penchant.store import dataset
from penchant.store.database import Database
from penchant.training.material import Material

ROWS_PER_SHARD = 12_000_000


@contextmanager
def opened(
    config: Config,
    database: Database,
    snapshot: dataset.Snapshot,
    while_waiting: Callable[[], None],
) -> Iterator[Material]:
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
        yield Material(
            users.keep(_read, url, dataset.read_log, snapshot.last_arrival),
            users.view(_read, url, dataset.read_baskets),
            Encoded.of(snapshot.users),
            Encoded.of(snapshot.items),
        )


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
