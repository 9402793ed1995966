"""What cards and trees have in common while they are searched for."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from engine.learners.optimiser.bins import Scale
from engine.learners.optimiser.objective import Prices, Stakes
from engine.learners.optimiser.patients import Sample
from engine.model.arrays import Floats, Ints
from engine.model.protocol import Step

Pulse = Callable[[], None]  # reports progress, and so lets the user cancel


class Plan(ABC):
    """A protocol in terms of grades."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The tests of a card or the splits of a tree, for each of which there is a fee."""

    @abstractmethod
    def endings(self, sample: Sample, prices: Prices) -> tuple[Ints, Floats]:
        """Each row's verdict, and the price of its path."""

    @abstractmethod
    def steps(self, scales: tuple[Scale, ...]) -> tuple[Step, ...]:
        """Empty if it tests nobody."""


class Search(ABC):
    @abstractmethod
    def find(self, stakes: Stakes) -> Plan:
        """The cheapest plan that can be found."""

    @abstractmethod
    def adapt(self, stakes: Stakes) -> Plan:
        """A quick answer for other stakes, from what the last `find` explored."""

    @abstractmethod
    def by_size(self, stakes: Stakes) -> list[Plan]:
        """Likewise, but a plan of each size."""
