"""What a token may write. Its holder can send anything that a browser can."""

from collections.abc import Callable, Sequence
from typing import Protocol

from starlette.exceptions import HTTPException

from app.guard import Call
from app.live.access import USER_GONE, unauthorized
from penchant import limits
from penchant.errors import quoted, row_place
from penchant.store import entities, ids, tables
from penchant.store.transaction import Transaction


class Feedback(Protocol):
    @property
    def user(self) -> str | None: ...
    @property
    def item(self) -> str: ...
    @property
    def timestamp(self) -> int | None: ...


def check_event_type(call: Call, name: str | None, place: str = "type") -> None:
    allowed = call.service.settings.token_event_types
    if call.caller.token and name not in allowed:
        raise HTTPException(
            403, f"{place}: a token must name one of {', '.join(allowed) or 'none'}."
        )


async def write_feedback[Result](
    call: Call, rows: Sequence[Feedback], write: Callable[[Transaction], Result]
) -> Result:
    if not (token := call.caller.token):
        return await call.service.write(write)
    if len(rows) > limits.TOKEN_ROWS:
        raise HTTPException(422, f"A token may send {limits.TOKEN_ROWS} rows at once.")
    for index, row in enumerate(rows):
        call.caller.require_user(row.user)
        if row.timestamp is not None:
            raise HTTPException(403, f"{row_place(index, 'timestamp')}: a token sets no time.")
    call.service.access.charge(call.caller, max(len(rows) - 1, 0), is_extra=True)

    def checked(transaction: Transaction) -> Result:
        # In the write's own transaction, so that no deletion or hiding can come between.
        connection = transaction.connection
        if ids.find(connection, tables.users, [token.user]) != {token.user: token.user_id}:
            raise unauthorized(USER_GONE)
        visible = entities.visible_among(connection, {row.item for row in rows})
        for index, row in enumerate(rows):
            if row.item not in visible:
                problem = f"there is no item {quoted(row.item)}, and a token creates none"
                raise HTTPException(403, f"{row_place(index, 'item')}: {problem}.")
        return write(transaction)

    return await call.service.write(checked)
