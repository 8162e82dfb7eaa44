"""Nested records as named arrays, and back. Whatever is not an array is kept as JSON."""

from dataclasses import is_dataclass
from typing import Any, ClassVar, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from penchant.arrays import NamedArrays


def take_apart(name: str, record: object) -> NamedArrays:
    arrays: NamedArrays = {}
    for field, kind in _fields(type(record)).items():
        path, value = f"{name}.{field}", getattr(record, field)
        if _is_record(kind):
            arrays |= take_apart(path, value)
        elif _is_family(kind):
            arrays[path] = _as_json(list[str], list(value))
            for member, own in value.items():
                arrays |= take_apart(f"{path}.{member}", own)
        elif _is_array(kind):
            arrays[path] = value
        else:
            arrays[path] = _as_json(kind, value)
    return arrays


def put_together[Record](name: str, record: type[Record], arrays: NamedArrays) -> Record:
    values = {}
    for field, kind in _fields(record).items():
        path = f"{name}.{field}"
        if _is_record(kind):
            values[field] = put_together(path, kind, arrays)
        elif _is_family(kind):
            values[field] = {
                member: put_together(f"{path}.{member}", get_args(kind)[1].named(member), arrays)
                for member in _from_json(list[str], arrays[path])
            }
        elif _is_array(kind):
            values[field] = arrays[path]
        else:
            values[field] = _from_json(kind, arrays[path])
    return record(**values)


def _fields(record: type) -> dict[str, Any]:
    kinds = get_type_hints(record)
    return {field: kind for field, kind in kinds.items() if get_origin(kind) is not ClassVar}


def _as_json(kind: Any, value: object) -> NDArray[np.uint8]:
    return np.frombuffer(TypeAdapter(kind).dump_json(value), np.uint8)


def _from_json(kind: Any, content: NDArray[np.uint8]) -> Any:
    return TypeAdapter(kind).validate_json(content.tobytes())


def _is_array(kind: Any) -> bool:
    while hasattr(kind, "__value__"):  # an alias
        kind = kind.__value__
    return get_origin(kind) is np.ndarray


def _is_family(kind: Any) -> bool:
    """A dict of records, whose base class finds each one's own class by its key."""
    return get_origin(kind) is dict and hasattr(get_args(kind)[1], "named")


def _is_record(kind: Any) -> bool:
    return is_dataclass(kind) or hasattr(kind, "_fields")
