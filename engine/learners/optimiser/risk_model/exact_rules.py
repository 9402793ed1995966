"""Patients whom a few cut-offs separate without one mistake.

The smooth models would leave some doubt beside each cut-off, and the searches would buy needless tests to settle it.
"""

import numpy as np

from engine.learners.binning.bins import log_likelihood
from engine.learners.optimiser.patients import MISSING, WIDTH
from engine.learners.optimiser.preparing import Training
from engine.learners.optimiser.settings import SETTINGS
from engine.model.arrays import Flags, Floats, Ints

Rule = tuple[int, Flags, bool]  # a test, the bins that it decides, and whether their patients are positive

BEYOND_CHANCE = 5.0  # the log likelihood that the rules must gain beyond the log of their number of choices


def exact_rules(training: Training) -> list[Rule]:
    """Rules to try in turn; whoever meets none has the opposite outcome to the last. Empty if there are no such."""
    real, counts = training.real, training.counts
    rules: list[Rule] = []
    choices = np.log(2 * sum(binning.size for binning in real.binnings))
    affordable = (-log_likelihood(*counts.sum(axis=1)) - BEYOND_CHANCE) // choices
    while len(rules) < min(SETTINGS.most_exact_rules, affordable):
        best, rule = 0.0, None
        for test, binning in enumerate(real.binnings):
            own = np.array([np.bincount(real.bins[test], side, WIDTH)[: binning.size] for side in counts])
            for outcome in (0, 1):
                pure = own[1 - outcome] == 0
                runs = (np.logical_and.accumulate(pure), np.logical_and.accumulate(pure[::-1])[::-1])
                for decided in runs if binning.ordered else (pure,):
                    share = round(own[outcome, decided].sum() / (own[outcome].sum() or 1.0), 9)
                    # A test that few have may divide those few by chance.
                    if share > best and own.sum() > counts.sum() / 2 and own[1 - outcome].any():
                        best, rule = share, (test, np.pad(decided, (0, WIDTH - binning.size)), bool(outcome))
        if rule is None:
            break
        rules.append(rule)
        row = real.bins[rule[0]]
        counts = counts * ~(rule[1].take(row) | (row == MISSING))
        if best == 1:
            return rules
    return []


def by_rules(rules: list[Rule], bins: Ints, otherwise: Floats) -> Floats:
    """Each row's risk, which is `otherwise` where a rule lacks its result."""
    risk = np.full(bins.shape[1], float(not rules[-1][2]))
    for test, decided, positive in reversed(rules):
        risk = np.where(bins[test] == MISSING, otherwise, np.where(decided.take(bins[test]), positive, risk))
    return risk
