"""Whether a retrain can start from the model in service, or has to tune itself anew."""

import logging
from hashlib import sha256
from typing import Any, NamedTuple

import orjson

from penchant.errors import UnusableModel
from penchant.ranking.recommender import Recommender
from penchant.registry import bundle, parts
from penchant.registry.registry import Registry
from penchant.settings import Settings
from penchant.store import drift, versions
from penchant.store.database import Database
from penchant.store.dataset import Snapshot
from penchant.store.versions import Version
from penchant.training import lists, retraining
from penchant.training.fitting import Trained
from penchant.training.problem import Plan

MOST_CHANGED = 0.2  # of the ratings and events that tuning saw

log = logging.getLogger(__name__)


class Start(NamedTuple):
    tuned_for: dict[str, Any]
    previous: retraining.Previous = retraining.COLD
    seed: int = 0


def tuned_for(snapshot: Snapshot, settings: Settings, left_out: list[int]) -> dict[str, Any]:
    """What tuning's choices rest on. An attribute counts as new each time its use has doubled."""
    sizes = [
        {name: len(column.ids).bit_length() for name, column in described.columns.items()}
        for described in (snapshot.users, snapshot.items)
    ]
    counts = snapshot.ratings, snapshot.events
    scale = settings.model_dump(include={"scale"}, exclude_unset=True)
    setup = [settings.of_training(), scale, sizes, [count > 0 for count in counts], left_out]
    digest = sha256(orjson.dumps(setup, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]
    return {"setup": digest, "rows": sum(counts), "data_changes": snapshot.data_changes}


def choose(database: Database, registry: Registry, wanted: dict[str, Any]) -> Start:
    with database.reading() as connection:
        active = versions.active(connection)
        watch = drift.read(connection, active)
    if active is None or (watch and watch.is_alarmed):
        return Start(wanted)
    previous = _load(registry, active, wanted)
    if not (previous.ratings or previous.lists):
        return Start(wanted)
    # Changes go on adding up from the last cold start.
    return Start(active.metrics["tuned_for"], previous, active.version if previous.lists else 0)


def _load(registry: Registry, version: Version, wanted: dict[str, Any]) -> retraining.Previous:
    """The parts of this version that were tuned, if that was for something close to `wanted`."""
    if version.manifest.format != bundle.FORMAT:
        return retraining.COLD
    metrics: dict[str, Any] = version.metrics | {"warm_start": version.version}
    tuned = metrics["tuned_for"]
    changed = abs(wanted["data_changes"] - tuned["data_changes"])
    if tuned["setup"] != wanted["setup"] or changed > MOST_CHANGED * tuned["rows"]:
        return retraining.COLD
    try:
        arrays = registry.load(version.manifest)
    except UnusableModel as error:
        log.info("Not starting from model %d. %s", version.version, error)
        return retraining.COLD
    recommender, previous = parts.put_together("recommender", Recommender, arrays), retraining.COLD
    if "held_out" in metrics:
        plan = parts.put_together("plan", Plan, arrays)
        previous = previous._replace(ratings=Trained(recommender.predictor, plan, metrics))
    if metrics["lists"].get("learned"):
        of_lists = metrics["lists"] | {"warm_start": version.version}
        listed = lists.Previous(recommender, of_lists, metrics["last_arrival"])
        previous = previous._replace(lists=listed)
    return previous
