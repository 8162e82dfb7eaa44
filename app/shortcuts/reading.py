"""`GET /recommend/{user}`."""

import asyncio
import re
from contextlib import suppress
from functools import lru_cache
from urllib.parse import parse_qs

import orjson

from app import guard, metrics
from app.listing.answers import answer
from app.listing.controls import InQuery
from app.listing.order import Wish
from app.listing.subjects import PERSONAL
from app.live.access import Caller
from app.live.service import Service
from app.shortcuts.incoming import Incoming
from penchant import limits
from penchant.roles import Role
from penchant.store import lookups

PREFIX, ROUTE = "/recommend/", "/recommend/{user}"
REHEARSALS = 20
# U+FFFD is what bytes that were not UTF-8 have become.
_PLAIN_PATH = re.compile(f"{PREFIX}([^\0\ufffd]{{1,{limits.ID_LENGTH}}})")
_REPEATING = {name for name, repeats in guard.parameters_of(InQuery).items() if repeats}


async def list_for_user(request: Incoming) -> bytes | None:
    if not (path := _PLAIN_PATH.fullmatch(request.scope["path"])):
        return None
    service, caller = request.service, await request.caller()
    if caller.is_session or (asked := _parsed(request.scope["query_string"])) is None:
        return None
    service.access.charge(caller)
    return orjson.dumps(await answer(service, caller, Wish(PERSONAL, asked, path[1])))


async def rehearse(service: Service) -> None:
    """Make lists as requests would, so that the first real one finds nothing left to set up."""
    asked, reader = InQuery(), Caller(Role.READ)
    for user in await asyncio.to_thread(lookups.first_users, service.database, REHEARSALS):
        await answer(service, reader, Wish(PERSONAL, asked, user))
    _parsed(b"k=10")
    metrics.request_seconds("GET", ROUTE, 200)
    metrics.lists("personal")


@lru_cache(maxsize=256)
def _parsed(query: bytes) -> InQuery | None:
    with suppress(ValueError):
        given = parse_qs(query.decode("ascii"), keep_blank_values=True, errors="strict")
        return InQuery.model_validate(
            {name: _value(name, values) for name, values in given.items()}
        )
    return None


def _value(name: str, values: list[str]) -> object:
    if name in _REPEATING:
        return values
    [only] = values
    return only
