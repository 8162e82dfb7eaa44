"""How the service is doing, in plain words, with what to do about it."""

from collections.abc import Iterator
from contextlib import closing
from typing import Literal, NamedTuple

from penchant import times
from penchant.config import Config
from penchant.errors import Conflict, NotFound, Unavailable
from penchant.evaluation.drift import Watch
from penchant.registry.registry import Registry
from penchant.store import drift, jobs, schema, suspects, versions, workers
from penchant.store.database import Database
from penchant.store.transaction import Counters, shared_now

STALE_AFTER = times.DAY  # or after three of the schedule's periods, if that is longer
_RETRAIN = "Retrain under Models, or with `penchant train`."
_START_ONE = "`penchant serve` starts one beside the API, and `penchant worker` one alone."


class Finding(NamedTuple):
    part: str
    level: Literal["ok", "warning", "problem"]
    text: str
    advice: str | None = None


class Vitals(NamedTuple):
    """What the database knows of workers, jobs and models."""

    now: int
    data_changes: int
    workers: int
    kept: list[versions.Version]
    last_jobs: dict[jobs.JobKind, jobs.Job | None]
    watch: Watch | None
    suspects: int  # who are left out, and have no ruling

    @classmethod
    def read(cls, database: Database) -> Vitals:
        with database.reading() as connection:
            kept = versions.kept(connection)
            return cls(
                shared_now(connection),
                Counters.read(connection).data_changes,
                len(workers.live(connection)),
                kept,
                {kind: jobs.last(connection, kind) for kind in jobs.JobKind},
                drift.read(connection, versions.active_among(kept)),
                len(suspects.standing(connection).in_concert),
            )

    @property
    def active(self) -> versions.Version | None:
        return versions.active_among(self.kept)

    @property
    def has_drifted(self) -> bool:
        """A retrain ends an alarm, but its cause may be a fault that someone should see."""
        watch = self.watch
        return bool(watch and (watch.is_alarmed or self.now - (watch.alarmed_at or 0) < times.DAY))

    @property
    def stale_for(self) -> int:
        """The newest model's age, if the data has changed since."""
        is_behind = self.kept and self.kept[0].data_changes != self.data_changes
        return self.now - self.kept[0].created_at if is_behind else 0


def from_outside(config: Config) -> list[Finding]:
    """For a process that serves nothing itself."""
    try:
        revision = schema.require_existing(config)
    except NotFound as error:
        return [Finding("database", "problem", str(error), "`penchant serve` sets up a new one.")]
    except Unavailable as error:
        advice = "Check that its server runs, and PENCHANT_DATABASE_URL."
        return [Finding("database", "problem", str(error), advice)]
    except Conflict as error:
        return [Finding("schema", "problem", str(error))]
    with closing(schema.connect(config)) as database:
        found = [Finding("database", "ok", f"{database} answers.")]
        if revision < schema.REVISION:
            text = "The schema is out of date."
            return [*found, Finding("schema", "problem", text, "Run `penchant migrate`.")]
        found.append(Finding("schema", "ok", f"It is at revision {revision}, the newest."))
        with closing(Registry(config, schema.installation(database))) as registry:
            vitals, unservable = Vitals.read(database), None
            if (active := vitals.active) and (trouble := registry.trouble_with(active.manifest)):
                unservable = f"Model {active.version} cannot be served. {trouble}"
            return [*found, *of_service(config, registry, vitals, unservable)]


def of_service(
    config: Config, registry: Registry, vitals: Vitals, unservable: str | None
) -> Iterator[Finding]:
    if not config.redis_url:
        yield Finding("redis", "ok", "It is not used; models travel as files in the home.")
    elif trouble := registry.trouble_with_redis():
        advice = "Lists go on from the last model. New ones reach other hosts once it is back."
        yield Finding("redis", "problem", f"Redis cannot be used: {trouble}", advice)
    else:
        yield Finding("redis", "ok", "It answers.")
    if vitals.workers:
        yield Finding("worker", "ok", f"{vitals.workers} running.")
    else:
        text = "No worker is running, so retrains, posted files and scrubs wait."
        yield Finding("worker", "problem", text, _START_ONE)
    yield from _of_model(config, vitals, unservable)
    yield from _of_jobs(vitals)
    yield from _of_ratings(vitals)


def _of_model(config: Config, vitals: Vitals, unservable: str | None) -> Iterator[Finding]:
    if (active := vitals.active) is None:
        advice = _RETRAIN if vitals.data_changes else "Import or post ratings or events."
        if (job := vitals.last_jobs[jobs.JobKind.RETRAIN]) and job.state == jobs.State.RUNNING:
            advice = f"A retrain is under way, at {job.progress:.0%}."
        yield Finding(
            "model", "warning", "There is no model yet, so lists are not personal.", advice
        )
        return
    if unservable:
        advice = (
            f"It is looked for in {config.home}; without Redis, all processes must share a home. "
            f"If no copy is left, {'lift the pin and ' * active.pinned}retrain."
        )
        yield Finding("model", "problem", unservable, advice)
    else:
        age = _in_words(vitals.now - active.created_at)
        yield Finding("model", "ok", f"Model {active.version} is active, and {age} old.")
    if active.pinned:
        text = f"Model {active.version} is pinned, so newer ones are not served."
        advice = "Lift the pin under Models, or with `DELETE /models/pin`."
        yield Finding("model", "warning", text, advice)
    if vitals.stale_for > max(STALE_AFTER, 3 * config.retrain_every * times.SECOND):
        text = f"The newest model is {_in_words(vitals.stale_for)} old, and the data has changed."
        yield Finding("model", "warning", text, f"{_RETRAIN} See PENCHANT_RETRAIN_EVERY.")


def _of_jobs(vitals: Vitals) -> Iterator[Finding]:
    for kind, advice in (
        (jobs.JobKind.RETRAIN, "The last model stays in service. Mend the cause, and retrain."),
        (jobs.JobKind.SCRUB, "An erasure is incomplete. A worker tries again every ten minutes."),
    ):
        if (job := vitals.last_jobs[kind]) and job.state == jobs.State.FAILED:
            yield Finding("jobs", "problem", f"The last {kind} failed: {job.error}", advice)


def _of_ratings(vitals: Vitals) -> Iterator[Finding]:
    if vitals.has_drifted and (watch := vitals.watch):
        ago = _in_words(vitals.now - (watch.alarmed_at or 0))
        text = f"Ratings stopped looking like those that the model had learned, {ago} ago."
        advice = (
            "If an app has changed its scale or mixed up its ids, roll back under Models and "
            "delete those ratings. Otherwise "
            + (
                "the next retrain adapts to them."
                if watch.is_alarmed
                else "all is well, as the model has been retrained."
            )
        )
        yield Finding("drift", "warning", text, advice)
    if vitals.suspects:
        text = f"{vitals.suspects:,} accounts rated in concert, and are left out of the model."
        advice = "Exclude or trust them under Suspects, or with `POST /suspects`."
        yield Finding("suspects", "warning", text, advice)


def _in_words(span: int) -> str:
    for unit, length in (
        ("days", times.DAY),
        ("hours", 60 * times.MINUTE),
        ("minutes", times.MINUTE),
    ):
        if span >= 2 * length:
            return f"{span // length} {unit}"
    return "under 2 minutes"
