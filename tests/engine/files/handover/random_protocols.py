"""Seeded trees and cards with every kind of safeguard, on tests whose names would break careless SQL."""

from dataclasses import replace

import numpy as np

from engine.expressions.formula import condition
from engine.expressions.syntax import inputs_of, resolved
from engine.model.costs import TWO_SIDES, CostMatrix
from engine.model.protocol import Bands, Limit, Protocol, Safeguards, Step
from engine.model.table import Measure

A, B, C, ECG, DIP = 'trop "hs"; DROP TABLE patients; --', "O'Neil's\nscore", "part 1", "ecg */ ?1", "-dipstick"
REAL = {
    measure.name: measure
    for measure in (
        Measure(
            name=A, decimals=1, unit="ng/L", code="TNT\n; 4", missing_codes=("99", "9000 thru 9999"), usual=(0.0, 6.0)
        ),
        Measure(name=B, decimals=1, replacements=(("ND", "0"),)),
        Measure(name=C, usual=(-1.0, 3.0), value_names=(("0", "none"), ("5", "it's all"))),
        Measure(name=ECG, kind="category", levels=("normal", "it's odd; very", 'bad "ST"', "2"), code="E1"),
        Measure(name=DIP, kind="category", levels=("-", "+", "++"), ordered=True, value_names=(("++", "much"),)),
    )
}
FORMULAS = {
    "rise": "[{A}] - [{B}]",
    "ratio": "[{A}] / ([{C}] - 2) * 2",
    "low": "[{A}] < 2 or ([{A}] < 4 and abs([{B}] - [{A}]) < 0.3)",
    "count": '([{A}] >= 3) + (2 < [{B}]) + ([{DIP}] > "-") + if([{ECG}] = "normal", 0, 2)',
    "least": "min([{A}], [{B}] ^ 2, -[{C}] + 7)",
    "huge": "exp([{A}]) * [{B}] ^ [{C}] / ([{A}] - 3) ^ 3",
    "curved": "sqrt([{A}]) + log([{B}]) * exp([{C}] / 9) ^ 0.5",
}
SIDES = ("higher", "lower", "either")
CONDITIONS = (
    "[{A}] > 5.2",
    '[{ECG}] = "bad ""ST"""',
    '[{B}] - [{A}] >= 2.1 and not [{DIP}] = "-"',
    "[{C}] = 5 or [{B}] <= 0.4",
)


def _text(template):
    return template.format(A=A, B=B, C=C, ECG=ECG, DIP=DIP)


MEASURES = REAL | {
    name: Measure(name=name, formula=_text(text), inputs=inputs_of(resolved(_text(text), REAL)), decimals=1)
    for name, text in FORMULAS.items()
}


SEVERAL = 100  # seeds from this on give several diagnoses
DIAGNOSES = ("none", "Crohn's; DROP TABLE patients; --", '=say "ah"', "first_decision", "Ménière {0} %s\\")


def random_differential(seed):
    """Three to five diagnoses and two groups. In one of five none is normal, and in one no verdict is a group."""
    if seed < SEVERAL:
        return TWO_SIDES
    names = DIAGNOSES[: 3 + seed % 3]
    groups = (" | ".join(names[1:3]), " | ".join(names[::2])) * (seed % 5 != 1)
    return CostMatrix(names, (*names, *groups), (), "none" * (seed % 5 != 4)).differential


