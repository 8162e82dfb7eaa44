"""What a retrain may find about a user, and what an operator may rule."""

from enum import StrEnum
from typing import Any, NamedTuple


class FindingKind(StrEnum):
    CONCERT = "concert"  # They are left out, unless an operator trusts them.
    BURST = "burst"  # They are only reported.


class Ruling(StrEnum):
    TRUSTED = "trusted"
    EXCLUDED = "excluded"


class Suspicion(NamedTuple):
    user: int
    kind: FindingKind
    item: int | None  # the one that was pushed or buried
    evidence: dict[str, Any]


class Standing(NamedTuple):
    """By internal id."""

    trusted: list[int]
    excluded: list[int]
    in_concert: list[int]  # as the last retrain found, and not ruled on

    @property
    def left_out(self) -> set[int]:
        return {*self.excluded, *self.in_concert}


def in_words(kind: str, evidence: dict[str, Any]) -> str:
    if kind == FindingKind.BURST:
        return f"Gave {evidence['ratings']:,} ratings in one minute, as an import would."
    accounts = "new accounts" if evidence["accounts"] == "new" else "accounts that rate at random"
    return (
        f"A group of {evidence['group']:,} {accounts} gave the item the "
        f"{'top' if evidence['pushes'] else 'lowest'} rating. Of its {evidence['other_raters']:,} "
        f"other raters, {evidence['others_who_agree']:,} did."
    )
