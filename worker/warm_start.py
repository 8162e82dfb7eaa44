"""Whether the rating model can start from the one in service, or has to tune itself anew."""

import logging
from collections import Counter
from hashlib import sha256
from typing import Any

import orjson

from penchant.errors import UnusableModel
from penchant.ranking.predictor import Predictor
from penchant.registry import bundle, parts
from penchant.registry.registry import Registry
from penchant.settings import TrainingSettings
from penchant.store.dataset import Snapshot
from penchant.store.versions import Version
from penchant.training.fitting import Trained
from penchant.training.problem import Plan

MOST_CHANGED = 0.2  # of the ratings and events that tuning saw

log = logging.getLogger(__name__)


def tuned_for(snapshot: Snapshot, settings: TrainingSettings) -> dict[str, Any]:
    """What tuning's choices rest on. An attribute counts as new each time its use has doubled."""
    data = snapshot.corpus
    uses = (
        Counter(name for values in described.values() for name in values)
        for described in (data.user_attributes, data.item_attributes)
    )
    sizes = [{name: count.bit_length() for name, count in each.items()} for each in uses]
    setup = orjson.dumps([settings.of_training(), sizes], option=orjson.OPT_SORT_KEYS)
    digest = sha256(setup).hexdigest()[:16]
    return {"setup": digest, "rows": len(data.log), "data_changes": snapshot.data_changes}


def load(registry: Registry, version: Version, wanted: dict[str, Any]) -> Trained | None:
    """This version, if what it was tuned for is close to `wanted`."""
    if version.manifest.format != bundle.FORMAT:
        return None
    tuned = version.metrics["tuned_for"]
    changed = abs(wanted["data_changes"] - tuned["data_changes"])
    is_close = tuned["setup"] == wanted["setup"] and changed <= MOST_CHANGED * tuned["rows"]
    if not is_close or "held_out" not in version.metrics:
        return None
    try:
        arrays = registry.load(version.manifest)
    except UnusableModel as error:
        log.info("Not starting from model %d. %s", version.version, error)
        return None
    predictor = parts.put_together("recommender.predictor", Predictor, arrays)
    metrics = version.metrics | {"warm_start": version.version}
    return Trained(predictor, parts.put_together("plan", Plan, arrays), metrics)
