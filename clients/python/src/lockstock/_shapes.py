"""Whether an answer has what it must have, before any of it is believed."""

from dataclasses import MISSING, fields, is_dataclass
from datetime import datetime
from types import GenericAlias, UnionType
from typing import Any, get_args


def fits(value: Any, shape: Any) -> bool:
    """A shape is a type, a view, a test, a dict or list of shapes, or else the very value that is expected."""
    if isinstance(shape, dict):
        return isinstance(value, dict) and all(fits(value.get(name), part) for name, part in shape.items())
    if isinstance(shape, list):
        return isinstance(value, list) and all(fits(item, shape[0]) for item in value)
    if isinstance(shape, GenericAlias):
        return fits(value, list(get_args(shape)))
    if isinstance(shape, UnionType):
        return any(fits(value, choice) for choice in get_args(shape))
    if is_dataclass(shape):
        return isinstance(value, dict) and all(
            fits(value.get(field.name), field.type)
            for field in fields(shape)
            if field.name in value or field.default is MISSING
        )
    if shape is datetime:
        return _is_instant(value)
    if isinstance(shape, type):
        return type(value) is shape
    return bool(shape(value) if callable(shape) else value == shape)


def all_of(*shapes: object) -> object:
    """Each shape may rely on those before it."""
    return lambda value: all(fits(value, shape) for shape in shapes)


def _is_instant(value: Any) -> bool:
    try:
        return datetime.fromisoformat(value).tzinfo is not None
    except (TypeError, ValueError):
        return False
