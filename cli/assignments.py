"""Settings as they are written on a command line: NAME=VALUE."""

import json
from contextlib import suppress
from typing import Any, TypeVar, get_origin

from pydantic import ValidationError

from penchant.errors import InvalidInput, quoted
from penchant.settings import TrainingSettings

Chosen = TypeVar("Chosen", bound=TrainingSettings)


def parse(kind: type[Chosen], assignments: list[str]) -> Chosen:
    given: dict[str, Any] = {}
    for assignment in assignments:
        name, has_value, text = assignment.partition("=")
        if not has_value or name not in kind.model_fields:
            known = ", ".join(kind.model_fields)
            raise InvalidInput(f"{quoted(assignment)} is not NAME=VALUE for one of {known}.")
        is_list = get_origin(kind.model_fields[name].annotation) is list
        given[name] = _list(text) if is_list else _single(text.lower())
    try:
        return kind(**given)
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ")
        raise InvalidInput(f"{first['loc'][0]}: {problem}.") from None


def _single(text: str) -> object:
    with suppress(ValueError):
        return json.loads(text)
    return text


def _list(text: str) -> object:
    """As `settings` prints it, or separated by commas."""
    if isinstance(listed := _single(text), list):
        return listed
    return [entry.strip() for entry in text.split(",") if entry.strip()]
