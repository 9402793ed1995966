"""Between the model and stored records, and the header that names their format. msgspec checks the values."""

import contextlib
import json
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import MISSING, dataclass, fields, is_dataclass
from functools import cache, partial
from types import UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import msgspec
import numpy as np

from engine.files.schema.keys import KEYS, VERSION
from engine.files.schema.migrations import MIGRATIONS, Record
from engine.model.messages import InputError
from engine.model.options import declarations
from engine.model.table import suggest
from engine.reading.source import out_of_memory

# Between the model and stored records. The keys are ours to check and rename; msgspec checks the values.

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
    """A `complete` record has every key of its version; in another, those of fields with a default may be left out.

    The record is used up.
    """
    visits: list[Visit] = [partial(_checked, version, complete)]
    visits += [partial(_migrated, old) for old in range(version, VERSION)]
    visits.append(partial(_under_fields, fetch))
    hint: type = kind
    for visit in visits:
        record = _walker(hint)(record, visit, "")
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
    options = declarations(kind).items()
    return keys | {option.key or name: name for name, option in options if option.since <= version}


@cache
def classes_in(hint: Any) -> tuple[type, ...]:
    """The classes of the model that a type names."""
    if isinstance(hint, type) and is_dataclass(hint):
        return (hint,)
    return tuple(kind for part in get_args(hint) for kind in classes_in(part))


def _under_fields(fetch: Fetch | None, kind: type, record: Record, _: str) -> Record:
    taken = [(name, record.pop(key), is_bytes) for key, name, is_bytes in _not_as_stored(kind) if key in record]
    for name, value, is_bytes in taken:
        record[name] = fetch(bytes, value) if fetch and is_bytes else value
    return record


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
def _not_as_stored(kind: type) -> list[tuple[str, str, bool]]:
    """Each key that holds a field of another name, or bytes."""
    keys = [(key, name, _hints(kind)[key] is bytes) for key, name in stored_keys(kind).items()]
    return [(key, name, is_bytes) for key, name, is_bytes in keys if key != name or is_bytes]


@cache
def _walker(hint: Any) -> Callable[[Any, Visit, str], Any]:
    """Replaces each record in a value of this type, the inner ones first, by what a visit makes of it.

    The type is taken apart only once, as the layer method can have 100,000 steps. A wrong shape is left for msgspec.
    """
    parts = get_args(hint)
    if get_origin(hint) in (Union, UnionType):
        return _walker(next(part for part in parts if classes_in(part)))
    if hint in KEYS:
        inner = {key: _walker(part_hint) for key, part_hint in _hints(hint).items() if classes_in(part_hint)}

        def record(value: Any, visit: Visit, place: str) -> Any:
            if not isinstance(value, dict):
                return value
            for key, walk in inner.items():
                if key in value:
                    value[key] = walk(value[key], visit, f"{place}.{key}")
            return visit(hint, value, place)

        return record
    walks = [_walker(part) if classes_in(part) else lambda value, *_: value for part in parts if part is not ...]
    is_mapping = get_origin(hint) is dict

    def collection(value: Any, visit: Visit, place: str) -> Any:
        if is_mapping and isinstance(value, dict):
            return {key: walks[1](item, visit, f"{place}.{key}") for key, item in value.items()}
        if not is_mapping and isinstance(value, list):
            return [walks[at % len(walks)](item, visit, f"{place}[{at}]") for at, item in enumerate(value)]
        return value

    return collection


# What protocol and project files share: a name, a version, and plain refusals.

DAMAGE = (ValueError, KeyError, TypeError, OverflowError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class FileFormat:
    name: str
    cure: str  # for a damaged file

    @property
    def header(self) -> dict[str, Any]:
        return {"format": f"triwise {self.name}", "version": VERSION}

    def parsed(self, data: bytes, file_name: str) -> tuple[int, dict[str, Any]]:
        """The version, and the content without its header."""
        with self.reading(file_name):
            content = json.loads(data, object_pairs_hook=_each_key_once)
        if not isinstance(content, dict) or content.pop("format", None) != self.header["format"]:
            raise InputError(f"{file_name} is not a Triwise {self.name} file.")
        version = content.pop("version", None)
        if type(version) is not int or version < 1:
            raise InputError(f"{file_name} is damaged. Its “version” must be a whole number from 1. {self.cure}")
        if version > VERSION:
            raise InputError(
                f"{file_name} was saved by a newer Triwise (format {version}; this one reads up to {VERSION}). "
                "Update Triwise to open it."
            )
        return version, content

    @contextlib.contextmanager
    def reading(self, file_name: str) -> Iterator[None]:
        """Turn whatever a damaged file makes the decoders raise into one plain message."""
        unknown = f"{file_name} is damaged, or is not a Triwise {self.name} file."
        try:
            yield
        except OSError as error:
            raise InputError(f"Could not open {file_name}: {error.strerror or 'it is damaged'}.") from error
        except MemoryError as error:
            raise out_of_memory(file_name) from error
        except (InputError, msgspec.ValidationError) as error:
            fault = str(error).replace(" - at `$.", " in `").replace("`", "")
            raise InputError(f"{file_name} is damaged. {fault}{'.' * (fault[-1] not in '.?…')} {self.cure}") from error
        except json.JSONDecodeError as error:
            raise InputError(f"{unknown} It cannot be read from line {error.lineno} on. {self.cure}") from error
        except DAMAGE as error:
            raise InputError(f"{unknown} {self.cure}") from error


def _each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise InputError(f"The key “{Counter(key for key, _ in pairs).most_common(1)[0][0]}” is given twice.")
    return record
