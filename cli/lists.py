"""The commands that make lists, as the API would."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from cli import output
from cli.output import JsonFlag
from penchant.errors import InvalidInput


class By(StrEnum):
    LIKENESS = "likeness"
    PURCHASE = "purchase"


Length = Annotated[int | None, Option("-k", "--k", help="How many items. [default: 10]")]
Filter = Annotated[str | None, Option("--filter", help="Such as 'genres has \"Comedy\"'.")]
Boosts = Annotated[list[str] | None, Option(help="Such as '1.5 if year >= 2020'; it repeats.")]
Excluded = Annotated[list[str] | None, Option(metavar="ITEM", help="Leave it out; it repeats.")]
Caps = Annotated[list[str] | None, Option(metavar="ATTRIBUTE:COUNT", help="Such as brand:2.")]
Diversity = Annotated[float | None, Option(help="From 0 to 1: keep like items apart.")]
Novelty = Annotated[float | None, Option(help="From 0 to 1: favour less known items.")]
Scenario = Annotated[str | None, Option(help="Start from these stored controls.")]


def recommend(
    context: Context,
    user: Annotated[str | None, Argument(metavar="[USER]", show_default=False)] = None,
    everyone: Annotated[bool, Option("--all", help="For every user, into --output.")] = False,
    file: Annotated[
        Path | None, Option("--output", dir_okay=False, help="A .csv or .parquet file.")
    ] = None,
    k: Length = None,
    filter: Filter = None,
    boost: Boosts = None,
    exclude: Excluded = None,
    max_per: Caps = None,
    diversity: Diversity = None,
    novelty: Novelty = None,
    scenario: Scenario = None,
    include_seen: Annotated[
        bool, Option("--include-seen", help="Also what was rated, bought or dismissed.")
    ] = False,
    explain: Annotated[bool, Option("--explain", help="Name the reasons.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Print one user's list, or write every user's to a file.

    Example: penchant recommend --all --output weekly.csv --scenario mail
    """
    if everyone == (user is not None) or everyone != (file is not None):
        raise InvalidInput("Name one user, or give --all and --output FILE.")
    if everyone and explain:
        raise InvalidInput("--explain is for one user, and not for --all.")
    controls = _given(context) | {"include_seen": include_seen or None}
    if file:
        from cli import bulk

        written = bulk.write(file, controls)
        text = "Wrote {rows:,} rows for {users:,} users.".format_map(written)
        output.result(as_json, written, text)
    else:
        from cli import listing

        listing.show(controls | {"user": user, "explain": explain or None}, as_json=as_json)


def similar(
    context: Context,
    item: str,
    by: Annotated[By, Option(help="purchase lists what was bought with it.")] = By.LIKENESS,
    k: Length = None,
    filter: Filter = None,
    boost: Boosts = None,
    exclude: Excluded = None,
    max_per: Caps = None,
    diversity: Diversity = None,
    novelty: Novelty = None,
    scenario: Scenario = None,
    as_json: JsonFlag = False,
) -> None:
    """Print the items that are most like one.

    Example: penchant similar alien --filter 'year >= 1990'
    """
    from cli import listing

    listing.show(_given(context) | {"by": by.value}, item, as_json=as_json)


def _given(context: Context) -> dict[str, object]:
    """The controls that both commands take."""
    single = {
        name: context.params[name] for name in ("k", "filter", "diversity", "novelty", "scenario")
    }
    return single | {
        name: [*(context.params[name] or ())] for name in ("boost", "exclude", "max_per")
    }
