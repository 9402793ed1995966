"""Between the model and stored records. The keys are ours to check and rename; msgspec checks the values."""

from collections.abc import Callable
from dataclasses import MISSING, fields, is_dataclass
from functools import cache, partial
from types import UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import msgspec
import numpy as np

from engine.files.schema.keys import KEYS, VERSION
from engine.files.schema.migrations import MIGRATIONS, Record
from engine.model.messages import InputError
from engine.model.table import suggest

T = TypeVar("T")
Fetch = Callable[[Any, Any], Any]  # takes the type of an array, or bytes, and what stands for it; gives the thing
Visit = Callable[[type, Record, str], Record]  # takes a record's class, the record and its place; gives its successor


def to_record(value: Any) -> Any:
    """One object of the model under its stored keys. It serves as the `default` of `json.dumps`."""
    if isinstance(value, np.generic):
        return value.item()
    kind: type = type(value)
    if kind not in KEYS:
        raise TypeError(f"{kind.__name__} has no stored keys")
    return {key: getattr(value, name) for key, name in stored_keys(kind).items()}


def from_record(record: Record, kind: type[T], version: int, complete: bool, fetch: Fetch | None = None) -> T:
    """A `complete` record has every key of its version; in another, those of fields with a default may be left out."""
    record = _walk(record, kind, partial(_checked, version, complete))
    for old in range(version, VERSION):
        record = _walk(record, kind, partial(_migrated, old))
    record = _walk(record, kind, partial(_under_fields, fetch))
    return msgspec.convert(record, kind, builtin_types=(bytes,), dec_hook=fetch)


@cache
def stored_keys(kind: type, version: int = VERSION) -> dict[str, str]:
    """The field that each key holds."""
    keys: dict[str, str] = {}
    for base in reversed(kind.__mro__):
        for entry in " ".join(KEYS.get(base, ())[:version]).split():
            key, _, name = entry.partition("=")
            if key.startswith("-"):
                del keys[key[1:]]
            else:
                keys[key] = name or key
    return keys


@cache
def classes_in(hint: Any) -> tuple[type, ...]:
    """The classes of the model that a type names."""
    if isinstance(hint, type) and is_dataclass(hint):
        return (hint,)
    return tuple(kind for part in get_args(hint) for kind in classes_in(part))


def _under_fields(fetch: Fetch | None, kind: type, record: Record, _: str) -> Record:
    names, hints = stored_keys(kind), _hints(kind)
    return {names[key]: fetch(bytes, item) if fetch and hints[key] is bytes else item for key, item in record.items()}


def _migrated(version: int, kind: type, record: Record, _: str) -> Record:
    migration = MIGRATIONS[version].get(kind)
    return migration(record) if migration else record


def _checked(version: int, complete: bool, kind: type, record: Record, place: str) -> Record:
    keys = stored_keys(kind, version)
    if record.keys() == keys.keys():
        return record
    where = f" in {place.lstrip('.')}" if place else ""
    for key in record:
        if key not in keys:
            raise InputError(f"Format {version} has no key “{key}”{where}. {suggest(key, list(keys))}")
    for key, name in keys.items():
        if key not in record and (complete or name in _without_default(kind)):
            raise InputError(f"The key “{key}” is missing{where}.")
    return record


@cache
def _without_default(kind: type) -> set[str]:
    return {part.name for part in fields(kind) if part.default is MISSING and part.default_factory is MISSING}


@cache
def _hints(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {key: hints[name] for key, name in stored_keys(kind).items()}


@cache
def _nested(kind: type) -> dict[str, Any]:
    return {key: hint for key, hint in _hints(kind).items() if classes_in(hint)}


def _walk(value: Any, hint: Any, visit: Visit, place: str = "") -> Any:
    """Replace each record, the inner ones first, by what `visit` makes of it. A wrong shape is left for msgspec."""
    if not isinstance(value, dict | list):
        return value
    if hint in KEYS and isinstance(value, dict):
        nested = (item for item in _nested(hint).items() if item[0] in value)
        return visit(hint, value | {key: _walk(value[key], own, visit, f"{place}.{key}") for key, own in nested}, place)
    origin, parts = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return _walk(value, next(part for part in parts if classes_in(part)), visit, place)
    if origin is dict and isinstance(value, dict):
        return {key: _walk(item, parts[1], visit, f"{place}.{key}") for key, item in value.items()}
    if origin is tuple and isinstance(value, list):
        pairs = zip(value, parts[:1] * len(value) if parts[-1] is ... else parts, strict=True)
        return [_walk(item, part, visit, f"{place}[{index}]") for index, (item, part) in enumerate(pairs)]
    return value
