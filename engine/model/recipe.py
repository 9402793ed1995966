"""How a hospital's exports are combined into one row for each patient."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    id: str
    test: str
    value: str
