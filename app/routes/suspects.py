"""Users who may be automated, and an operator's rulings on them."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field

from app import fields
from app.fields import Accepted, Cursor, Id, Limit, Strict
from app.guard import Call, needs, new_router
from penchant.roles import Role
from penchant.store import suspects
from penchant.suspects import FindingKind, Ruling, in_words

router = new_router("Suspects")

_ADMIN = needs(Role.ADMIN)


class Suspect(BaseModel):
    user: str
    finding: FindingKind | None = Field(description="That of the last retrain.")
    item: str | None = Field(description="The one that was pushed or buried.")
    reason: str | None
    evidence: dict[str, Any] | None
    ruling: Ruling | None
    left_out: bool = Field(description="Of training and trends. Their ratings are kept.")

    @classmethod
    def of(cls, row: dict[str, Any]) -> Self:
        return cls(**row, reason=row["finding"] and in_words(row["finding"], row["evidence"]))


class Suspects(BaseModel):
    suspects: list[Suspect]
    next: str | None


class NewRuling(Strict):
    user: Id
    ruling: Literal["trusted", "excluded"] | None = Field(description="Null leaves it to retrains.")


Rulings = Annotated[
    list[NewRuling], *fields.rows_of(NewRuling, {"user": "ada", "ruling": "trusted"})
]


@router.get("/suspects", openapi_extra=_ADMIN)
def list_suspects(
    call: Call, user: Id | None = None, limit: Limit = 1000, cursor: Cursor = None
) -> Suspects:
    """Those whom the last retrain found, and those with a ruling."""
    [after] = fields.from_cursor(cursor, fields.LARGEST_NUMBER)
    with call.service.database.reading() as connection:
        found = suspects.page(connection, after, limit + 1, user)
    page = found[:limit]
    following = fields.to_cursor(page[-1]["user_id"]) if found[limit:] else None
    return Suspects(suspects=list(map(Suspect.of, page)), next=following)


@router.post("/suspects", openapi_extra=_ADMIN, response_model_exclude_defaults=True)
async def post_rulings(call: Call, rows: Rulings) -> Accepted:
    """Trust users, or leave them out. Trends follow at once, and the model at the next retrain."""
    rulings = [(row.user, Ruling(row.ruling) if row.ruling else None) for row in rows]
    await call.service.write(lambda transaction: suspects.rule(transaction, rulings))
    return Accepted(accepted=len(rows))
