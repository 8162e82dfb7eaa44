"""What every benchmark needs: the data, fresh deployments on either database, and a report."""

import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from benchmarks import catalogues
from tests.support import public_data
from tests.support.deployment import Deployment
from tests.support.servers import Postgres, Redis

STORES = ("SQLite", "PostgreSQL")


@dataclass
class Bench:
    data: Path
    repeats: int
    stack: ExitStack
    figures: Path = Path(__file__).parent.parent / "docs" / "figures"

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
        with self.deployment(store) as deployment:
            files = catalogues.write(deployment.folder, user_count, item_count)
            deployment.run("import", files.items, "--kind", "items")
            deployment.run("import", files.ratings)
            yield deployment, pl.read_csv(files.ratings)


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(title, *columns):
    print(f"\n{title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")
