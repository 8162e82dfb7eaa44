"""Nested records as named arrays, and back. Whatever is not an array is kept as JSON."""

from dataclasses import is_dataclass
from typing import Any, TypeVar, get_origin, get_type_hints

import numpy as np
from pydantic import TypeAdapter

from penchant.arrays import NamedArrays

Record = TypeVar("Record")


def take_apart(name: str, record: object) -> NamedArrays:
    arrays: NamedArrays = {}
    for field, kind in get_type_hints(type(record)).items():
        path, value = f"{name}.{field}", getattr(record, field)
        if _is_record(kind):
            arrays |= take_apart(path, value)
        elif get_origin(kind) is np.ndarray:
            arrays[path] = value
        else:
            arrays[path] = np.frombuffer(TypeAdapter(kind).dump_json(value), np.uint8)
    return arrays


def put_together(name: str, record: type[Record], arrays: NamedArrays) -> Record:
    values = {}
    for field, kind in get_type_hints(record).items():
        path = f"{name}.{field}"
        if _is_record(kind):
            values[field] = put_together(path, kind, arrays)
        elif get_origin(kind) is np.ndarray:
            values[field] = arrays[path]
        else:
            values[field] = TypeAdapter(kind).validate_json(arrays[path].tobytes())
    return record(**values)


def _is_record(kind: Any) -> bool:
    return is_dataclass(kind) or hasattr(kind, "_fields")
