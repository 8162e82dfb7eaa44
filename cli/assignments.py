"""Settings as they are written on a command line: NAME=VALUE."""

import json
from contextlib import suppress
from typing import Any, get_origin

from pydantic import BaseModel, ValidationError

from penchant.errors import InvalidInput, quoted
from penchant.settings import Settings


def parse(assignments: list[str]) -> Settings:
    given: dict[str, Any] = {}
    for assignment in assignments:
        name, has_value, text = assignment.partition("=")
        if not has_value or name not in Settings.model_fields:
            known = ", ".join(Settings.model_fields)
            raise InvalidInput(f"{quoted(assignment)} is not NAME=VALUE for one of {known}.")
        given[name] = _read(text, Settings.model_fields[name].annotation)
    return validated(Settings, given)


def validated[Model: BaseModel](model: type[Model], given: dict[str, Any]) -> Model:
    try:
        return model(**given)
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ")
        place = ".".join(quoted(each).strip("'") for each in first["loc"] if each != "[key]")
        raise InvalidInput(f"{place}: {problem}.") from None


def _read(text: str, annotation: object) -> object:
    if annotation is str:
        return text
    if (shape := get_origin(annotation)) in (list, dict):
        return _list(text) if shape is list else _pairs(text)
    return _single(text.lower())


def _single(text: str) -> object:
    with suppress(ValueError):
        return json.loads(text)
    return text


def _list(text: str) -> object:
    """As `settings` prints it, or separated by commas."""
    if isinstance(listed := _single(text), list):
        return listed
    return [entry.strip() for entry in text.split(",") if entry.strip()]


def _pairs(text: str) -> object:
    """As `settings` prints them, or as NAME:VALUE separated by commas."""
    if isinstance(given := _single(text), dict):
        return given
    pairs = [entry.partition(":") for entry in text.split(",") if entry.strip()]
    if not all(value.strip() for _, _, value in pairs):
        raise InvalidInput(f"{quoted(text)} is not NAME:NUMBER pairs, separated by commas.")
    return {name.strip(): _single(value) for name, _, value in pairs}
