"""The layer method of Zhang, Pang, Li and Zhang (2021). docs/method.md says which steps are the paper's.

Cramér's V counts the later test's own levels, which spares a test that is finer than the one it repeats. The penalty
widens the zone of deferral on both sides, in any currency, provided FP - DN > DP and DN < FN - DP.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations_with_replacement, pairwise

import numpy as np

from engine.learners.binning import Binned, Outcomes, coarsened, entropy
from engine.learners.training import within_limit
from engine.model.analysis import Layer, Layering, Ranked
from engine.model.arrays import Floats, Ints
from engine.model.cohort import Cohort
from engine.model.costs import REFER, RULE_IN, RULE_OUT, Losses, least_costly
from engine.model.messages import Progress, part_of
from engine.model.protocol import Protocol, Route, Step
from engine.model.study import LayerOptions, Study
from engine.protocols.assembly import lawful_order, obey

# Ordering tests by information gain, and pruning those that repeat an earlier one.

ROWS_AT_ONCE, BANDS_AT_ONCE = 8192, 1000
WEIGHT_STEPS = 720


def rank(tests: Sequence[Binned], outcomes: Outcomes, options: LayerOptions, progress: Progress) -> tuple[Ranked, ...]:
    """The tests by falling information gain, each marked as kept or with the earlier one that it repeats."""
    from scipy.special import chdtrc

    levels = np.array([np.count_nonzero(np.bincount(test.placed)) for test in tests])
    alone = [_against_outcome(test, outcomes) for test in tests]
    patients = tests[0].counts(outcomes).sum() * outcomes.worth
    between = _chi_squares(tests, outcomes, progress)
    ranking: list[Ranked] = []
    earlier = np.zeros(0, dtype=np.intp)  # those that were kept
    for later in sorted(range(len(tests)), key=lambda test: -round(alone[test].gain, 12)):
        entry = alone[later]
        if len(earlier) and not entry.constant:
            chi_square = patients * between[later, earlier]
            cramers_v = np.sqrt(chi_square / (patients * (levels[later] - 1)))
            alike = np.flatnonzero(cramers_v >= options.min_v - 1e-12)
            freedom = (levels[later] - 1) * (levels[earlier[alike]] - 1)
            copies = alike[chdtrc(freedom, chi_square[alike]) < options.max_p]
            if len(copies):
                entry = replace(entry, copy_of=tests[earlier[copies[0]]].name, cramers_v=float(cramers_v[copies[0]]))
        if entry.kept:
            earlier = np.append(earlier, later)
        ranking.append(entry)
    return tuple(ranking)


def _against_outcome(test: Binned, outcomes: Outcomes) -> Ranked:
    from scipy.special import chdtrc

    counts = test.counts(outcomes) * outcomes.worth
    counts = counts[counts.any(axis=1)]
    if len(counts) < 2:
        return Ranked(test.name, gain=0.0, chi_square=0.0, p_value=1.0, constant=True)
    gain = (entropy(counts.sum(axis=0)) - entropy(counts).sum()) / counts.sum()
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    chi_square = float(((counts - expected) ** 2 / np.maximum(expected, 1e-300)).sum())
    p_value = float(chdtrc((len(counts) - 1) * (outcomes.width - 1), chi_square))
    return Ranked(test.name, float(gain) if gain > 1e-12 else 0.0, chi_square, p_value)


def _chi_squares(tests: Sequence[Binned], outcomes: Outcomes, progress: Progress) -> Floats:
    """Chi-square per patient between every two tests."""
    from scipy.sparse import block_diag

    ends = np.cumsum([test.size + 1 for test in tests])
    blocks = [slice(a, b) for a, b in pairwise([0, *np.flatnonzero(np.diff(ends // BANDS_AT_ONCE)) + 1, len(tests)])]
    # Whole weights sum exactly, whatever the processor.
    weight = None if outcomes.weight is None else np.ceil(outcomes.weight * WEIGHT_STEPS / outcomes.weight.max())
    shares = [1 / np.maximum(np.bincount(test.placed, weight, test.size + 1), 1)[None] for test in tests]
    summing = [block_diag(shares[block], format="csr") for block in blocks]  # by [test, band], over the band's size
    between = np.zeros((len(tests), len(tests)))
    for (ours, down), (theirs, across) in combinations_with_replacement(zip(blocks, summing, strict=True), 2):
        together = _cross_tables(tests[ours], None if ours == theirs else tests[theirs], weight, progress)
        between[theirs, ours] = across @ (down @ np.square(together, out=together)).T
        between[ours, theirs] = between[theirs, ours].T
    return np.maximum(between - 1, 0)


def _cross_tables(
    tests: Sequence[Binned], others: Sequence[Binned] | None, weight: Floats | None, progress: Progress
) -> Floats:
    """Patients by [band of these tests, band of the others or else of the same]: a product of indicators."""

    def indicators(some: Sequence[Binned], rows: slice) -> np.ndarray:
        bands = np.arange(max(test.size for test in some) + 1, dtype=np.int16)[:, None]
        return np.concatenate([test.placed[rows] == bands[: test.size + 1] for test in some], dtype=np.float32)

    together = np.zeros([sum(test.size + 1 for test in some) for some in (tests, others or tests)])
    for first in range(0, len(tests[0].placed), ROWS_AT_ONCE):
        progress("Comparing the tests", 0.0)
        rows = slice(first, first + ROWS_AT_ONCE)
        ours = indicators(tests, rows)
        theirs = indicators(others, rows) if others else ours
        together += (ours if weight is None else ours * weight[rows].astype(np.float32)) @ theirs.T
    return together


# The layers, their penalty and their balance.

TOLERANCE = 1e-12


def learn_layers(fine: Sequence[Binned], cohort: Cohort, study: Study, progress: Progress) -> tuple[Layering, Layering]:
    """The layers with the study's choice of penalty, and with the other."""
    outcomes = Outcomes.of(cohort)
    binned = {}
    for test in fine:
        progress("Binning the results", 0.0)
        binned[test.name] = test if test.name in study.cuts else coarsened(test, outcomes)
    ranking = rank(list(binned.values()), outcomes, study.layer_options, part_of(progress, 0, 0.5))
    # Where every test is constant, one of them still makes a layer that holds all patients.
    kept = [entry.test for entry in ranking if entry.kept] or [ranking[0].test]
    order = [name for name in lawful_order(kept, cohort.tariff) if name in binned]
    tests = [binned[name] for name in within_limit(order, cohort, study.max_tests) or order[:1]]
    penalty, losses = study.layer_options.penalty, study.verdict_costs.regrets
    return (
        _layering(tests, ranking, cohort, losses, penalty, part_of(progress, 0.5, 0.75)),
        _layering(tests, ranking, cohort, losses, not penalty, part_of(progress, 0.75, 1)),
    )


