"""Each test's minutes from order to result, and the panels in which tests are ordered."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from engine.combining.export import Export
from engine.combining.results import Results, Series
from engine.combining.times import read_times
from engine.model.arrays import Floats, Ints
from engine.model.recipe import Recipe

TOGETHER = 0.8  # of the orders that hold either of two tests, the share that must hold both
LEAST_ORDERS = 5


def minutes_and_panels(
    export: Export, results: Results, recipe: Recipe, codes: Sequence[str]
) -> tuple[dict[str, float], dict[str, str]]:
    """By code: the median minutes, and the code of the panel's first test. `codes` come commonest first."""
    by_code = {series.code: series for series in results.series}
    tests = [by_code[code] for code in codes if code in by_code]
    if not (tests and recipe.reported and (ordering := recipe.ordered or recipe.time)):
        return {}, {}
    written = export.times(ordering), export.times(recipe.reported)
    ordered, reported = read_times(written[0], written[1].days.texts), read_times(written[1], written[0].days.texts)
    if not (ordered.dated and ordered.has_clock and reported.dated and reported.has_clock):
        return {}, {}
    minutes = {}
    for test in tests if ordered.has_zone == reported.has_zone else ():
        waits = reported.seconds[test.positions] - ordered.seconds[test.positions]
        if len(waits := waits[waits >= 0]):
            minutes[test.code] = float(np.round(np.median(waits) / 60))
    return minutes, _panels(tests, results.ids.codes, ordered.seconds)


def _panels(tests: Sequence[Series], ids: Ints, seconds: Floats) -> dict[str, str]:
    """An order is one id at one moment."""
    timed = [test.positions[~np.isnan(seconds[test.positions])] for test in tests]
    positions = np.concatenate(timed)
    moments, distinct = pd.factorize(seconds[positions])
    orders = pd.factorize(ids[positions].astype(np.int64) * len(distinct) + moments)[0]
    which = np.repeat(np.arange(len(tests), dtype=np.int32), list(map(len, timed)))
    shape = len(tests), orders.max(initial=0) + 1
    holds = sparse.csr_array((np.ones(len(orders), dtype=bool), (which, orders)), shape=shape).astype(np.int32)
    both = (holds @ holds.T).toarray()
    either = both.diagonal() + both.diagonal()[:, None] - both
    together = (both >= TOGETHER * either) & (both >= LEAST_ORDERS)
    panels: dict[str, str] = {}
    for first, test in enumerate(tests):
        members = [tests[at].code for at in np.flatnonzero(together[first]).tolist() if tests[at].code not in panels]
        if test.code not in panels and len(members) > 1:
            panels |= dict.fromkeys(members, test.code)
    return panels