def random_protocol(seed):
    random, differential = np.random.default_rng(seed), random_differential(seed)
    verdicts, is_several = differential.verdicts, not differential.is_two_sided
    verdicts += verdicts[:1] * 3 * is_several  # so that the normal one is common

    def one_of(*choices):
        return choices[random.integers(len(choices))]

    def some(choices, most):
        return [choices[at] for at in random.permutation(len(choices))[: random.integers(most + 1)]]

    def bands_of(measure):
        if measure.levels:
            levels = some(measure.levels, 1)
            rest = [level for level in measure.levels if level not in levels][random.integers(2) :]
            return Bands(groups=tuple(filter(None, (tuple(levels), tuple(rest)))))
        cuts = [1.0] if measure.name == "low" else sorted(some([0.3, 1.0, 2.0, 2.7, 4.0], 2)) or [3.0]
        return Bands(tuple(cuts), tuple(some(range(len(cuts)), 1)))

    flags = [condition(_text(text), REAL) for text in some(CONDITIONS, 3)]
    guards = Safeguards(
        rule_in_if=tuple(flags[::2][seed % 2 :]),
        never_rule_out_if=tuple(flags[1::2] or flags[: seed % 2]),
        instead=one_of("refer", "rule in"),
        no_result=("refer", "neutral", "refer", "as_routed")[seed % 4],
        only_if=one_of(None, None, condition(_text("[{C}] >= 1"), REAL)),
    )
    if is_several:
        guards = replace(
            guards,
            rule_in_if=(),
            never_rule_out_if=guards.never_rule_out_if * differential.has_normal,
            instead="refer",
            never_exclude_if=tuple((one_of(*differential.diagnoses[1:]), flag) for flag in flags[::2]),
        )
    opening = list(dict.fromkeys([*guards.tests, *some(list(REAL), 1)]))
    count, kind, steps, placed = random.integers(7), one_of("tree", "card", "card", "mixed"), [], 1
    while len(steps) < min(placed, count):
        measure = one_of(*MEASURES.values())
        bands, scored = bands_of(measure), kind == "card" or (kind == "mixed" and one_of(True, False))
        points = tuple(random.integers(-2, 5, bands.count + 1).tolist()) if scored else ()
        totals = tuple(sorted(some(range(7), 2))) if scored else ()
        routes = [one_of(*verdicts) for _ in range(len(totals) + 1 if scored else bands.count + 1)]
        onward, columns, leads = random.permutation(len(routes))[: 1 if kind == "card" else 2], (), ()
        if scored and is_several:
            drawn = random.integers(-2, 5, (len(differential.diagnoses), bands.count + 1)).tolist()
            columns = tuple(one_of((), tuple(column), tuple(column)) for column in drawn)
            routes = [*dict.fromkeys(some([name for name in verdicts if name != "refer"], 4)), routes[-1]]
            points, totals, onward, leads = (), (), [-1], tuple(random.integers(-1, 5, len(routes) - 1).tolist())
        for branch in onward:
            if placed < count:
                routes[branch], placed = placed, placed + 1
        rounds = tuple(filter(None, [tuple(some(list(REAL), 2))]))
        steps.append(Step(measure.name, bands, tuple(routes), points, totals, rounds, columns, leads))
    opening_rounds = tuple(filter(None, (tuple(opening[:1]), tuple(opening[1:]))))
    start = 0 if steps else one_of(*verdicts)
    used = [*REAL.values(), *(MEASURES[name] for name in FORMULAS if any(step.test == name for step in steps))]
    limits = [
        Limit(measure.name, levels=measure.levels[-1:])
        if measure.levels
        else Limit(measure.name, one_of(None, 0.2), one_of(None, 4.5), one_of(*SIDES), whole_below=one_of(None, 1.0))
        for measure in some(used, 3 * differential.has_normal)
    ]
    limits = [replace(limit, whole_below=None) if limit.test in FORMULAS else limit for limit in limits]
    is_old = seed % 7 == 6 and not is_several
    guards = replace(guards, old_default=guards.no_result != "refer") if is_old else replace(guards, limits=(*limits,))
    protocol = Protocol(kind, tuple(used), tuple(steps), start, opening_rounds, guards, is_old, differential)
    protocol.check()
    return protocol


# Cells that every reader must take as apply does.
ODD = {
    A: [None, "failed", 99, "9500.5", "<0.3", ">4", "<=2", " NA ", " <5", "< 1", -1, 100, 0.001, "1e0", ".5"],
    B: [None, "not detected", "ND", "", "2.7", "<3", ">=1", "2.70", "Na", "\t3\r\n"],
    C: [None, "failed", "-", "<4", 40, ">1", 0.5, "n/a", "-1", "None", "it's all"],
    ECG: [None, "unheard of", " NORMAL ", 2, "2.0", "n/a", 'bad  "ST"', 'bad\n"ST"'],
    DIP: [None, "unheard of", "'++", "much"],
}
# Cells for which the SQL may refer.
AWKWARD = (
    *("900 H", "900,5", "≥900", "900*", "1 200", "1.200", "\xa0", "greater than 900", "\xa03", "３", "#N/A", "--", "<"),
    *("2.6999999999999997", 0.9999999999999999, 4.000000000000001, "1e999", "1e-999", "9" * 400, "1e99", "1e-99", 720),
    *(
        "3 (HH)",
        "99 (H)",
        "Infinity",
        "inf",
        "0x10",
        "1.2.3",
        "1-2",
        "e5",
        "1e",
        "5.",
        "+3",
        "<>3",
        "=<2",
        "normal.",
        "'; DROP TABLE x; --",
    ),
)


def random_cells(seed, count, odd=ODD):
    """Results on a coarse grid, so that many lie on a cut-off. One cell in eight is among the odd ones."""
    random, columns = np.random.default_rng(seed), {}
    for name, measure in REAL.items():
        usual = list(measure.levels) or (np.arange(0, 60, 10 ** (1 - measure.decimals)) / 10).tolist()
        drawn = [cells[random.integers(len(cells))] for cells in ([usual] * 7 + [odd[name]]) * (count // 8)]
        columns[name] = [drawn[at] for at in random.permutation(len(drawn))]
    return columns
