"""The search for a card: orders are tried on a thinned sample, and the best few are settled on all of it."""

from operator import itemgetter

from engine.learners.optimiser.card.banding import likeliest_bands
from engine.learners.optimiser.card.exits import ExitThresholds
from engine.learners.optimiser.card.ordering import Ordering
from engine.learners.optimiser.card.plan import Card
from engine.learners.optimiser.card.points import Scorer
from engine.learners.optimiser.objective import Objective, Path
from engine.learners.optimiser.patients import Patients
from engine.learners.optimiser.plan import CancelCheck, Plan, Search
from engine.learners.optimiser.tree.plan import Tree

FINALISTS = 8


class CardSearch(Search):
    def __init__(self, sample: Patients, check_cancel: CancelCheck) -> None:
        bands = [likeliest_bands(binning, sample.counts[:, test]) for test, binning in enumerate(sample.binnings)]
        self._sample, self._check_cancel = sample, check_cancel
        self._quick, self._thorough = Scorer(sample.thinned(), bands), Scorer(sample, bands)

    def find(self, objective: Objective) -> Plan:
        exits = ExitThresholds(self._sample, objective)
        finalists: dict[frozenset[int], Path] = {}
        for tests in Ordering(self._quick, objective, self._check_cancel).ranked():
            if len(finalists) < FINALISTS:
                finalists.setdefault(frozenset(tests), tests)
        cards = [self._settled(tests, exits) for tests in finalists.values()]
        self._card = min(cards, key=itemgetter(0))[1]
        return self.adapt(objective)

    def adapt(self, objective: Objective) -> Plan:
        """The same points with new cut-offs, less any last tests that no longer pay."""
        self._check_cancel()
        exits, tests, points = ExitThresholds(self._sample, objective), self._card.tests, self._card.points
        cost, card = exits.card(tests, points, passes=2)
        for length in reversed(range(1, len(tests))):
            shorter = exits.card(tests[:length], points[:length], passes=2)
            if shorter[0] > cost:
                break
            cost, card = shorter
        verdict, loss = objective.stop(self._sample.shares.sum(axis=1))
        return card if cost < loss else Tree(verdict)

    def by_size(self, objective: Objective) -> list[Plan]:
        self._check_cancel()
        exits, tests, points = ExitThresholds(self._sample, objective), self._card.tests, self._card.points
        cards = (exits.card(tests[:length], points[:length], passes=2) for length in range(1, len(tests) + 1))
        return [card for _, card in cards]

    def _settled(self, tests: Path, exits: ExitThresholds) -> tuple[float, Card]:
        self._check_cancel()
        return exits.card(tests, self._thorough.score(tests, self._quick.score(tests)).in_order(tests), passes=2)
