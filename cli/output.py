"""Results go to standard output; progress and notes go to standard error."""

import json
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
_SECONDS_BETWEEN_LINES = 2


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def result(as_json: bool, value: object, text: str) -> None:
    print(json.dumps(value) if as_json else text, flush=True)


def printable(value: object) -> str:
    """A user's text with nothing in it that a terminal would act on."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def table(rows: Sequence[Mapping[str, Any]], widest: int = 40) -> str:
    names = list(dict.fromkeys(name for row in rows for name in row))
    lines = [
        names,
        *(["" if row.get(name) is None else row[name] for name in names] for row in rows),
    ]
    cells = [[_clipped(printable(cell), widest) for cell in line] for line in lines]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in cells
    )


def _clipped(text: str, widest: int) -> str:
    return text if len(text) <= widest else text[: widest - 3] + "..."


@contextmanager
def progress() -> Iterator[Callable[[str, float], None]]:
    """A bar on a terminal; elsewhere a line now and then."""
    if not sys.stderr.isatty():
        noted_at = time.monotonic()

        def as_line(stage: str, done: float) -> None:
            nonlocal noted_at
            if time.monotonic() - noted_at >= _SECONDS_BETWEEN_LINES:
                noted_at = time.monotonic()
                note(f"{stage.capitalize()}: {min(done, 1):.0%}")

        yield as_line
        return

    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    # Time so far, not time left: tuning ends early by an amount that nobody can foresee.
    columns = *Progress.get_default_columns()[:-1], TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda stage, done: bar.update(task, description=stage.capitalize(), completed=done)
