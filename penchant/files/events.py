"""A table read as events."""

from functools import cache
from itertools import starmap

import numpy as np
import orjson
import polars as pl

from penchant import events, limits
from penchant.errors import InvalidInput, quoted
from penchant.events import NewEvents
from penchant.feedback import IdColumn
from penchant.files import dates, headings, numbers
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


def read(table: Table, settings: Settings) -> pl.DataFrame:
    """The good rows."""
    sessions = _optional_ids(table, "session")
    frame = pl.DataFrame(
        {
            "user": _users(table, sessions),
            "item": table.ids("item"),
            "type": _types(table, settings),
            "value": _values(table),
            "time": dates.moments(table),
            "id": _optional_ids(table, "id"),
            "session": sessions,
            "context": _contexts(table),
            "recommendation": _optional_ids(table, "recommendation"),
        }
    )
    return numbered(frame.with_row_index("place").filter(table.is_good))


def numbered(frame: pl.DataFrame) -> pl.DataFrame:
    """Equal rows are different events, so each gets its occurrence. Users' rows come together."""
    absent = set(_TEXTS) - set(frame.columns)
    frame = frame.with_columns(**dict.fromkeys(absent, pl.lit(None, pl.String)))
    frame = frame.sort(pl.col("place").min().over("user"), "item", maintain_order=True)
    may_be_equal = pl.struct("user", "item").rle_id().is_duplicated()
    occurrence = pl.int_range(pl.len()).over("user", "item", "type", "id", *_CONTENT)
    rows = np.flatnonzero(frame.select(may_be_equal).to_series())
    occurrences = np.zeros(len(frame), np.int64)
    occurrences[rows] = frame[rows].select(occurrence).to_series()
    return frame.with_columns(occurrence=occurrences)


def as_new(frame: pl.DataFrame) -> NewEvents:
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
    users, items, types = (IdColumn.of(frame[each].to_list()) for each in ("user", "item", "type"))
    return NewEvents(users, items, types, keys, values, times, texts)


def _optional_ids(table: Table, role: str) -> pl.Series:
    if role not in table.layout.columns:
        return pl.repeat(None, len(table), dtype=pl.String, eager=True)
    return table.ids(role, may_lack=True).replace("", None)


def _users(table: Table, sessions: pl.Series) -> pl.Series:
    users = _optional_ids(table, "user")
    if "session" in table.layout.columns:
        is_long = users.is_null() & (sessions.str.len_chars() > events.GUEST_SESSION_LENGTH)
        problem = f"is over {events.GUEST_SESSION_LENGTH} characters long, and has no user"
        table.reject(sessions, is_long, problem)
    users = users.fill_null(events.GUEST + sessions)
    named = table.text("user" if "user" in table.layout.columns else "session")
    advice = "" if "session" in table.layout.columns else "; --columns session=NAME can stand in"
    table.reject(named, users.is_null(), f"names no user, and there is no session{advice}")
    return users


def _types(table: Table, settings: Settings) -> pl.Series:
    if given := table.options.type:
        if given.lower() not in settings.event_weights:
            raise InvalidInput(f"--type {quoted(given)} {settings.unknown_event_type}.")
        return pl.repeat(given.lower(), len(table), eager=True)
    text = table.text("type").fill_null("")
    meant = {other: name for name, others in _OTHER_NAMES.items() for other in others.split()}
    types = text.str.to_lowercase()
    unknown = set(types.unique()) - settings.event_weights.keys()
    types = types.replace({each: meant.get(headings.plain(each), each) for each in unknown})
    table.reject(text, ~types.is_in(list(settings.event_weights)), settings.unknown_event_type)
    return types


def _values(table: Table) -> pl.Series:
    if "value" not in table.layout.columns:
        return pl.repeat(1.0, len(table), eager=True)
    text = table.text("value")
    values = numbers.parse(table, text)
    table.reject(text, values.is_null() & (text != ""), "is not a number")
    table.reject(text, values.abs() > limits.RATING_SIZE, f"is beyond ±{limits.RATING_SIZE:g}")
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
