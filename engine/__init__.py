"""Triwise without its window. Only the names in `__all__` are public; docs/command-line.md describes them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from engine.api import (
        Costs,
        Floors,
        InputError,
        ReadOptions,
        Study,
        analyse,
        apply,
        audit,
        load_project,
        load_protocol,
        read,
        read_cost_matrix,
        read_prices,
        results,
        save_project,
        save_protocol,
    )

__all__ = [
    "Costs",
    "Floors",
    "InputError",
    "ReadOptions",
    "Study",
    "analyse",
    "apply",
    "audit",
    "load_project",
    "load_protocol",
    "read",
    "read_cost_matrix",
    "read_prices",
    "results",
    "save_project",
    "save_protocol",
]


def __getattr__(name: str) -> Any:
    """Loads pandas and the rest on first use, so that the window can show before them."""
    if name in __all__:
        return getattr(import_module("engine.api"), name)
    raise AttributeError(f"module 'engine' has no attribute {name!r}")
