"""What cards and trees have in common while they are searched for."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator

from engine.learners.binning import Binning
from engine.learners.optimiser.objective import Objective, Path
from engine.learners.optimiser.patients import Patients
from engine.model.arrays import Flags, Floats, Ints
from engine.model.protocol import Step

CancelCheck = Callable[[], None]  # reports progress, and so lets the user cancel


class Plan(ABC):
    """A protocol in terms of bins."""

    @property
    @abstractmethod
    def tests(self) -> Collection[int]:
        """Those that it reads."""

    @property
    @abstractmethod
    def complexity(self) -> float:
        """In lines of a card."""

    @abstractmethod
    def first_round(self, objective: Objective) -> Path:
        """The tests that go with the opening rounds."""

    @abstractmethod
    def endings(self, patients: Patients, objective: Objective) -> tuple[Ints, Floats]:
        """Each row's verdict, and its outlay by [money or hours, row], if no red flag decides it first."""

    @abstractmethod
    def steps(self, binnings: tuple[Binning, ...], objective: Objective) -> tuple[Step, ...]:
        """Empty if it tests nobody."""


class Search(ABC):
    @abstractmethod
    def find(self, objective: Objective) -> Plan:
        """The cheapest plan that can be found."""

    @abstractmethod
    def adapt(self, objective: Objective) -> Plan:
        """A quick answer for another objective, from what the last `find` explored."""

    @abstractmethod
    def smaller(self, objective: Objective, within: float) -> list[Plan]:
        """Likewise, but plans of several sizes, which cost more than the cheapest by at most about this share."""

    @abstractmethod
    def plainer(self, objective: Objective) -> Iterator[Plan]:
        """Ever smaller and dearer plans, each as good as it can be made. They are worked out only as they are taken."""

    @abstractmethod
    def ruling_in(self, plan: Plan, test: int, beyond: Flags, verdict: int, objective: Objective) -> Plan | None:
        """One of its plans, changed to name an illness as soon as this test's result lies in the bins `beyond`.

        None if nobody waits for another round after that result, or if the change would break a direction.
        """
