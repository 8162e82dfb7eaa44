"""Failures that a caller can act on. Each message is one sentence, written for that caller."""

import re
from collections.abc import Iterator
from contextlib import contextmanager


class PenchantError(Exception):
    pass


class InvalidInput(PenchantError):
    pass


class InvalidRow(InvalidInput):
    def __init__(self, index: int, field: str, problem: str) -> None:
        super().__init__(f"{row_place(index, field)}: {problem}")


class NotFound(PenchantError):
    pass


class Conflict(PenchantError):
    """The request is well formed, but what is stored rules it out."""


class Unavailable(PenchantError):
    """The database cannot be used just now."""


class DiskFull(Unavailable):
    pass


class UnusableModel(PenchantError):
    """A model is missing, damaged or too poor to serve."""


def row_place(index: int, field: str = "") -> str:
    return f"{field and f'{field} in '}row {index + 1} (index {index})"


@contextmanager
def about(place: str) -> Iterator[None]:
    """Name the place, such as a field, in whatever invalid input is found within."""
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(f"{place}: {error}") from None


def quoted(text: object) -> str:
    """A caller's text as it may appear in a message: short, and with no control characters."""
    shown = repr(text)
    return shown if len(shown) <= 80 else f"{shown[:76]}...{shown[-1]}"


def without_quotations(message: str) -> str:
    """With nothing left of what went through `quoted`."""
    return re.sub(r"""(?<!\w)(['"])(?:\\.|(?!\1).)*\1""", "'...'", message)
