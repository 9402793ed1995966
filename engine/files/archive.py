"""Reading a project's zip archive without trusting the sizes that it states."""

import math
import zipfile
from io import BytesIO

import numpy as np

from engine.model.messages import InputError

# We pack at deflate's level 1, which shrinks nothing more than 230-fold. A table's row numbers all differ and pack to
# over a byte each, so no one array or file of a true project is many times the size of the whole.
MOST_IN_ALL = 250
MOST_IN_ONE = 100
ALWAYS_ALLOWED = 16 * 1024**2


def check_sizes(archive: zipfile.ZipFile, packed: int) -> None:
    members = archive.infolist()
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise InputError("It is not packed as Triwise packs a project.")  # the other methods unpack without a bound
    sizes = [member.file_size for member in members]
    if max(sum(sizes) - MOST_IN_ALL * packed, max(sizes) - MOST_IN_ONE * packed) > ALWAYS_ALLOWED:
        raise InputError(f"It would unpack to {sum(sizes) / 1024**2:,.0f} MB, far more than a project of its size.")


def read_bytes(archive: zipfile.ZipFile, name: str) -> bytes:
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size)  # asked for all, zipfile unpacks past the stated size


def read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """NumPy sets aside as much memory as the header asks for, so that is compared with the data first."""
    data = read_bytes(archive, name)
    file = BytesIO(data)
    np.lib.format.read_magic(file)
    shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    if dtype.kind not in "biuf" or math.prod(shape) * dtype.itemsize != len(data) - file.tell():
        raise InputError(f"Its part {name} does not hold the numbers that it says.")
    return np.load(BytesIO(data), allow_pickle=False)
