"""The search for a card: orders are tried on a thinned sample, and the best few are settled on all of it."""

from operator import itemgetter

from engine.learners.optimiser.card.banding import likeliest_bands
from engine.learners.optimiser.card.exits import Stopper
from engine.learners.optimiser.card.ordering import Ordering
from engine.learners.optimiser.card.plan import Card
from engine.learners.optimiser.card.points import Scorer
from engine.learners.optimiser.objective import Path, Stakes
from engine.learners.optimiser.patients import Sample
from engine.learners.optimiser.plan import Plan, Pulse, Search
from engine.learners.optimiser.tree.plan import Tree

FINALISTS = 8


class CardSearch(Search):
    def __init__(self, sample: Sample, pulse: Pulse) -> None:
        bands = [likeliest_bands(scale, sample.counts[:, test]) for test, scale in enumerate(sample.scales)]
        self._sample, self._pulse = sample, pulse
        self._quick, self._thorough = Scorer(sample.thinned(), bands), Scorer(sample, bands)

    def find(self, stakes: Stakes) -> Plan:
        stopper = Stopper(self._sample, stakes)
        finalists: dict[frozenset[int], Path] = {}
        for tests in Ordering(self._quick, stakes, self._pulse).ranked():
            if len(finalists) < FINALISTS:
                finalists.setdefault(frozenset(tests), tests)
        cards = [self._settled(tests, stopper) for tests in finalists.values()]
        self._card = min(cards, key=itemgetter(0))[1]
        return self.adapt(stakes)

    def adapt(self, stakes: Stakes) -> Plan:
        """The same points with new cut-offs, less any last tests that no longer pay."""
        self._pulse()
        stopper, tests, points = Stopper(self._sample, stakes), self._card.tests, self._card.points
        cost, card = stopper.card(tests, points, passes=2)
        for length in reversed(range(1, len(tests))):
            shorter = stopper.card(tests[:length], points[:length], passes=2)
            if shorter[0] > cost:
                break
            cost, card = shorter
        verdict, loss = stakes.stop(self._sample.shares.sum(axis=1))
        return card if cost < loss else Tree(verdict)

    def by_size(self, stakes: Stakes) -> list[Plan]:
        self._pulse()
        stopper, tests, points = Stopper(self._sample, stakes), self._card.tests, self._card.points
        cards = (stopper.card(tests[:length], points[:length], passes=2) for length in range(1, len(tests) + 1))
        return [card for _, card in cards]

    def _settled(self, tests: Path, stopper: Stopper) -> tuple[float, Card]:
        self._pulse()
        return stopper.card(tests, self._thorough.score(tests, self._quick.score(tests)).in_order(tests), passes=2)
