"""What protocol and project files share: a name, a version, and plain refusals."""

import contextlib
import json
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from engine.files.schema.keys import VERSION
from engine.model.messages import InputError
from engine.reading.source import out_of_memory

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