def penalised(losses: Floats, layer: int) -> Floats:
    """The losses by [verdict, diagnosis] at this layer. The larger grow faster, which is what widens the deferral."""
    growth = float(np.log2(1 + 0.1 * np.arange(1, layer)).sum())
    grown: Floats = losses * (1 + growth * losses / losses.max())
    return grown


def penalty_widens(losses: Losses) -> bool:
    """The paper's conditions, under which the penalty widens the zone of deferral on both sides."""
    return (
        losses.false_positive - losses.defer_negative > losses.defer_positive
        and losses.defer_negative < losses.false_negative - losses.defer_positive
    )


def _layering(
    tests: Sequence[Binned],
    ranking: tuple[Ranked, ...],
    cohort: Cohort,
    losses: Floats,
    penalty: bool,
    progress: Progress,
) -> Layering:
    test_costs = _test_costs([test.name for test in tests], ranking, cohort)
    patients, outcomes = np.arange(len(cohort)), Outcomes.of(cohort)
    group = np.zeros(len(cohort), dtype=np.int64)
    groups, names = 1, np.array(cohort.differential.verdicts, dtype=object)
    steps: list[Step] = []
    layers: list[Layer] = []
    for number, test in enumerate(tests, 1):
        progress("Building the layers", number / len(tests))
        at = penalised(losses, number) if penalty else losses
        if not groups:
            layers.append(Layer(number, test.name, *_thresholds(at), 0, 0, 0, 0.0, test_costs[number - 1], balance=0.0))
            continue
        width = test.size + 1
        cell = group * width + test.placed[patients]
        counts = outcomes.counts(cell, groups * width, patients)
        verdict = np.where(counts.any(axis=1), least_costly(at, counts, True), REFER)  # of nobody, nothing is known
        going_on = (verdict == REFER) & counts.any(axis=1) & (number < len(tests))
        next_group = np.cumsum(going_on) - 1
        steps += _steps(test, names[verdict], np.where(going_on, len(steps) + groups + next_group, -1))
        layers.append(
            _layer(number, test.name, counts, verdict, at, test_costs[number - 1], cohort.differential.has_normal)
        )
        stay = going_on[cell]
        patients, group, groups = patients[stay], next_group[cell[stay]], int(going_on.sum())
    progress("Building the layers", 1.0)
    balance = _balance(np.array(test_costs), np.array([layer.decision_cost for layer in layers]))
    return Layering(
        penalty=penalty,
        ranking=ranking,
        layers=tuple(replace(layer, balance=float(b)) for layer, b in zip(layers, balance, strict=True)),
        chosen=int(np.round(balance, 12).argmin()) + 1,
        protocol=obey(Protocol("layers", (), tuple(steps)), cohort),
    )


