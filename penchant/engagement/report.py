"""Click and conversion rates. Feedback counts for the day on which its list was served."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np

from penchant import limits, showings, times
from penchant.engagement.outcomes import Judge
from penchant.store import lists
from penchant.store.database import Database

_COUNTS = "lists", "impressions", "clicks", "conversions"


class Kind(NamedTuple):
    day: int
    route: str
    scenario: str | None
    model: int | None


def report(database: Database, days: int, only: dict[str, Any]) -> dict[str, Any]:
    """Of today and the days before it, in UTC. `only` has values that lists must have."""
    today = times.now() // times.DAY
    first = today - days + 1
    ids = range(*(showings.first_id_at(day * times.DAY) for day in (first, today + 2)))
    sums: dict[Kind, Counter[str]] = defaultdict(Counter)
    by_position, unmatched = np.zeros((3, 2 * limits.LIST_LENGTH), np.int64), 0

    def is_wanted(kind: Kind) -> bool:
        return all(getattr(kind, name) == value for name, value in only.items())

    with database.reading() as connection:
        judge = Judge.read(connection)
        for *fields, skipped, length, count in lists.count_by_kind(connection, ids):
            if is_wanted(kind := Kind(*fields)):
                sums[kind].update(lists=count, impressions=count * length)
                by_position[0, skipped : skipped + length] += count
        for showing, responses in lists.answered(connection, ids):
            if showing is None:
                unmatched += len(responses)
                continue
            day = showings.time_of(showing.id) // times.DAY
            if is_wanted(kind := Kind(day, showing.route, showing.scenario, showing.model)):
                clicked, converted, _, strays = judge.outcomes(showing, responses)
                sums[kind].update(clicks=len(clicked), conversions=len(converted))
                unmatched += strays
                for line, places in ((1, clicked), (2, converted)):
                    for place in places:
                        by_position[line, showing.skipped + place] += 1

    found = {f"by_{name}": _grouped(sums, name) for name in Kind._fields}
    for row in found["by_day"]:
        row["day"] = times.to_iso(row["day"] * times.DAY)[:10]
    found["by_position"] = [
        {"position": place + 1} | _rates(Counter(dict(zip(_COUNTS, [own[0], *own], strict=True))))
        for place, own in enumerate(by_position.T.tolist())
        if own[0]
    ]
    return {"total": _rates(sum(sums.values(), Counter())), **found, "unmatched": unmatched}


def _grouped(sums: dict[Kind, Counter[str]], name: str) -> list[dict[str, Any]]:
    groups: dict[Any, Counter[str]] = defaultdict(Counter)
    for kind, own in sums.items():
        groups[getattr(kind, name)].update(own)
    values = sorted(groups, key=lambda value: (value is not None, value))
    return [{name: value} | _rates(groups[value]) for value in values]


def _rates(counts: Counter[str]) -> dict[str, Any]:
    shown = max(counts["impressions"], 1)
    rates = {
        "click_rate": counts["clicks"] / shown,
        "conversion_rate": counts["conversions"] / shown,
    }
    return {name: counts[name] for name in _COUNTS} | rates
