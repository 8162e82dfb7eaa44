"""`penchant evaluate --split logs`."""

from typing import Any

from cli import output
from cli.session import opened_with_registry
from penchant.engagement import policies
from penchant.engagement.outcomes import Judge
from penchant.engagement.studies import each_studied
from penchant.errors import InvalidInput, NotFound
from penchant.ranking.recommender import Recommender
from penchant.registry.parts import put_together
from penchant.settings import Settings
from penchant.store import settings, suspects, versions

_NAMES = {
    policies.AS_SERVED: "As served",
    policies.AT_RANDOM: "Any of the pool",
    "popular": "The most popular",
    "blend": "The blend's best",
    "changed": "The blend's best, with --set",
}


def evaluate(wanted: Settings, *, as_json: bool) -> None:
    if others := wanted.model_fields_set.difference(policies.SETTINGS):
        known = ", ".join(policies.SETTINGS)
        raise InvalidInput(f"--set {min(others)}: the logs can only tell about {known}.")
    with opened_with_registry() as (database, registry):
        with database.reading() as connection:
            active, current = versions.active(connection), settings.read(connection)
            judge, left_out = Judge.read(connection), suspects.standing(connection).left_out
        if active is None:
            raise NotFound("There is no model yet; `penchant train` makes one.")
        recommender = put_together("recommender", Recommender, registry.load(active.manifest))
        blends = {"popular": Settings(pinned_weights={"popularity": 1}), "blend": current}
        if wanted.model_fields_set:
            blends["changed"] = current.changed(wanted)
        studied = each_studied(database, judge, left_out)
        found = policies.estimate(recommender, blends, studied, needs=wanted.pinned_weights)
    output.result(as_json, {"split": "logs", "model": active.version} | found, _in_words(found))


def _in_words(found: dict[str, Any]) -> str:
    rows = [
        {"Policy": _NAMES[name], "Click rate": f"{each['click_rate']:.2%}"}
        | ({"95% interval": f"{each['low']:.2%} to {each['high']:.2%}"} if each["low"] else {})
        for name, each in found["policies"].items()
    ]
    counts = "{slots:,} exploring slots, {clicks:,} clicks, {users:,} users".format(**found)
    return f"Logs: {counts}\n{output.table(rows)}"
