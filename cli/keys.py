"""The commands for API keys."""

from typing import Annotated

import typer

from cli import output
from cli.output import JsonFlag
from penchant import attributes, limits, times
from penchant.errors import InvalidInput
from penchant.roles import Role

commands = typer.Typer(
    help="Create, list and revoke API keys.\n\nExample: penchant keys create --role read",
    no_args_is_help=True,
)


@commands.command()
def create(
    role: Annotated[Role, typer.Option(help="What the key may do.")],
    name: Annotated[str, typer.Option(help="A label for `keys list`.")] = "",
    as_json: JsonFlag = False,
) -> None:
    """Create a key and print it. It cannot be shown again.

    Example: penchant keys create --role write --name shop-backend
    """
    from cli.session import opened
    from penchant.store import keys

    try:
        attributes.check_text(name, limits.KEY_NAME_LENGTH)
    except ValueError as error:
        raise InvalidInput(f"--name {error}.") from None
    secret = keys.new_secret()
    with opened() as database, database.writing() as transaction:
        key_id = keys.add(transaction, secret, role, name)
    output.result(as_json, {"id": key_id, "name": name, "role": role, "key": secret}, secret)


@commands.command("list")
def list_keys(as_json: JsonFlag = False) -> None:
    """List the keys that are in force.

    Example: penchant keys list --json
    """
    from cli.session import opened
    from penchant.store import keys

    with opened() as database, database.reading() as connection:
        listed = keys.listed(connection)
    rows = [key._asdict() | {"created_at": times.to_iso(key.created_at)} for key in listed]
    output.result(as_json, rows, output.table(rows) if rows else "There are no keys.")


@commands.command()
def revoke(
    which: Annotated[
        str, typer.Argument(metavar="KEY", help="Its id, its name, or the key itself.")
    ],
    as_json: JsonFlag = False,
) -> None:
    """Revoke a key. It stops working at once, on every API process.

    Example: penchant keys revoke shop-backend
    """
    from cli.session import opened
    from penchant.store import keys

    with opened(finish_imports=False) as database, database.writing() as transaction:
        key = keys.revoke(transaction, which)
    output.result(as_json, {"revoked": key.id}, f"Revoked key {key.id}.")


@commands.command("rotate-secret")
def rotate_secret(as_json: JsonFlag = False) -> None:
    """Replace the secret that signs tokens and cursors. All of them stop working at once.

    Example: penchant keys rotate-secret
    """
    from cli.session import opened
    from penchant.store import keys

    with opened(finish_imports=False) as database, database.writing() as transaction:
        keys.rotate_secret(transaction)
    output.result(as_json, {"rotated": True}, "Every token and cursor so far has ended.")
