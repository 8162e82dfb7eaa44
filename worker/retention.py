"""Deleting events and served lists that are past the operator's retention periods."""

import logging
import math
import time

from penchant import showings, times
from penchant.engagement.results import results
from penchant.store import erasure, experiments, lists, settings
from penchant.store.database import Database
from penchant.store.transaction import Counters

EVERY_SECONDS, LISTS_EVERY_SECONDS = 3600, 60
USERS_PER_TURN = 200  # of the write lock

log = logging.getLogger(__name__)


class Retention:
    def __init__(self, database: Database) -> None:
        self._database, self._days, self._enforced_at = database, 0, -math.inf

    def enforce(self) -> None:
        """Hourly, and as soon as the period changes."""
        with self._database.reading() as connection:
            days = settings.read(connection).event_retention_days
            last_user = Counters.read(connection).user
        if days == self._days and time.monotonic() < self._enforced_at + EVERY_SECONDS:
            return
        count, before = 0, times.now() - days * times.DAY
        for first in range(0, last_user + 1 if days else 0, USERS_PER_TURN):
            with self._database.writing(durable=False) as transaction:
                # An operator who sees a mistake can still save the rest.
                if settings.read(transaction.connection).event_retention_days != days:
                    return
                some = range(first, first + USERS_PER_TURN)
                count += erasure.expire_events(transaction, before, some)
        self._days, self._enforced_at = days, time.monotonic()
        if count:
            log.info("Deleted %d events that were over %d days old", count, days)


class ListRetention:
    def __init__(self, database: Database) -> None:
        self._database, self._days, self._enforced_at = database, 0, -math.inf

    def enforce(self) -> None:
        """Every minute, and as soon as the period changes."""
        with self._database.reading() as connection:
            days = settings.read(connection).list_log_days
        if days == self._days and time.monotonic() < self._enforced_at + LISTS_EVERY_SECONDS:
            return
        before, is_done = times.now() - days * times.DAY, False
        self._close_experiments(before)
        while not is_done:
            with self._database.writing(durable=False) as transaction:
                if settings.read(transaction.connection).list_log_days != days:
                    return
                is_done = not (
                    lists.expire(transaction, before) or lists.drop_old_studies(transaction)
                )
        self._days, self._enforced_at = days, time.monotonic()

    def _close_experiments(self, before: int) -> None:
        """Those whose first lists are about to go are stopped, and keep their results."""
        with self._database.reading() as connection:
            stored = experiments.every(connection)
        for experiment in stored:
            if experiment.results is None and showings.time_of(experiment.id) < before:
                with self._database.writing() as transaction:
                    experiments.stop(transaction, experiment)
                found = results(self._database, experiment)
                with self._database.writing() as transaction:
                    experiments.keep_results(transaction, experiment, found)
