"""How the past patients looked, in coarse shares, so that an audit can tell whether new ones differ."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Shares:
    """A test's results, among the patients for whom the protocol orders it."""

    test: str
    patients: int  # how many independent ones the shares rest on
    shares: tuple[float, ...]  # below each cut, or with each level
    cuts: tuple[float, ...] = ()
    levels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Baseline:
    protocol: str  # the identifier of the rules that chose who had each test; for other rules it says nothing
    tests: tuple[Shares, ...]
    verdicts: Shares | None  # with the verdicts as levels
    lacking: float = 0.0  # the share of patients for whom a result on their path could not be had
