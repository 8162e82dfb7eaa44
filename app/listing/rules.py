"""The site's filter, a scenario and a request's own controls, as one set of rules."""

from collections.abc import Collection
from operator import itemgetter
from typing import Any, NamedTuple, Self

from app.listing.controls import Asked, ListControls, parse_cap
from penchant.errors import InvalidInput, about, quoted
from penchant.filters.checking import Types, check, unknown
from penchant.filters.syntax import Boost, Condition, parse_boost, parse_filter
from penchant.ranking.recommender import USUAL_LENGTH

_NO_SCENARIO = ListControls()
_SINGLES = {
    "include_seen": False,
    "diversity": 0,
    "novelty": 0,
    "exploration": None,
    "rotation": None,
    "attributes": False,
    "explain": False,
}
_USUAL: dict[str, Any] = {"k": USUAL_LENGTH} | _SINGLES
_singles = itemgetter(*_SINGLES)


class Rules(NamedTuple):
    k: int
    standing: list[Condition]  # the site's and the scenario's, which no request can move
    own: list[Condition]
    boosts: list[Boost]
    caps: list[tuple[str, int]]
    exclude: list[str]
    include_seen: bool
    diversity: float
    novelty: float
    exploration: float | None  # For these two, None leaves it to the settings.
    rotation: float | None
    attributes: bool | list[str]
    explain: bool

    @classmethod
    def of(cls, site_filter: str, own: ListControls, scenario: ListControls = _NO_SCENARIO) -> Self:
        """Filters and lists add up. A single value of the request's replaces the scenario's."""
        given = _USUAL | scenario.given | own.given
        return cls(
            given["k"],
            _parsed(site_filter, scenario.filter),
            _parsed(own.filter),
            list(map(parse_boost, scenario.boost + own.boost)),
            list(map(parse_cap, scenario.max_per + own.max_per)),
            scenario.exclude + own.exclude,
            *_singles(given),
        )

    @property
    def fields(self) -> set[str]:
        """The attributes that choose or order items."""
        if not (self.standing or self.own or self.boosts or self.caps):
            return set()
        conditions = self.standing + self.own + [boost.condition for boost in self.boosts]
        return {test.field for each in conditions for test in each.tests}.union(dict(self.caps))


def _parsed(*filters: str | None) -> list[Condition]:
    return [parse_filter(each) for each in filters if each and not each.isspace()]


def scenario_of(
    asked: Asked, stored: dict[str, dict[str, Any]], tried: dict[str, Any], *, is_public: bool
) -> ListControls:
    """`tried` has a variant's controls, each of which replaces the scenario's."""
    if asked.scenario is not None and asked.scenario not in stored:
        plainly = f"there is no scenario {quoted(asked.scenario)}"
        problem = plainly if is_public else unknown("scenario", asked.scenario, stored)
        raise InvalidInput(f"scenario: {problem}")
    given = stored.get(asked.scenario or "", {}) | tried
    return ListControls.model_validate(given) if given else _NO_SCENARIO


def names_attributes(controls: ListControls) -> bool:
    is_choosy = isinstance(controls.attributes, list)
    return bool(controls.filter or controls.boost or controls.max_per or is_choosy)


def check_controls(controls: ListControls, types: Types) -> None:
    """Refuse what is badly written, names an attribute that is not among these, or misuses one."""
    with about("filter"):
        for condition in _parsed(controls.filter):
            check(condition, types)
    for place, boost in enumerate(controls.boost):
        with about(f"boost.{place}"):
            check(parse_boost(boost).condition, types)
    _check_names("max_per", dict(map(parse_cap, controls.max_per)), types)
    if isinstance(controls.attributes, list):
        _check_names("attributes", controls.attributes, types)


def _check_names(control: str, names: Collection[str], types: Types) -> None:
    for name in names:
        if name not in types:
            raise InvalidInput(f"{control}: {unknown('attribute', name, types)}")
