"""From a cohort to its cheapest card, its cheapest tree, and the better of the two."""

from collections.abc import Sequence

from engine.learners.optimiser.card_search import CardSearch
from engine.learners.optimiser.card_steps import card_steps
from engine.learners.optimiser.points import Scorer
from engine.learners.optimiser.sample import draw, graded
from engine.learners.optimiser.smoothing import smoothed
from engine.learners.optimiser.splits import Splits
from engine.learners.optimiser.stakes import stakes_of
from engine.learners.optimiser.tree_search import TreeSearch
from engine.learners.optimiser.tree_steps import tree_steps
from engine.model.cohort import Cohort
from engine.model.costs import VERDICTS
from engine.model.messages import Progress, part_of
from engine.model.protocol import Protocol, Step
from engine.model.study import Study

MOST_OF_AN_OUTCOME = 10_000


def optimise(
    cohort: Cohort, study: Study, progress: Progress, methods: Sequence[str] = ("card", "tree", "best")
) -> dict[str, Protocol]:
    assert study.costs is not None
    drawn, stands_for = draw(cohort, MOST_OF_AN_OUTCOME, study.seed)
    sample = graded(drawn, stands_for, study, part_of(progress, 0, 0.1))
    stakes = stakes_of(study.costs, cohort.tariff, sample)
    verdict = VERDICTS[stakes.stop(sample.shares.sum(axis=1))[0]]

    def protocol(method: str, steps: tuple[Step, ...] = ()) -> Protocol:
        return Protocol(method, cohort.measures(step.test for step in steps), steps, 0 if steps else verdict)

    rarer = min(drawn.positives, len(drawn) - drawn.positives)
    if not sample.scales or rarer < 2:
        return {"card": protocol("card"), "tree": protocol("tree"), "best": protocol("test_nobody")}
    if rarer < 3000:
        sample = smoothed(drawn, sample, stands_for, study.seed, part_of(progress, 0.1, 0.4))
    card = CardSearch(Scorer(sample), stakes, lambda: progress("Searching for a card", 0.4)).run()
    if tuple(methods) == ("card",):
        return {"card": protocol("card", card_steps(card, sample.scales, stakes.may_refer))}
    tree = TreeSearch(Splits(sample), stakes, lambda: progress("Searching for a tree", 0.7)).run()
    found = {
        "card": protocol("card", card_steps(card, sample.scales, stakes.may_refer)),
        "tree": protocol("tree", tree_steps(tree, sample.scales)),
    }
    best = found["tree" if tree.cost < card.cost * 0.98 else "card"]
    return {**found, "best": best if best.steps else protocol("test_nobody")}
