"""What was learned from the patients alone is kept, so that new costs or prices need only new searches."""

import hashlib
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, TypeVar

import numpy as np

from engine.learners.optimiser.settings import SETTINGS

Parts = TypeVar("Parts", bound=tuple[Any, ...])

_kept: dict[Hashable, tuple[Any, int]] = {}  # with its size; the least recently used first
_lock = Lock()


def digest(description: object, *arrays: np.ndarray) -> bytes:
    content = hashlib.sha256(repr((description, [array.shape for array in arrays])).encode())
    for array in arrays:
        content.update(np.ascontiguousarray(array).data)
    return content.digest()


def remembered(key: Hashable, work_out: Callable[[], Parts]) -> Parts:
    """The key must cover all that the result depends on. Its arrays become read-only."""
    with _lock:
        if key in _kept:
            _kept[key] = _kept.pop(key)
            return _kept[key][0]
    parts = work_out()
    arrays = [part for part in parts if isinstance(part, np.ndarray)]
    for array in arrays:
        array.flags.writeable = False
    with _lock:
        _kept[key] = parts, sum(array.nbytes for array in arrays) + 50_000  # with an allowance for all else
        while sum(size for _, size in _kept.values()) > SETTINGS.cache_bytes:
            del _kept[next(iter(_kept))]
    return parts


def forget() -> None:
    with _lock:
        _kept.clear()
