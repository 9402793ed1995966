"""Was the protocol followed: were its tests ordered, and did the ward act on its verdicts?"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from engine.cohort.new_patients import NewPatients
from engine.cohort.outcome import listed_values, rows_holding, rows_known
from engine.model.arrays import Flags, Ints
from engine.model.cohort import count_people
from engine.model.costs import REFER, RULE_IN, RULE_OUT, VERDICTS
from engine.model.messages import InputError
from engine.model.study import PracticeColumn
from engine.model.table import Column
from engine.model.tariff import Tariff

NOT_RECORDED = -1


@dataclass(frozen=True)
class Use:
    """Of one test, in patients and in money."""

    test: str
    ordered: int  # by the protocol
    skipped: int  # of those, with no result in the table
    added: int  # with a result, though the protocol had stopped without it
    skipped_cost: float
    added_cost: float


@dataclass(frozen=True)
class Adherence:
    tests: tuple[Use, ...]
    skipping: int  # patients with any test skipped
    adding: int
    exact: int  # patients with neither


@dataclass(frozen=True)
class Departure:
    """The patients who got one verdict, and for whom the ward did something else."""

    verdict: int  # this and the next are positions in VERDICTS
    done: int
    patients: int
    positives: int


@dataclass(frozen=True, eq=False)
class Conduct:
    """What the ward did about the verdicts."""

    compared: int  # patients with a verdict that can be set against a recorded decision
    departing: int  # those of them whose verdict was not followed
    unrecorded: int  # patients with a verdict, and no decision on record
    departures: tuple[Departure, ...]
    judges_referrals: bool  # False where the ward's column has no value for a referral
    done: Ints = field(repr=False)  # by row: a position in VERDICTS, or NOT_RECORDED
    departed: Flags = field(repr=False)


def adherence(
    tariff: Tariff,
    patients: NewPatients,
    ordered: Mapping[str, Flags],
    finished: Flags,
    eligible: Flags,
    person: Ints | None,
) -> Adherence:
    """The tests that were skipped and added, given the rows for which the protocol `ordered` each.

    A free test is never counted as added, nor is any test of a patient whose path is not finished.
    """
    done = {name: ~patients.blank[name] for name, column in patients.columns.items() if not column.formula}
    charged = [price.test for price in tariff.prices if price.price and price.test not in tariff.rules.known]
    for name in charged:
        if name not in patients.columns and (column := patients.table.find(name)):
            done[name] = ~np.isnan(column.values)
    counts_as_added = set(charged) if tariff.prices else set(done) - set(tariff.rules.known)
    nobody = np.zeros(len(patients), dtype=bool)
    skipped = {name: rows & ~done[name] for name, rows in ordered.items()}
    added = {name: done[name] & ~ordered.get(name, nobody) & finished for name in done if name in counts_as_added}
    as_ordered = {name: rows & done[name] for name, rows in ordered.items()}
    skipped_cost, added_cost = (_cost(tariff, further, as_ordered) for further in (skipped, added))

    def use(name: str) -> Use:
        wanted, lacking, extra = (count_people(rows.get(name, nobody), person) for rows in (ordered, skipped, added))
        return Use(name, wanted, lacking, extra, skipped_cost.get(name, 0.0), added_cost.get(name, 0.0))

    skipping, adding = (np.logical_or.reduce([nobody, *rows.values()]) for rows in (skipped, added))
    exact = count_people(eligible, person) - count_people(eligible & (skipping | adding), person)
    tests = tuple(test for test in map(use, dict.fromkeys((*ordered, *added))) if test.ordered or test.added)
    return Adherence(tests, count_people(skipping, person), count_people(adding, person), exact)


def _cost(tariff: Tariff, further: Mapping[str, Flags], had: Mapping[str, Flags]) -> dict[str, float]:
    """What each further test adds, as `Tariff.charges` has it, for all patients at once."""
    prices = {price.test: price for price in tariff.prices if price.test not in tariff.rules.known}
    opened: dict[str, Flags] = {}
    for name, patients in had.items():
        if name in prices and (group := prices[name].group):
            opened[group] = patients | opened.get(group, False)
    costs = {}
    for name, patients in further.items():
        if price := prices.get(name):
            costs[name] = price.price * int(patients.sum())
            if price.group:
                if price.price_in_group is not None and price.group in opened:
                    costs[name] -= (price.price - price.price_in_group) * int((patients & opened[price.group]).sum())
                opened[price.group] = patients | opened.get(price.group, False)
    return costs


def conduct(ward: PracticeColumn, column: Column, group: Ints, positive: Flags, person: Ints | None) -> Conduct:
    """The verdicts in `group` against the ward's decisions in `column`.

    A ward that records no referrals ends each by ruling in or out, so a referral then cannot be judged.
    """
    done, has_verdict = _recorded_verdicts(ward, column), group < len(VERDICTS)
    compared = has_verdict & (done != NOT_RECORDED) & ((group != REFER) | bool(ward.refer))
    departed = compared & (done != group)
    departures = []
    for verdict, other in np.unique(np.c_[group, done][departed], axis=0).tolist():
        rows = departed & (group == verdict) & (done == other)
        departures.append(Departure(verdict, other, count_people(rows, person), count_people(rows & positive, person)))
    counts = (count_people(rows, person) for rows in (compared, departed, has_verdict & (done == NOT_RECORDED)))
    return Conduct(next(counts), next(counts), next(counts), tuple(departures), bool(ward.refer), done, departed)


def _recorded_verdicts(ward: PracticeColumn, column: Column) -> Ints:
    """Unless the values for a rule-out are stated, the only one left is that. Any other value is no decision."""
    done = np.full(len(column.values), NOT_RECORDED, dtype=np.int8)
    for verdict, values in ((RULE_OUT, ward.rule_out), (REFER, ward.refer), (RULE_IN, ward.rule_in)):
        rows = rows_holding(column, values)
        if (twice := rows & (done != NOT_RECORDED)).any():
            raise InputError(f"“{column.label(column.values[twice][0])}” is given two meanings. Give it one.")
        done[rows] = verdict
    if not ward.rule_out:
        rest = rows_known(column) & (done == NOT_RECORDED)
        if not ward.rule_in or len(np.unique(column.values[rest])) > 1:
            meaning, flag = ("out", "--practice-rule-out") if ward.rule_in else ("in", "--practice-rule-in")
            wanted = f"Say which values of “{column.name}” mean that the patient was ruled {meaning}."
            raise InputError(f"{wanted} {listed_values(column)}", flag)
        done[rest] = RULE_OUT
    return done
