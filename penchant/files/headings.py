"""The headings that people give to the columns that Penchant needs."""

import re

from penchant.files.options import Kind, Options

CONTEXT = "context"  # `context.device` is a column that holds one name's values.
REQUIRED = {
    Kind.RATINGS: ["user", "item", "rating"],
    Kind.EVENTS: ["user", "item", "type"],
    Kind.ITEMS: ["item"],
    Kind.USERS: ["user"],
}
OPTIONAL = {
    Kind.RATINGS: ["timestamp"],
    Kind.EVENTS: ["timestamp", "value", "id", "session", CONTEXT, "recommendation"],
    Kind.ITEMS: ["hidden"],
    Kind.USERS: [],
}


def roles(options: Options) -> list[str]:
    """Those that a file may have columns for, in the order of a file with no header."""
    every = REQUIRED[options.kind] + OPTIONAL[options.kind]
    return [role for role in every if role != "type" or not options.type]


def plain(heading: str) -> str:
    """`User-ID`, `userId` and `user_id` are one heading."""
    return re.sub(r"[\W_]+", "", heading).casefold()


def _joined(fronts: str, backs: str) -> set[str]:
    return {front + back for front in fronts.split() for back in backs.split()}


_PEOPLE = "customer member reviewer visitor account client rater reader person profile"
_THINGS = "movie film book product place song track article game show video business recipe course"
_ORDERS = "order invoice transaction basket purchase receipt"

# For each role, from the surest headings to the least sure.
_RANKED = {
    "user": [
        {"user", "userid"},
        {"uid", *_joined(_PEOPLE, "id no number")},
        {"username", *_PEOPLE.split()},
    ],
    "item": [
        {"item", "itemid"},
        {"iid", "isbn", "asin", "sku", "stockcode", *_joined(f"item {_THINGS}", "id no code")},
        set(_THINGS.split()),
    ],
    "rating": [
        {"rating", "ratings"},
        {"stars", "star", "overall", *_joined(f"star overall user item {_THINGS}", "rating")},
        {"score", "grade", "vote", "rate", "value", *_joined("rating review", "value score stars")},
    ],
    "timestamp": [
        {"timestamp", "timestampms", "datetime", "ratedat", "unixreviewtime"},
        _joined(
            f"rating rated review created event unix ordered purchased viewed {_ORDERS}",
            "at on time date timestamp",
        ),
        {"time", "date", "ts", "when", "created", "daterated", "updatedat"},
    ],
    "type": [
        {"type", "eventtype"},
        {"event", "action", *_joined("event action interaction feedback", "name type kind")},
    ],
    "value": [{"value"}, {"quantity", "qty", "units", "count", "eventvalue"}],
    "id": [{"eventid"}, {"id"}],
    "session": [
        {"session", "sessionid"},
        _joined(f"visit {_ORDERS}", "id no number"),
        {"visit", "usersession", "order", "invoice", "basket"},
    ],
    CONTEXT: [{CONTEXT}],
    "recommendation": [{"recommendation", "recommendationid"}],
    "hidden": [{"hidden"}],
}


def candidates(role: str, headings: list[str], *, is_own_id: bool = False) -> list[int]:
    """The columns that fit `role` best. In a file of users or items, a bare `id` fits too."""
    surest, *others = _RANKED[role]
    for group in (surest, {"id"} if is_own_id else set(), *others):
        if found := [index for index, heading in enumerate(headings) if plain(heading) in group]:
            return found
    return []
