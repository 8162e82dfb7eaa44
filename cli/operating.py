"""The commands that look after a service: its health, and its copies."""

from pathlib import Path
from typing import Annotated, Any

import typer

from cli import output
from cli.output import JsonFlag

_MARKS = {"ok": "ok  ", "warning": "note", "problem": "FAIL"}


def status(as_json: JsonFlag = False) -> None:
    """Check the database, its schema, Redis, the worker and the model, and say what to do.

    It changes no data, and exits with 1 if there is a problem.

    Example: penchant status --json
    """
    from penchant import checkup
    from penchant.config import Config

    findings = checkup.from_outside(Config.from_environment())
    lines = [
        f"{_MARKS[each.level]}  {each.part:<8}  {output.printable(each.text)}"
        + (f"\n{'':16}{each.advice}" if each.advice else "")
        for each in findings
    ]
    is_well = all(each.level != "problem" for each in findings)
    checks = [each._asdict() for each in findings]
    output.result(as_json, {"ok": is_well, "checks": checks}, "\n".join(lines))
    raise typer.Exit(not is_well)


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    as_json: JsonFlag = False,
) -> None:
    """Write a consistent copy of everything, as Parquet and JSON, while the service runs.

    Example: penchant export backups/monday
    """
    from cli.session import opened_with_registry
    from penchant import backup

    with opened_with_registry(may_create=False) as both, output.progress() as report:
        counts = backup.export(*both, folder, report)
    for version in counts["models_left_out"]:
        output.note(f"Model {version} is left out: this host has no copy of it.")
    output.result(as_json, counts, f"Exported {_in_words(counts)} to {folder}.")


def restore(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="What `penchant export` wrote.")],
    as_json: JsonFlag = False,
) -> None:
    """Bring an export back into an empty database, of either kind.

    Example: PENCHANT_DATABASE_URL=postgresql://db/penchant penchant restore backups/monday
    """
    from cli.session import opened_with_registry
    from penchant import backup

    backup.contents_of(folder)  # A wrong folder must leave no new database behind.
    with opened_with_registry() as both, output.progress() as report:
        counts = backup.restore(*both, folder, report)
    output.result(as_json, counts, f"Restored {_in_words(counts)}.")


def _in_words(counts: dict[str, Any]) -> str:
    kinds = "users", "items", "ratings", "events"
    return (
        f"{', '.join(f'{counts[kind]:,} {kind}' for kind in kinds)} and {counts['models']} models"
    )
