"""Click and conversion rates. Feedback counts for the day on which its list was served."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from penchant import times
from penchant.engagement.outcomes import Judge
from penchant.showings import CLOCK_SKEW
from penchant.store import lists
from penchant.store.database import Connection, Database

_COUNTS = "lists", "impressions", "clicks", "conversions"


class Kind(NamedTuple):
    day: str
    route: str
    scenario: str | None
    model: int | None


def report(database: Database, days: int, only: dict[str, Any]) -> dict[str, Any]:
    """Of today and the days before it, in UTC. `only` has values that lists must have."""
    now, tally = times.now(), _Tally(only)
    since = (now // times.DAY - days + 1) * times.DAY
    for day, connection, ids in lists.each_day(database, since, now + CLOCK_SKEW):
        tally.add(times.to_iso(day)[:10], connection, ids)
    with database.reading() as connection:
        tally.unmatched += lists.count_misnamed(connection, since)
    found = {"total": _rates(sum(tally.by_kind.values(), Counter())), "unmatched": tally.unmatched}
    found |= {f"by_{name}": _rows(name, tally.by(name)) for name in Kind._fields}
    return found | {"by_position": _rows("position", tally.by_position)}


class _Tally:
    def __init__(self, only: dict[str, Any]) -> None:
        self._only, self.unmatched = only, 0
        self.by_kind: dict[Kind, Counter[str]] = defaultdict(Counter)
        self.by_position: dict[int, Counter[str]] = defaultdict(Counter)

    def add(self, day: str, connection: Connection, ids: range) -> None:
        for route, scenario, model, skipped, length, count in lists.count_by_kind(connection, ids):
            if self._wants(kind := Kind(day, route, scenario, model)):
                self.by_kind[kind].update(lists=count, impressions=count * length)
                for position in range(skipped + 1, skipped + length + 1):
                    self.by_position[position].update(lists=count, impressions=count)
        judge = Judge.read(connection)
        for showing, responses in lists.answered(connection, ids):
            if showing is None:
                self.unmatched += len(responses)
            elif self._wants(kind := Kind(day, showing.route, showing.scenario, showing.model)):
                clicked, converted, _, unmatched = judge.outcomes(showing, responses)
                self.unmatched += unmatched
                for name, places in (("clicks", clicked), ("conversions", converted)):
                    for place in places:
                        self.by_kind[kind][name] += 1
                        self.by_position[showing.skipped + place + 1][name] += 1

    def by(self, name: str) -> dict[Any, Counter[str]]:
        groups: dict[Any, Counter[str]] = defaultdict(Counter)
        for kind, own in self.by_kind.items():
            groups[getattr(kind, name)].update(own)
        return groups

    def _wants(self, kind: Kind) -> bool:
        return all(getattr(kind, name) == value for name, value in self._only.items())


def _rows(name: str, groups: dict[Any, Counter[str]]) -> list[dict[str, Any]]:
    values = sorted(groups, key=lambda value: (value is not None, value))
    return [{name: value} | _rates(groups[value]) for value in values]


def _rates(counts: Counter[str]) -> dict[str, Any]:
    shown = max(counts["impressions"], 1)
    rates = {
        "click_rate": counts["clicks"] / shown,
        "conversion_rate": counts["conversions"] / shown,
    }
    return {name: counts[name] for name in _COUNTS} | rates
