"""What cards and trees have in common while they are searched for."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from engine.learners.optimiser.bins import Binning
from engine.learners.optimiser.objective import Objective, Prices
from engine.learners.optimiser.patients import Patients
from engine.model.arrays import Floats, Ints
from engine.model.protocol import Step

CancelCheck = Callable[[], None]  # reports progress, and so lets the user cancel


class Plan(ABC):
    """A protocol in terms of bins."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The tests of a card or the splits of a tree, for each of which there is a complexity penalty."""

    @abstractmethod
    def endings(self, sample: Patients, prices: Prices) -> tuple[Ints, Floats]:
        """Each row's verdict, and the price of its path."""

    @abstractmethod
    def steps(self, binnings: tuple[Binning, ...]) -> tuple[Step, ...]:
        """Empty if it tests nobody."""


class Search(ABC):
    @abstractmethod
    def find(self, objective: Objective) -> Plan:
        """The cheapest plan that can be found."""

    @abstractmethod
    def adapt(self, objective: Objective) -> Plan:
        """A quick answer for other objective, from what the last `find` explored."""

    @abstractmethod
    def by_size(self, objective: Objective) -> list[Plan]:
        """Likewise, but a plan of each size."""
