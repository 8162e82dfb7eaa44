"""A table read as events."""

from functools import cache
from itertools import starmap
from typing import NamedTuple

import numpy as np
import orjson
import polars as pl

from penchant import events, limits
from penchant.errors import InvalidInput, quoted
from penchant.events import NewEvents
from penchant.feedback import IdColumn
from penchant.files import dates, headings, numbers
from penchant.files.columns import coded
from penchant.files.headings import CONTEXT
from penchant.files.table import Table
from penchant.settings import Settings

_TEXTS = {
    "id": "event_id",
    "session": "session",
    "context": "context",
    "recommendation": "recommendation",
}
# What shops and analytics tools call the usual types.
_OTHER_NAMES = {
    "purchase": "buy bought order transaction purchased",
    "cart": "addtocart addcart basket addtobasket",
    "view": "pageview viewitem viewed productview detailview",
}
_CONTENT = "time", "value", "session", "context"


class EventRows(NamedTuple):
    users: list[str]
    items: list[str]
    frame: pl.DataFrame  # Its users and items are places in those lists.


def read(table: Table, settings: Settings) -> EventRows:
    """The good rows."""
    sessions = _optional_ids(table, "session")
    users, items = _users(table, sessions), table.ids("item")
    frame = pl.DataFrame(
        {
            "user": users.codes,
            "item": items.codes,
            "type": _types(table, settings),
            "value": _values(table),
            "time": dates.moments(table),
            "id": _optional_ids(table, "id"),
            "session": sessions,
            "context": _contexts(table),
            "recommendation": _optional_ids(table, "recommendation"),
        }
    )
    good = frame.with_row_index("place").filter(table.is_good)
    return EventRows(users.distinct, items.distinct, numbered(good))


def numbered(frame: pl.DataFrame) -> pl.DataFrame:
    """Equal rows are different events, so each gets its occurrence. Users' rows come together."""
    absent = set(_TEXTS) - set(frame.columns)
    frame = frame.with_columns(**dict.fromkeys(absent, pl.lit(None, pl.String)))
    pair = pl.col("user").cast(pl.Int64) * 2**32 + pl.col("item")
    frame = frame.sort(pair, maintain_order=True)
    may_be_equal = (pair == pair.shift(1)) | (pair == pair.shift(-1))
    occurrence = pl.int_range(pl.len()).over("user", "item", "type", "id", *_CONTENT)
    rows = np.flatnonzero(frame.select(may_be_equal.fill_null(False)).to_series())
    occurrences = np.zeros(len(frame), np.int64)
    occurrences[rows] = frame[rows].select(occurrence).to_series()
    return frame.with_columns(occurrence=occurrences)


def as_new(rows: EventRows) -> NewEvents:
    frame = rows.frame
    values, times, occurrences = (
        frame[each].to_numpy() for each in ("value", "time", "occurrence")
    )
    texts = {
        stored: frame[name].to_list() for name, stored in _TEXTS.items() if frame[name].count()
    }
    of_texts = np.full(len(frame), events.key_of(None, None))
    if texts.keys() & {"session", "context"}:
        of_texts[:] = list(starmap(cache(events.key_of), frame["session", "context"].iter_rows()))
    keys = events.keys_of_content(of_texts, times, values, occurrences)
    if "event_id" in texts:
        keys = np.where(frame["id"].is_null(), keys, events.keys_of_ids(texts["event_id"]))
    users = IdColumn(rows.users, frame["user"].to_numpy())
    items = IdColumn(rows.items, frame["item"].to_numpy())
    types = coded(frame["type"].cast(pl.String))
    return NewEvents(users, items, types, keys, values, times, texts)


def _optional_ids(table: Table, role: str) -> pl.Series:
    if role not in table.layout.columns:
        return pl.repeat(None, len(table), dtype=pl.String, eager=True)
    ids = table.ids(role, may_lack=True)
    return pl.Series(ids.distinct, dtype=pl.String).replace("", None).gather(ids.codes)


def _users(table: Table, sessions: pl.Series) -> IdColumn:
    if "session" not in table.layout.columns:
        users, advice = table.ids("user", may_lack=True), "; --columns session=NAME can stand in"
    else:
        named, advice = _optional_ids(table, "user"), ""
        is_long = named.is_null() & (sessions.str.len_chars() > events.GUEST_SESSION_LENGTH)
        problem = f"is over {events.GUEST_SESSION_LENGTH} characters long, and has no user"
        table.reject(sessions, is_long, problem)
        users = coded(named.fill_null(events.GUEST + sessions))
    if "" in users.distinct:
        cells = table.cells("user" if "user" in table.layout.columns else "session")
        is_nobody = pl.Series(users.codes == users.distinct.index(""))
        table.reject(cells, is_nobody, f"names no user, and there is no session{advice}")
    return users


def _types(table: Table, settings: Settings) -> pl.Series:
    known = pl.Enum(sorted(settings.event_weights))
    if given := table.options.type:
        if given.lower() not in settings.event_weights:
            raise InvalidInput(f"--type {quoted(given)} {settings.unknown_event_type}.")
        return pl.repeat(given.lower(), len(table), dtype=known, eager=True)
    spellings, codes = coded(cells := table.cells("type"))
    meant = {other: name for name, others in _OTHER_NAMES.items() for other in others.split()}
    names = [
        each if each in settings.event_weights else meant.get(headings.plain(each), each)
        for each in map(str.lower, spellings)
    ]
    types = pl.Series(names, dtype=pl.String).cast(known, strict=False).gather(codes)
    table.reject(cells, types.is_null(), settings.unknown_event_type)
    return types


def _values(table: Table) -> pl.Series:
    if "value" not in table.layout.columns:
        return pl.repeat(1.0, len(table), eager=True)
    values = numbers.parse(table, cells := table.cells("value"))
    table.reject(cells, numbers.is_unread(cells, values), "is not a number")
    table.reject(cells, values.abs() > limits.RATING_SIZE, f"is beyond ±{limits.RATING_SIZE:g}")
    return values.fill_null(1.0)


def _contexts(table: Table) -> pl.Series:
    """From a column of JSON objects, and from columns that hold one name each."""
    roles = [role for role in table.layout.columns if role.partition(".")[0] == CONTEXT]
    if not roles:
        return pl.repeat(None, len(table), dtype=pl.String, eager=True)
    texts = [table.text(role).fill_null("") for role in roles]
    rows = list(zip(*texts, strict=True))
    contexts, problems = {}, {}
    for cells in set(rows):
        given = dict(zip(roles, cells, strict=True))
        try:
            whole = events.check_context(orjson.loads(given.pop(CONTEXT, "") or "{}"))
            named = {role.partition(".")[2]: cell for role, cell in given.items()}
            contexts[cells] = events.context_as_json(events.check_context(whole | named))
        except orjson.JSONDecodeError:
            problems[cells] = f"is not a JSON object; --columns {CONTEXT}.NAME=COLUMN takes text"
        except ValueError as error:
            problems[cells] = f"is in a context that {error}"
    for problem in set(problems.values()):
        table.reject(texts[0], pl.Series([problems.get(row) == problem for row in rows]), problem)
    return pl.Series([contexts.get(row) for row in rows], dtype=pl.String)
