"""The table of commands, and the one place where an error becomes a sentence."""

import gc
import io
import sys
from typing import Annotated

import typer

from cli import data, keys, learning, lists, operating, running
from penchant.errors import PenchantError

commands = typer.Typer(
    help="A self-hosted recommendation service. Try: penchant demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
commands.command()(running.serve)
commands.command()(running.demo)
commands.command()(running.worker)
commands.command("import")(data.import_file)
commands.command()(learning.train)
commands.command()(learning.evaluate)
commands.command()(learning.weights)
commands.command()(lists.recommend)
commands.command()(lists.similar)
commands.command()(data.settings)
commands.command()(data.reset)
commands.add_typer(keys.commands, name="keys")
commands.command()(operating.status)
commands.command()(operating.export)
commands.command()(operating.restore)
commands.command()(data.migrate)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(version("penchant"))
        raise typer.Exit


@commands.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A title must not crash an ASCII terminal.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        commands()
    except PenchantError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
    finally:
        gc.freeze()  # Spares the exit a last collection over every imported module.
