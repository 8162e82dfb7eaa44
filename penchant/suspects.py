"""What a retrain may find about a user, and what an operator may rule."""

from enum import StrEnum
from typing import Any, NamedTuple


class Kind(StrEnum):
    CONCERT = "concert"  # They are left out, unless an operator trusts them.
    BURST = "burst"  # They are only reported.


class Ruling(StrEnum):
    TRUSTED = "trusted"
    EXCLUDED = "excluded"


class Suspicion(NamedTuple):
    user: int
    kind: Kind
    item: int | None  # the one that was pushed or buried
    evidence: dict[str, Any]


def in_words(kind: str, evidence: dict[str, Any]) -> str:
    if kind == Kind.BURST:
        return f"Gave {evidence['ratings']:,} ratings in one minute, as an import would."
    accounts = "new accounts" if evidence["accounts"] == "new" else "accounts that rate at random"
    return (
        f"One of {evidence['group']:,} {accounts} that gave this item the "
        f"{'top' if evidence['pushes'] else 'lowest'} rating, as {evidence['others_who_agree']:,} "
        f"of its {evidence['other_raters']:,} other raters did."
    )
