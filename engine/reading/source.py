"""From a path to a file's content, unpacked if it is gzipped."""

import gzip
import io
import os
import zlib
from pathlib import Path

from engine.model.messages import InputError
from engine.model.table import Source
from engine.reading.limits import check_bytes, out_of_memory


def load_source(path: str | os.PathLike[str]) -> Source:
    file = Path(path)
    # A name that the locale cannot decode holds surrogates, which no report could print.
    name = file.name.encode(errors="surrogateescape").decode(errors="replace")
    try:
        if file.is_dir():
            raise InputError(f"{file} is a folder. Choose a file in it.")
        check_bytes(name, file.stat().st_size)
        data = file.read_bytes()
        return Source(name, _unpacked(name, data) if data.startswith(b"\x1f\x8b") else data)
    except FileNotFoundError:
        raise InputError(f"There is no file {file}. Check its name and folder.") from None
    except PermissionError:
        raise InputError(
            f"{name} cannot be opened. Close it in other programs, and check that you may read it."
        ) from None
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}.") from None
    except MemoryError:
        raise out_of_memory(name) from None


def _unpacked(name: str, data: bytes) -> bytes:
    """It is measured first, so that a small file which unpacks to gigabytes takes no memory."""
    try:
        with gzip.open(io.BytesIO(data)) as stream:
            while stream.read(1 << 20):
                check_bytes(name, stream.tell())
            size = stream.tell()
            stream.seek(0)
            return stream.read(size)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{name} is damaged or cut short, and cannot be unpacked. Copy or export it again.") from None
