"""The log of served lists, and the feedback that names them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby, islice
from operator import itemgetter
from typing import Any, NamedTuple

from sqlalchemy import Connection, Integer, delete, func, literal, select, union_all, update

from penchant import showings
from penchant.showings import Response, Showing, id_as_text
from penchant.store import bulk, shelves, tombstones
from penchant.store.database import Database
from penchant.store.tables import events, lists, ratings
from penchant.store.transaction import Counters, Transaction
from penchant.times import DAY, from_iso, latest_allowed

STUDIES_KEPT = 100_000
_LISTS_AT_ONCE = 2_000
_NO_LIST_BEFORE = from_iso("2026-01-01")
_SHOWINGS = select(*lists.c[Showing._fields])
_UNIT = func.coalesce(lists.c.former_visitor, lists.c.visitor)
_LENGTH = (func.length(lists.c["items"], type_=Integer) // 4).label("length")


class Answered(NamedTuple):
    showing: Showing | None  # None if there is no such list in the log
    responses: list[Response]


def append(database: Database, served: Sequence[tuple[str | None, Showing]]) -> None:
    """Each with its user. A list that waited while its user was erased is dropped."""
    with database.locked(durable=False) as connection:
        if Counters.read(connection).erased_until >= showings.time_of(served[0][1].id):
            untils = tombstones.untils(connection, {user for user, _ in served if user})
            served = [
                (user, each)
                for user, each in served
                if showings.time_of(each.id) > untils.get(user or "", 0)
            ]
        if served:
            shelf = shelves.with_room(connection)
            bulk.append_rows(connection, lists, [(*each, shelf) for _, each in served])


def forget(transaction: Transaction, user: str) -> bool:
    """Returns whether they had any."""
    doomed = delete(lists).where(shelves.is_of(transaction.connection, user))
    return bool(transaction.execute(doomed.returning(lists.c.id)).all())


def hand_over(transaction: Transaction, source: str, target: str) -> None:
    is_own = shelves.is_of(transaction.connection, source)
    owners = {"visitor": showings.visitor_of(target), "former_visitor": _UNIT}
    transaction.execute(update(lists).where(is_own).values(owners))


def expire(transaction: Transaction, before: int) -> int:
    """Some of the lists from before that time. Returns how many."""
    is_old = lists.c.id < showings.first_id_at(before)
    oldest = select(lists.c.id).where(is_old).order_by(lists.c.id).limit(_LISTS_AT_ONCE)
    doomed = delete(lists).where(lists.c.id.in_(oldest.correlate(None)))
    return len(transaction.execute(doomed.returning(lists.c.id)).all())


def drop_old_studies(transaction: Transaction) -> int:
    """Some of those that nothing reads any more. Returns how many."""
    newest_first = select(lists.c.id).where(lists.c.study.is_not(None)).order_by(lists.c.id.desc())
    old = newest_first.offset(STUDIES_KEPT).limit(_LISTS_AT_ONCE).correlate(None)
    emptied = update(lists).where(lists.c.id.in_(old)).values(study=None, signals=None)
    return len(transaction.execute(emptied.returning(lists.c.id)).all())


def get(connection: Connection, list_id: int) -> Showing | None:
    return _by_id(connection, [list_id]).get(list_id)


def of_user(connection: Connection, user: str) -> list[Showing]:
    query = _SHOWINGS.where(shelves.is_of(connection, user))
    return sorted(map(Showing._make, connection.execute(query)))


def each_day(database: Database, since: int, until: int) -> Iterator[tuple[int, Connection, range]]:
    """When it began, a view of the data, and its ids. No view is held for long, so scrubs go on."""
    [(oldest,)] = database.fetch("SELECT min(id) FROM lists")
    since = max(since, showings.time_of(oldest) // DAY * DAY) if oldest else until
    for day in range(since // DAY * DAY, until, DAY):
        ends = max(day, since), min(day + DAY, until)
        with database.reading() as connection:
            yield day, connection, range(*map(showings.first_id_at, ends))


def count_by_kind(connection: Connection, ids: range) -> Sequence[Any]:
    """How many lists there are of each route, scenario, model, `skipped` and `length`."""
    kind = *lists.c["route", "scenario", "model", "skipped"], _LENGTH
    is_within = lists.c.id.between(ids.start, ids.stop - 1)
    query = select(*kind, func.count().label("lists")).where(is_within).group_by(*kind)
    return connection.execute(query).all()


def count_by_unit(connection: Connection, experiment: int, ids: range) -> Iterator[Any]:
    """A variant, a `Showing.unit`, and how many lists they got in it."""
    who = lists.c.variant, _UNIT
    is_own = lists.c.id.between(ids.start, ids.stop - 1), lists.c.experiment == experiment
    query = select(*who, func.count()).where(*is_own).group_by(*who)
    return iter(connection.execute(query.execution_options(yield_per=_LISTS_AT_ONCE)))


def answered(connection: Connection, ids: range) -> Iterator[Answered]:
    """Every list among these ids that any feedback names."""
    first, last = id_as_text(ids.start), id_as_text(ids.stop - 1)
    query = _responses(lambda named: (named >= first) & (named <= last)).order_by("recommendation")
    found = connection.execute(query.execution_options(yield_per=_LISTS_AT_ONCE))
    by_list = (
        (showings.id_in(text) or 0, [Response._make(row[1:]) for row in own])
        for text, own in groupby(found, itemgetter(0))
    )
    while some := list(islice(by_list, _LISTS_AT_ONCE)):
        logged = _by_id(connection, [each for each, _ in some])
        yield from (Answered(logged.get(each), responses) for each, responses in some)


def count_misnamed(connection: Connection, since: int) -> int:
    """Feedback from then on whose `recommendation` can be no list's id, such as "undefined"."""
    first, last = (
        id_as_text(showings.first_id_at(each)) for each in (_NO_LIST_BEFORE, latest_allowed())
    )
    return sum(
        connection.execute(select(func.count()).where(is_odd, table.c.time >= since)).scalar_one()
        for table in (ratings, events)
        for is_odd in (table.c.recommendation < first, table.c.recommendation > last)
    )


