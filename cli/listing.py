"""One list on the terminal, made by the API's own code."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

from app.fields import check_id
from app.listing import subjects
from app.listing.answers import answer
from app.listing.controls import ForAnItem
from app.listing.order import Wish
from app.live.access import Caller
from app.live.service import Service
from cli import assignments, output
from cli.session import opened
from penchant.config import Config
from penchant.errors import InvalidInput, UnusableModel
from penchant.ranking.warming import warm_kernels
from penchant.roles import Role

OPERATOR = Caller(Role.ADMIN)
PATIENCE_SECONDS = 600
_TITLES = "title", "name", "label", "description"


@asynccontextmanager
async def service_of(config: Config) -> AsyncIterator[Service]:
    """Where the API would make do with an older model or none, a command fails."""
    with opened(config):
        warm_kernels()  # The first run compiles, which no read should be timed against.
        async with Service.opened(config, PATIENCE_SECONDS) as service:
            if service.models.degraded:
                raise UnusableModel(f"{service.models.degraded} `penchant train` makes a new one.")
            if await service.models.version() is None:
                output.note("There is no model yet, so lists rest on popularity alone.")
            yield service


def show(controls: Mapping[str, Any], item: str | None = None, *, as_json: bool) -> None:
    asked = assignments.validated(ForAnItem, {**controls, "attributes": True})
    try:
        item = item and check_id(item)
    except ValueError as error:
        raise InvalidInput(f"item: {error}.") from None
    found = asyncio.run(_ask(asked, item))
    is_stranger = item is None and found["model"] and found["source"] == "popular"
    output.note("Nothing is known of this user." if is_stranger else f"Source: {found['source']}")
    rows = [_row(rank, entry) for rank, entry in enumerate(found["items"], 1)]
    output.result(as_json, found, output.table(rows, 60) if rows else "No item is left to list.")


async def _ask(asked: ForAnItem, item: str | None) -> dict[str, Any]:
    async with service_of(Config.from_environment()) as service:
        topic = subjects.PERSONAL
        if item is not None:
            known = await subjects.item_named(service, OPERATOR, item)
            topic = await subjects.similar_to(service, known, asked.by)
        return await answer(service, OPERATOR, Wish(topic, asked, asked.user))


def _row(rank: int, entry: dict[str, Any]) -> dict[str, Any]:
    row = {"Rank": rank, "Item": entry["item"]}
    if title := _title(entry):
        row["Title"] = title
    row |= {"Score": f"{entry['score']:.2f}", "Predicted": f"{entry['predicted_rating']:.1f}"}
    if "because" in entry:
        row["Because"] = "; ".join(_title(each) or each["item"] for each in entry["because"])
    return row


def _title(entry: dict[str, Any]) -> str:
    """By the attribute that is called so, or else by one such as `Book-Title`."""
    values = {name.casefold(): value for name, value in entry["attributes"].items()}
    exact = (values.get(name) for name in _TITLES)
    ending = (values[name] for title in _TITLES for name in values if name.endswith(title))
    return str(next(filter(None, [*exact, *ending]), ""))
