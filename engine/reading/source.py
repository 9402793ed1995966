"""From a path to a file's content."""

import os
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
        return Source(name, file.read_bytes())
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
