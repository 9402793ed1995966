"""Fitting every method on one set of patients. Validation repeats exactly this inside each fold."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from engine.analysis.gaps.copies import stacked, training_copies
from engine.analysis.implied_costs import with_implied_costs
from engine.learners.fit import Fit, learn
from engine.learners.registry import COMPARISONS, LAYERED, METHODS
from engine.model.cohort import Cohort
from engine.model.messages import Progress, part_of
from engine.model.protocol import Protocol
from engine.model.study import Study
from engine.protocols.assembly import obey
from engine.protocols.cards import simplified
from engine.protocols.limits import with_limits
from engine.scoring.pricing import cheapest_stops

LEARNING_SEED = 0  # the study's seed deals the folds, and never changes the protocol
REFER_EVERYBODY = Protocol("refer_everybody", (), (), "refer")
SIMPLE_POLICIES = ("test_nobody", REFER_EVERYBODY.method, "order_everything")  # of equally cheap ones, the first


def fit(cohort: Cohort, study: Study, names: Collection[str], progress: Progress) -> Fit:
    return fit_copies(training_copies(cohort, LEARNING_SEED, part_of(progress, 0, 0)), study, names, progress)


def fit_copies(copies: Sequence[Cohort], study: Study, names: Collection[str], progress: Progress) -> Fit:
    """The layer method counts whole patients and breaks ties by column order, so it gets one copy, unsorted."""
    study = replace(priced(copies, study, part_of(progress, 0, 0)), seed=LEARNING_SEED)
    layer_learners = {METHODS[name].learner for name in LAYERED}
    counting = [name for name in names if METHODS[name].learner in layer_learners]
    others, stack = [name for name in names if name not in counting], _offered(stacked(copies))
    middle = len(others) / len(names)
    searched = learn(stack, study, others, part_of(progress, 0, middle))
    counted = learn(_offered(copies[0]), study, counting, part_of(progress, middle, 1))
    found = searched.protocols | counted.protocols
    protocols = {name: found[name] for name in METHODS if name in found}
    distinct = {id(protocol): protocol for name, protocol in protocols.items() if name not in COMPARISONS}
    limited = {
        key: with_limits(_in_smallest_points(protocol, copies[0]), copies[0]) for key, protocol in distinct.items()
    }
    protocols = {name: limited.get(id(protocol), protocol) for name, protocol in protocols.items()}
    if "test_nobody" in protocols and study.verdict_costs.prices_referral:
        protocols[REFER_EVERYBODY.method] = replace(REFER_EVERYBODY, differential=study.differential)
    return replace(searched, protocols=protocols, layerings=counted.layerings, risk_tree=counted.risk_tree)


def _in_smallest_points(protocol: Protocol, cohort: Cohort) -> Protocol:
    """A card gets the points that the ward will add up, so that the page, the editor and the files agree."""
    card = simplified(protocol)
    return card if len(card.steps) == len(protocol.steps) else obey(card, cohort, card.safeguards)


def priced(copies: Sequence[Cohort], study: Study, progress: Progress) -> Study:
    """The study with the costs that its floor implies for these patients, if it leaves any out."""
    if not study.implied:
        return study
    stack = _offered(stacked(copies))
    return replace(with_implied_costs(replace(study, seed=LEARNING_SEED), stack, progress), seed=study.seed)


def _offered(cohort: Cohort) -> Cohort:
    """As a learner sees it: at the stated prevalence, and with all tests blank if none has enough results."""
    tests = tuple(test for test in cohort.tests if test.name not in cohort.not_offered)
    blank = (replace(test, values=np.full(len(cohort), np.nan)) for test in cohort.tests)
    return replace(cohort.at_prevalence(), tests=tests or tuple(blank))


def stops(protocol: Protocol, training: Cohort, study: Study) -> list[int] | None:
    """By step, the verdicts that the training patients suggest for stopping there. None where that is to refer."""
    return (
        None if protocol.method in (*LAYERED, *COMPARISONS) else cheapest_stops(protocol, training, study.verdict_costs)
    )
