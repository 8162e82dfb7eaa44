"""Comparing the ratings that come in with the model, and asking for a retrain if they differ."""

import logging

import numpy as np

from penchant import times
from penchant.config import Config
from penchant.evaluation import surprises
from penchant.ranking.predictor import Predictor
from penchant.registry import parts
from penchant.registry.registry import Registry
from penchant.store import changes, drift, histories, imports, jobs, suspects, versions
from penchant.store.database import Database
from penchant.store.transaction import Counters, shared_now

EVERY_SECONDS = 2.0
USERS_PER_LOOK = 500  # On a busier site, these are a sample.
CALM = 60 * times.MINUTE  # An alarm sooner after the last leaves the retrain to the schedule.

log = logging.getLogger(__name__)


class Lookout:
    def __init__(self, config: Config, database: Database, registry: Registry) -> None:
        self._config, self._database, self._registry = config, database, registry
        self._loaded: tuple[str, Predictor] | None = None
        self._random = np.random.default_rng()

    def look(self) -> None:
        with self._database.reading() as connection:
            counters, active = Counters.read(connection), versions.active(connection)
            before = drift.read(connection, active)
            if not (active and before) or before.is_alarmed or imports.pending(connection):
                return
            learned = active.metrics["last_arrival"]
            if not (arrivals := range(max(before.last_arrival, learned) + 1, counters.arrival + 1)):
                return
            actors = changes.latest_actors(connection, before.last_change, USERS_PER_LOOK)
        found = histories.read_by_id(self._database, suspects.not_left_out(self._database, actors))
        grades = surprises.grades_of(self._predictor(active), found.activity, arrivals, learned)
        watch = before.after(grades, self._random)
        watch = watch._replace(last_change=counters.change, last_arrival=counters.arrival)
        with self._database.writing(durable=False) as transaction:
            connection = transaction.connection
            if versions.active(connection) != active or drift.read(connection, active) != before:
                return  # Another worker was quicker.
            if watch.is_alarmed:
                watch = watch._replace(alarmed_at=(now := shared_now(connection)))
                log.warning(
                    "Ratings no longer look like those that model %d learned", active.version
                )
                if self._config.retrain_every and now - (before.alarmed_at or 0) > CALM:
                    jobs.request(transaction)
            drift.write(connection, active, watch)

    def _predictor(self, version: versions.Version) -> Predictor:
        if self._loaded is None or self._loaded[0] != version.manifest.sha256:
            arrays = self._registry.load(version.manifest)
            predictor = parts.put_together("recommender.predictor", Predictor, arrays)
            self._loaded = version.manifest.sha256, predictor
        return self._loaded[1]