def _steps(test: Binned, verdict: np.ndarray, next_step: Ints) -> list[Step]:
    """One step for each group that reached this layer."""
    pairs = zip(verdict.tolist(), next_step.tolist(), strict=True)
    routes: list[Route] = [following if following >= 0 else name for name, following in pairs]
    width = test.size + 1
    return [Step(test.name, test.bins, tuple(routes[i : i + width])) for i in range(0, len(routes), width)]


def _layer(
    number: int, test: str, counts: Floats, verdict: Ints, losses: Floats, test_cost: float, has_normal: bool
) -> Layer:
    given = np.array([counts[verdict == code].sum(axis=0) for code in range(len(losses))])
    decided = given[RULE_IN:].sum(), given[RULE_OUT].sum()
    ruled_in, ruled_out = decided if has_normal else (sum(decided), 0)
    sizes = round(ruled_in), round(given[REFER].sum()), round(ruled_out)
    cost = np.roll(losses * given, -RULE_IN, axis=0).sum()  # in this order, as it decides the last digit
    return Layer(number, test, *_thresholds(losses), *sizes, float(cost), test_cost, balance=0.0)


def _thresholds(losses: Floats) -> tuple[float, float]:
    """The paper's alpha and beta, which only two diagnoses have."""
    if losses.shape[1] != 2:
        return 0.0, 0.0
    cells = losses.tolist()
    two_sided = Losses(cells[RULE_IN][0], cells[RULE_OUT][1], cells[REFER][1], cells[REFER][0])
    return two_sided.alpha, two_sided.beta


def _test_costs(order: list[str], ranking: tuple[Ranked, ...], cohort: Cohort) -> list[float]:
    """The price of the first k tests or, without a price list, their information gain."""
    if cohort.tariff.prices:
        return cohort.tariff.running_totals(order)
    gains = {entry.test: entry.gain for entry in ranking}
    return np.cumsum([gains[test] for test in order]).tolist()


def _balance(test_cost: Floats, decision_cost: Floats) -> Floats:
    """Each series scaled to 0…1, and weighted by its coefficient of variation."""
    varying = [series for series in (test_cost, decision_cost) if np.ptp(series) > TOLERANCE * series.max()]
    weights = [series.std() / series.mean() for series in varying]
    balance = np.zeros(len(test_cost))
    for series, weight in zip(varying, weights, strict=True):
        balance += weight / sum(weights) * (series - series.min()) / np.ptp(series)
    return balance
