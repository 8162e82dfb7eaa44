"""What every benchmark needs: the data, fresh deployments on either database, and a report."""

import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from penchant import synthetic, times
from tests.support import public_data
from tests.support.deployment import Deployment
from tests.support.servers import Postgres, Redis

STORES = ("SQLite", "PostgreSQL")


@dataclass
class Bench:
    data: Path
    repeats: int
    stack: ExitStack

    @property
    def movielens_file(self):
        return self.data / "ml-1m" / "ratings.dat"

    @cached_property
    def movielens(self):
        return public_data.ratings(self.data, "ml-1m").cast(pl.Int64)

    @cached_property
    def _servers(self):
        postgres, redis = Postgres(), Redis()
        self.stack.callback(postgres.remove)
        self.stack.callback(redis.stop)
        return postgres, redis

    @contextmanager
    def deployment(self, store="SQLite"):
        """SQLite with model files, or PostgreSQL with Redis."""
        variables = {}
        if store == "PostgreSQL":
            postgres, redis = self._servers
            variables = {"database_url": postgres.new_database(), "redis_url": redis.url}
        with tempfile.TemporaryDirectory() as folder, Deployment(folder, **variables) as deployment:
            yield deployment

    @contextmanager
    def generated(self, store, user_count, item_count):
        """A deployment that holds a generated catalogue and its ratings; and those ratings."""
        made = synthetic.generate(user_count, item_count, 86)
        users, items, stars, moments = vars(made.ratings).values()
        columns = {"user": users + 1, "item": items + 1, "rating": stars}
        ratings = pl.DataFrame(columns | {"timestamp": moments // times.SECOND})
        described = pl.DataFrame(
            {"item": range(1, item_count + 1)} | synthetic.describe(made.genres)
        )
        with self.deployment(store) as deployment:
            deployment.run("import", "-", "--kind", "items", stdin=described.write_csv())
            deployment.run("import", "-", stdin=ratings.write_csv())
            yield deployment, ratings


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(title, *columns):
    print(f"\n{title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")
