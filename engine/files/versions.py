"""What protocol and project files share: a name, a version, and plain refusals."""

import contextlib
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from engine.model.messages import InputError


@dataclass(frozen=True)
class FileFormat:
    name: str
    version: int

    @property
    def header(self) -> dict[str, Any]:
        return {"format": f"triwise {self.name}", "version": self.version}

    def checked(self, content: object, file_name: str) -> dict[str, Any]:
        if not isinstance(content, dict) or content.get("format") != self.header["format"]:
            raise InputError(f"{file_name} is not a Triwise {self.name} file.")
        if content["version"] > self.version:
            raise InputError(
                f"{file_name} was saved by a newer Triwise (format {content['version']}; this one reads up to "
                f"{self.version}). Update Triwise to open it."
            )
        return content

    @contextlib.contextmanager
    def reading(self, file_name: str) -> Iterator[None]:
        """Turn whatever a damaged file makes the decoders raise into one plain message."""
        try:
            yield
        except OSError as error:
            raise InputError(f"Could not open {file_name}: {error.strerror or 'it is damaged'}.") from error
        except (
            ValueError,
            KeyError,
            TypeError,
            EOFError,
            RuntimeError,
            msgspec.MsgspecError,
            zipfile.BadZipFile,
            zlib.error,
        ) as error:
            raise InputError(
                f"{file_name} is damaged, or is not a Triwise {self.name} file. Use another copy."
            ) from error
