"""The commands that change what is stored."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cli import output
from cli.output import JsonFlag
from penchant.errors import InvalidInput
from penchant.files.options import Dates, Decimal, Kind, Options, Zero, pairs


def import_file(
    file: Annotated[
        Path, Argument(help="CSV or the like, JSON Lines, Parquet or xlsx; - for standard input.")
    ],
    kind: Annotated[Kind, Option(help="What the rows are.")] = Kind.RATINGS,
    columns: Annotated[
        str, Option(metavar="ROLE=COLUMN,...", help="Header names, or positions from 1.")
    ] = "",
    event_type: Annotated[
        str | None, Option("--type", help="The event type of every row, such as purchase.")
    ] = None,
    scale: Annotated[str | None, Option(metavar="MIN:MAX", help="Set the rating scale.")] = None,
    zero: Annotated[Zero | None, Option(help="What a rating of 0 means.")] = None,
    types: Annotated[
        str, Option(metavar="NAME=TYPE,...", help="text, number, boolean, date or list.")
    ] = "",
    dates: Annotated[
        Dates | None, Option(help="How to read dates that could be read two ways.")
    ] = None,
    decimal: Annotated[
        Decimal | None, Option(help="The decimal mark, where it is unclear.")
    ] = None,
    separator: Annotated[str | None, Option(help="Between cells: any text, tab or space.")] = None,
    encoding: Annotated[str | None, Option(help="Unless it is UTF-8, UTF-16 or Latin-1.")] = None,
    sheet: Annotated[str | None, Option(help="Which sheet of a workbook.")] = None,
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")
    ] = None,
    sync: Annotated[bool, Option("--sync", help="Hide items that are not in the file.")] = False,
    force: Annotated[bool, Option("--force", help="Let --sync hide over a fifth of them.")] = False,
    skip_bad: Annotated[bool, Option("--skip-bad", help="Set bad rows aside in a file.")] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show how the file reads; write nothing.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Import ratings, events, items or users from a file, which may be gzipped.

    Example: penchant import movies.dat --kind items --columns item=1,title=2,genres=3
    """
    options = Options(
        kind=kind,
        columns=pairs("--columns", columns),
        types=pairs("--types", types),
        type=event_type,
        scale=scale,
        zero=zero,
        dates=dates,
        decimal=decimal,
        separator=separator,
        encoding=encoding,
        sheet=sheet,
        header=header,
        skip_bad=skip_bad,
        sync=sync,
        force=force,
    )
    from cli import importer

    importer.run(file, options, dry_run=dry_run, as_json=as_json)


def settings(
    changes: Annotated[list[str] | None, Argument(metavar="[NAME=VALUE]...")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show the settings, after changing any that are given.

    Example: penchant settings scale=1:10 catalogue_only=true
    """
    from cli import assignments
    from cli.session import opened
    from penchant.store import settings as stored

    wanted = assignments.parse(changes or [])
    with opened() as database, database.writing() as transaction:
        current = stored.change(transaction, wanted).model_dump()
    lines = (f"{name}={output.printable(value)}" for name, value in current.items())
    output.result(as_json, current, "\n".join(lines))


def reset(
    kind: Annotated[Kind, Option(help="What to empty.")],
    yes: Annotated[bool, Option("--yes", help="Confirm; this cannot be undone.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Empty one kind of data, after a wrong import.

    Resetting ratings or events also drops the models, and for ratings the scale. Resetting items
    or users keeps their ratings and events.

    Example: penchant reset --kind ratings --yes
    """
    from cli.session import opened
    from penchant.store import reset as resetting
    from penchant.store import tables

    if not yes:
        raise InvalidInput(f"This erases all {kind} for good; add --yes to go ahead.")
    with opened() as database, database.writing() as transaction:
        count = resetting.empty(transaction, tables.metadata.tables[kind])
    output.result(as_json, {"kind": kind, "reset": count}, f"Reset {count:,} {kind}.")


def migrate(as_json: JsonFlag = False) -> None:
    """Upgrade a server's database to this version of Penchant.

    Example: PENCHANT_DATABASE_URL=postgresql://penchant@db/penchant penchant migrate
    """
    from cli.session import opened
    from penchant.store.schema import REVISION

    with opened(may_upgrade_server=True):
        output.result(as_json, {"revision": REVISION}, f"The schema is at revision {REVISION}.")
