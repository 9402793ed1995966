"""Fitting every method on one set of patients, and repeating exactly that in each fold."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from engine.analysis.implied_costs import with_implied_costs
from engine.analysis.imputation import for_scoring, stacked
from engine.analysis.sampling import Sample, is_long, is_wide, sample_of
from engine.learners.fit import Fit, learn
from engine.learners.registry import COMPARISONS, LAYERED, METHODS
from engine.learners.threshold import at_threshold
from engine.model.cohort import Cohort
from engine.model.messages import Progress, part_of
from engine.model.metrics import Paths
from engine.model.protocol import Protocol
from engine.model.study import Study
from engine.model.table import Measure
from engine.protocols.assembly import obey
from engine.protocols.cards import simplified
from engine.protocols.limits import limiter
from engine.scoring.decision_table import compile_table
from engine.scoring.pricing import cheapest_stops, follow, select, stopped_after
from engine.validation.cross import Fold, cross_validate
from engine.validation.evaluator import Evaluator
from engine.validation.optimism import Folds, Tally
from engine.validation.usefulness import ENOUGH_CASES

# One fit.

LEARNING_SEED = 0  # the study's seed deals the folds, and never changes the protocol
REFER_EVERYBODY = Protocol("refer_everybody", (), (), "refer")
SIMPLE_POLICIES = ("test_nobody", REFER_EVERYBODY.method, "order_everything")  # of equally cheap ones, the first


def fit(cohort: Cohort, study: Study, names: Collection[str], progress: Progress) -> Fit:
    """Learn the named methods from these patients, with their blanks estimated first."""
    return fit_sample(sample_of(cohort, LEARNING_SEED, part_of(progress, 0, 0)), study, names, progress)


def fit_sample(sample: Sample, study: Study, names: Collection[str], progress: Progress) -> Fit:
    """Learn the named methods from a sample of one set of patients.

    The layer method counts whole patients and breaks ties by column order, so it gets one copy, unsorted.
    """
    copies = sample.copies
    study = replace(priced(copies, study, part_of(progress, 0, 0)), seed=LEARNING_SEED)
    layer_learners = {METHODS[name].learner for name in LAYERED}
    counting = [name for name in names if METHODS[name].learner in layer_learners]
    others, stack = [name for name in names if name not in counting], _offered(stacked(copies))
    middle = len(others) / len(names)
    searched = learn(stack, study, others, part_of(progress, 0, middle))
    counted = learn(_offered(copies[0]), study, counting, part_of(progress, middle, 1))
    found = searched.protocols | counted.protocols
    protocols = {name: found[name] for name in METHODS if name in found}
    limited = limiter(copies[0])

    @cache  # so that equal protocols become one
    def finished(protocol: Protocol) -> Protocol:
        card = _in_smallest_points(protocol, copies[0])
        compile_table(card, part_of(progress, 1, 1))  # here, where it can be cancelled
        return limited(card)

    protocols = {name: found if name in COMPARISONS else finished(found) for name, found in protocols.items()}
    if "order_everything" in protocols and sample.passed_over:
        protocols["order_everything"] = _also_ordering(protocols["order_everything"], sample.passed_over, copies[0])
    if "test_nobody" in protocols and study.verdict_costs.prices_referral:
        protocols[REFER_EVERYBODY.method] = replace(REFER_EVERYBODY, differential=study.differential)
    return replace(searched, protocols=protocols, layerings=counted.layerings, risk_tree=counted.risk_tree)


def _also_ordering(protocol: Protocol, tests: tuple[Measure, ...], cohort: Cohort) -> Protocol:
    """A protocol that orders all its tests at once, with these further ones, which it does not read."""
    measures = {measure.name: measure for measure in (*protocol.measures, *tests)}
    opening = cohort.tariff.rounds((*protocol.tests, *(test.name for test in tests)))
    return replace(protocol, measures=tuple(measures.values()), opening=opening)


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


# Repeating a fit in each fold.

# The folds are filed under a method's name, a threshold, or (penalty, whether stopped at the chosen layer).
Key = str | float | tuple[bool, bool]
HeldOut = dict[Key, Folds]

STEADY_CASES = 120  # of the rarest diagnosis, held out over all deals
MOST_DEALS = 6


def evaluator_of(cohort: Cohort, study: Study) -> Evaluator:
    """The evaluator of these patients' paths, at the study's costs and the cohort's weights and prevalence."""
    return Evaluator(cohort.diagnosis, study.verdict_costs, cohort.person, cohort.weight, cohort.prevalence)


