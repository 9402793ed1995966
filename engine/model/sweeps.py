"""The findings of the what-if sweeps."""

from dataclasses import dataclass, field

from engine.model.metrics import Metrics
from engine.model.protocol import Protocol


@dataclass(frozen=True)
class Alternative:
    """The protocol refitted with another cost of a missed case. Its figures are priced at the study's own costs."""

    false_negative: float  # with a cost matrix, its dearest miss; the others moved in proportion
    protocol: Protocol = field(repr=False)
    training: Metrics
    held_out: Metrics | None

    @property
    def metrics(self) -> Metrics:
        return self.held_out or self.training


@dataclass(frozen=True)
class Swing:
    """The fixed protocol's saving per patient, with one cost or price lowered and raised."""

    name: str
    lowered: float
    raised: float


@dataclass(frozen=True)
class WhatIf:
    """The sweeps that refit. Those that only re-price are quick enough to work out when shown."""

    alternatives: tuple[Alternative, ...]
    resamples: int
    chosen: tuple[tuple[str, int], ...]  # (test, in how many resamples), the most often chosen first
