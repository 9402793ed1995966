"""Turning each test's results into columns."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from engine.combining.repeats import Repeats, taken
from engine.combining.results import Series
from engine.combining.rows import Rows
from engine.combining.texts import BLANK, Texts
from engine.combining.units import Units, settle
from engine.combining.window import Window
from engine.model.messages import InputError, Notice, Severity
from engine.model.recipe import Recipe, UnitChoice
from engine.reading.limits import MAX_CELLS, MAX_COLUMNS

_WORDS_QUOTED = 5
MOST_CELLS = 4 * MAX_CELLS  # a table that is too large to analyse may still serve another program


@dataclass(frozen=True)
class FoundTest:
    code: str
    name: str
    rows: int  # with a result in the window
    units: Units
    columns: tuple[str, ...] = ()  # one for each take; none unless it is kept


class Pivot:
    def __init__(self, recipe: Recipe, rows: Rows, window: Window, titles: dict[str, str]) -> None:
        self._recipe, self._rows, self._window, self._titles = recipe, rows, window, titles
        self._listed = None if recipe.tests is None else {test.code for test in recipe.tests}
        self._units = {choice.code: choice for choice in recipe.units}
        self._counts: dict[str, Counter[str]] = defaultdict(Counter)  # by a notice's code, then by test
        self._words: list[str] = []
        self._has_result = np.zeros(len(rows), dtype=bool)
        self.tests: list[FoundTest] = []
        self.columns: dict[str, Texts] = {}

    def add(self, series: Series) -> None:
        name, column = self._titles[series.code], series.column
        entering = np.flatnonzero(self._window.inside[series.positions] & ~np.isnan(column.values))
        positions = series.positions[entering]
        choice = self._units.get(series.code, UnitChoice(series.code))
        units, factors = settle(series.units.take(entering), choice)
        if column.kind != "number":
            if (factors[~np.isnan(factors)] != 1).any():
                raise InputError(f"“{name}” holds words, which no factor can convert. Pick one unit.", "--test-unit")
            factors[series.units.codes[entering] == BLANK] = 1
        rows, seconds = self._rows.results_of[positions], self._window.seconds[positions]
        repeats = Repeats(column.take(entering), rows, seconds, series.sizes[entering], factors)
        count = len(np.unique(rows))
        kept = series.code in self._listed if self._listed is not None else self._is_common(count)
        self.tests.append(FoundTest(series.code, name, count, units, self._names(name) if kept else ()))
        if kept:
            self._fill(self.tests[-1], series, repeats)

    def _is_common(self, count: int) -> bool:
        return count > 0 and count / len(self._rows) >= self._recipe.min_share

    def _names(self, name: str) -> tuple[str, ...]:
        takes = self._recipe.take
        if (columns := len(self.columns) + len(takes)) > MAX_COLUMNS or columns * len(self._rows) > MOST_CELLS:
            raise InputError(
                f"The table would have more than {MAX_COLUMNS:,} columns or {MOST_CELLS:,} cells. Keep fewer tests.",
                "--keep",
            )
        return (name,) if len(takes) == 1 else tuple(f"{name} ({take})" for take in takes)

    def _fill(self, test: FoundTest, series: Series, repeats: Repeats) -> None:
        usable = repeats.keep(~np.isnan(repeats.factors))
        ordered = usable.in_order()
        for name, take in zip(test.columns, self._recipe.take, strict=True):
            self.columns[name] = taken(ordered, take, len(self._rows))
        self._has_result[ordered.rows] = True
        words = series.words.take(self._window.inside[series.positions] & (series.words.codes != BLANK))
        self._words += words.texts[:_WORDS_QUOTED]
        by_size = not {"lowest", "highest"}.isdisjoint(self._recipe.take)
        by_pairs = not {"second", "change"}.isdisjoint(self._recipe.take)
        counts = {
            "words_passed_over": len(words),
            "other_units_left_out": 0 if test.units.unsettled else len(repeats.rows) - len(usable.rows),
            "units_converted": np.count_nonzero(usable.factors != 1),
            "units_unstated": test.units.unstated if len(usable.rows) == len(repeats.rows) else 0,
            "simultaneous_results": ordered.simultaneous() * by_pairs,
            "words_without_order": np.isnan(ordered.sizes).sum() * by_size,
        }
        for code, count in counts.items():
            if count:
                self._counts[code][test.name] = int(count)

    def absent(self) -> list[FoundTest]:
        """Tests of the recipe that this export lacks keep their columns, empty."""
        tests = []
        for code in sorted((self._listed or set()) - {test.code for test in self.tests}):
            name, unit = self._titles[code], self._units.get(code, UnitChoice(code)).unit
            tests.append(FoundTest(code, name, 0, Units((), unit, (), 0), self._names(name)))
            self.columns |= dict.fromkeys(tests[-1].columns, Texts(np.full(len(self._rows), BLANK, np.int32), []))
            self._counts["tests_absent"][name] = 1
        return tests

    def notices(self) -> list[Notice]:
        notices = []
        for code, by_test in self._counts.items():
            severity: Severity = "info" if code == "units_converted" else "warning"
            cells = tuple(dict.fromkeys(self._words)) if code == "words_passed_over" else ()
            tests = tuple(name for name, _ in by_test.most_common())
            notices.append(Notice(code, severity, {"tests": tests}, count=by_test.total(), cells=cells))
        if blank := int(np.count_nonzero(~self._has_result)):
            notices.append(Notice("rows_without_results", "warning", count=blank))
        return notices