def count_repeats(cohort: Cohort, study: Study) -> int:
    """How many more times the patients are dealt into folds. Fewer folds than usual are a wish for speed."""
    cases = max(min(cohort.people[0] - cohort.people[1], *cohort.cases[1:]), 1)
    if cases >= ENOUGH_CASES or study.folds < Study.folds:
        return 0
    return min(max(STEADY_CASES // cases, 2), MOST_DEALS) - 1


def is_sampled(cohort: Cohort) -> bool:
    """Whether a fit completes only part of it, so that even its own patients are scored as held-out ones are."""
    return is_long(cohort) or is_wide(cohort)


def validate(
    cohort: Cohort, study: Study, names: Collection[str], progress: Progress, completed: Cohort | None = None
) -> HeldOut:
    """The folds of each named method. On a table with few cases, those of the study's own method are repeated.

    `completed` is what `for_scoring` gave for a sampled cohort, if the caller has it already.
    """
    if not study.folds:
        return {}
    deals = 1 + count_repeats(cohort, study) * (study.method in names)
    scored = completed if is_sampled(cohort) else None
    held_out = _validate_once(cohort, study, names, part_of(progress, 0, 1 / deals), scored)
    repeats = []
    for deal in range(1, deals):
        dealt = replace(study, seed=int(np.random.default_rng([study.seed, deal]).integers(2**31)))
        report = part_of(progress, deal / deals, (deal + 1) / deals, f"Repeating the folds, {deal} of {deals - 1}")
        repeats.append(_validate_once(cohort, dealt, [study.method], report)[study.method])
    if repeats:
        held_out[study.method] = replace(held_out[study.method], repeats=tuple(repeats))
    return held_out


def _validate_once(
    cohort: Cohort, study: Study, names: Collection[str], progress: Progress, completed: Cohort | None = None
) -> HeldOut:
    completed = completed or for_scoring(cohort, study, part_of(progress, 0, 0))

    def one_fold(fold: Fold, report: Progress) -> dict[Key, tuple[Paths, Tally]]:
        sample = sample_of(cohort, LEARNING_SEED, part_of(report, 0, 0), fold.training)
        fitted, scoring = fit_sample(sample, study, names, part_of(report, 0, 0.99)), part_of(report, 0.99, 0.99)
        learned_from = seen = sample.copies[0]
        if is_sampled(cohort):  # each fold scoring just its neighbour still covers every patient once
            seen = completed.take(fold.neighbour if is_long(cohort) else np.flatnonzero(fold.training), scoring)
        patients = completed.take(fold.held_out, scoring)

        def scored(protocol: Protocol, if_stopped: Sequence[int] | None = None) -> tuple[Paths, Tally]:
            taken = follow(protocol, seen, if_stopped, scoring)
            return follow(protocol, patients, if_stopped, scoring), Tally.of(taken, seen.diagnosis, seen.weight)

        found: dict[Key, tuple[Paths, Tally]] = {}
        first_names: dict[int, str] = {}  # several methods often give one protocol
        for name, protocol in fitted.protocols.items():
            first = first_names.setdefault(id(protocol), name)
            found[name] = found.get(first) or scored(protocol, stops(protocol, seen, study))
        for layering in fitted.layerings:
            found[layering.penalty, False] = paths, tally = scored(layering.protocol)
            found[layering.penalty, True] = stopped_after(paths, layering.chosen), tally.stopped_after(layering.chosen)
        if fitted.risk_tree:
            followed: dict[object, Paths] = {}  # most thresholds give the same tree as their neighbour
            limited = limiter(learned_from)
            for threshold in _thresholds(study):
                tree = at_threshold(fitted.risk_tree, threshold, learned_from)
                if (rules := (tree.start, tree.steps)) not in followed:
                    followed[rules] = follow(limited(obey(tree, learned_from)), patients, progress=scoring)
                paths = followed[rules]
                found[threshold] = paths, Tally.of(select(paths, np.arange(0)), seen.diagnosis[:0])  # only plotted
        return found

    return cross_validate(one_fold, cohort, study.folds, study.seed, progress)


def _thresholds(study: Study) -> list[float]:
    if (costs := study.verdict_costs.two_sided) is None:
        return []
    return sorted({0.01, 0.025, *(step / 20 for step in range(1, 20)), 0.99, float(costs.threshold)})


def threshold_curve(held_out: HeldOut, study: Study) -> tuple[tuple[float, float], ...]:
    """Each threshold that the folds tried, with its held-out cost per patient."""
    tried = ((key, folds) for key, folds in held_out.items() if isinstance(key, float))
    return tuple(
        (threshold, folds.unseen.mean_cost(study.verdict_costs, study.review.prevalence)) for threshold, folds in tried
    )
