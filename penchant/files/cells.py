"""A value of any format as the text that a person would have typed."""

import datetime

import orjson


def as_text(value: object) -> str:
    if type(value) in (str, int):  # nearly every cell
        return str(value)
    match value:
        case None:
            return ""
        case bool() | list() | dict():
            return orjson.dumps(value, default=str).decode()
        case float() if value.is_integer():
            return str(int(value))
        case bytes():
            return value.decode(errors="replace")
        case datetime.date():
            return value.isoformat()
    return str(value)