def studied(connection: Connection) -> Iterator[tuple[Showing, list[Response]]]:
    """The lists that have a study, newest first, with or without responses."""
    newest_first = _SHOWINGS.where(lists.c.study.is_not(None)).order_by(lists.c.id.desc())
    query = newest_first.limit(STUDIES_KEPT)
    found = connection.execute(query.execution_options(yield_per=_LISTS_AT_ONCE))
    for rows in found.partitions():
        some = {id_as_text(row.id): Showing._make(row) for row in rows}
        responses = responses_to(connection, some)
        yield from ((each, responses[text]) for text, each in some.items())


def responses_to(connection: Connection, texts: Collection[str]) -> dict[str, list[Response]]:
    query = _responses(lambda named: bulk.among(connection, named, texts))
    responses = defaultdict(list)
    for text, *rest in connection.execute(query):
        responses[text].append(Response._make(rest))
    return responses


def _responses(is_wanted: Any) -> Any:
    return union_all(
        *(
            select(*table.c["recommendation", "user_id", "item_id"], *stated).where(
                table.c.recommendation.is_not(None), is_wanted(table.c.recommendation)
            )
            for table, stated in (
                (ratings, (literal(""), ratings.c.rating)),
                (events, (events.c.type, events.c.value)),
            )
        )
    )


def _by_id(connection: Connection, ids: list[int]) -> dict[int, Showing]:
    """Without their studies."""
    found = bulk.select_among(connection, lists.c.id, ids, *lists.c[Showing._fields[:-2]])
    return {row[0]: Showing._make([*row, None, None]) for row in found}
