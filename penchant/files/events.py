"""A table read as events."""

import orjson
import polars as pl

from penchant import events, limits
from penchant.errors import InvalidInput, quoted
from penchant.events import NewEvents
from penchant.files import dates, headings, numbers
from penchant.files.headings import CONTEXT
from penchant.files.table import Table
from penchant.settings import Settings

_COLUMNS = "user", "item", "type", "value", "time", "id", "session", "context", "recommendation"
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
    nothing = pl.lit(None, pl.String)
    absent = {"id", "session", "context", "recommendation"} - set(frame.columns)
    frame = frame.with_columns(**dict.fromkeys(absent, nothing))
    occurrence = pl.int_range(pl.len()).over("user", "item", "type", "id", *_CONTENT)
    first_place = pl.col("place").min().over("user")
    return frame.with_columns(occurrence=occurrence).sort(first_place, maintain_order=True)


def as_new(frame: pl.DataFrame) -> NewEvents:
    keys = [
        events.key_of_content(*content) if event_id is None else events.key_of_id(event_id)
        for event_id, *content in frame.select("id", *_CONTENT, "occurrence").iter_rows()
    ]
    users, items, types, values, times, *texts = (
        frame.select(_COLUMNS).to_dict(as_series=False).values()
    )
    return NewEvents(users, items, types, list(keys), values, times, *texts)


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
