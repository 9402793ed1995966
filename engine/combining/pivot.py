"""Turning each test's results into columns: which of them stand, and which one of a row's repeats is taken."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import bdtr

from engine.combining.export import Export
from engine.combining.results import FEW_VALUES, Results, Series, unexplained_columns
from engine.combining.rows import Rows
from engine.combining.texts import BLANK, Texts, as_code, first_positions
from engine.combining.units import Units, settle_unit
from engine.combining.vocabulary import Status
from engine.combining.window import Window
from engine.model.arrays import Flags, Floats, Ints
from engine.model.messages import InputError, Notice
from engine.model.recipe import CodeNames, Recipe, Take, Ties, UnitChoice
from engine.model.table import name_key, number_text
from engine.reading.notes import quoted
from engine.reading.source import MAX_CELLS, MAX_COLUMNS
from engine.reading.values.cells import tidy

MOST_CELLS = 4 * MAX_CELLS  # a table that is too large to analyse may still serve another program
_WORDS_QUOTED = 5
_DIGITS = 12  # of a product or a difference; the rest is the noise of binary fractions
_NEARLY_ALWAYS = 0.85
_FAR = 4  # times the highest result of one kind, from which those of another kind begin
_BY_CHANCE = 0.02  # that a column which means nothing is asked about, over all tests


@dataclass(frozen=True)
class FoundTest:
    code: str
    name: str
    rows: int  # with a result in the window
    units: Units
    columns: tuple[str, ...] = ()  # one for each take; none unless it is kept
    laboratory_code: str = ""  # without the specimen


@dataclass(frozen=True, eq=False)
class Repeats:
    """Some of a test's results."""

    series: Series
    positions: Ints  # in the export
    codes: Ints  # among the series' values
    rows: Ints  # of the table
    seconds: Floats
    factors: Floats

    def keep(self, kept: Ints | Flags) -> Self:
        places = self.positions[kept], self.codes[kept], self.rows[kept]
        return type(self)(self.series, *places, self.seconds[kept], self.factors[kept])

    @property
    def numbers(self) -> Floats:
        return self.series.numbers[self.codes] * self.factors

    @property
    def sizes(self) -> Floats:
        return self.series.sizes[self.codes] * self.factors

    def differ(self) -> Flags:
        """Whether each result differs from the one before it in its row."""
        sizes = self.sizes
        are_alike = (np.diff(self.codes) == 0) & (np.diff(self.factors) == 0)
        are_alike |= (np.diff(self.factors) != 0) & np.isclose(sizes[1:], sizes[:-1], rtol=1e-9, atol=0)
        return np.append(False, ~are_alike & (np.diff(self.rows) == 0))[: len(sizes)]

    def moments(self) -> Ints:
        """Once in order of row and time: a number for each. A row's results without a time share one."""
        seconds = np.nan_to_num(self.seconds, nan=np.inf)
        is_new = (np.diff(self.rows) != 0) | (seconds[1:] != seconds[:-1])
        return np.cumsum(np.append(False, is_new))[: len(seconds)]


@dataclass
class Separation:
    """How well a column that the recipe does not use tells a row's differing results of one test apart."""

    column: Texts
    choices: int = 0  # rows with differing results, of the tests in which the column varies
    choices_told: int = 0
    ties_told: int = 0
    chances: list[float] = field(default_factory=list)  # by test, that two of its values order results so by chance
    tests: list[str] = field(default_factory=list)
    values: Counter[str] = field(default_factory=Counter)

    def add(self, name: str, repeats: Repeats, differing: Flags, tied: Flags, is_settled: Flags) -> None:
        codes = self.column.codes[repeats.positions]
        told = differing & (np.diff(codes, prepend=0) != 0)
        if _lie_far_apart(repeats.numbers, codes):
            self.chances.append(0.0)
        elif not told.any():
            return
        self.choices += len(np.unique(repeats.rows[differing & ~is_settled]))
        self.choices_told += len(np.unique(repeats.rows[told & ~is_settled]))
        self.ties_told += len(np.unique(repeats.rows[told & tied]))
        self.tests.append(name)
        counts = np.bincount(codes + 1)
        self.values.update({text: int(n) for text, n in zip(["", *self.column.texts], counts, strict=False) if n})
        # A sign test: are results with the commonest value always higher, or always lower, than their neighbours?
        at, is_usual, sizes = np.flatnonzero(told), codes + 1 == counts.argmax(), repeats.sizes
        at = at[(is_usual[at] != is_usual[at - 1]) & ~np.isnan(sizes[at]) & ~np.isnan(sizes[at - 1])]
        higher = int(np.count_nonzero((sizes[at] > sizes[at - 1]) == is_usual[at]))
        fewer = min(higher, len(at) - higher)
        is_steady = fewer < (1 - _NEARLY_ALWAYS) * len(at)
        self.chances.append(2 * float(bdtr(fewer, len(at), 0.5)) if is_steady else 1.0)

    def tells_apart(self, ties: int) -> bool:
        if self.choices_told > _NEARLY_ALWAYS * self.choices or 2 * self.ties_told > ties:
            return True
        return min(self.chances, default=1) * max(len(self.chances), 1) < _BY_CHANCE


def _lie_far_apart(numbers: Floats, codes: Ints) -> bool:
    """Whether a wide gap parts all results with one code from those with another, as in blood and urine."""
    if not len(codes) or codes.min() == codes.max():
        return False
    spans = pd.Series(numbers).where(numbers > 0).groupby(codes).agg(["count", "min", "max"]).query("count >= 5")
    return bool(spans["min"].max() > _FAR * spans["max"].min())


class Pivot:
    """Collects the tests' columns, with what there is to tell or to ask about them."""

    def __init__(
        self, export: Export, recipe: Recipe, results: Results, rows: Rows, window: Window, titles: dict[str, str]
    ) -> None:
        self._recipe, self._rows, self._window, self._titles = recipe, rows, window, titles
        self._statuses = results.statuses
        self._samples = export.texts(recipe.sample).codes if recipe.sample and export.has(recipe.sample) else None
        self._listed = None if recipe.tests is None else {test.code for test in recipe.tests}
        self._units = {choice.code: choice for choice in recipe.units}
        self._counts: dict[str, Counter[str]] = defaultdict(Counter)  # by a notice's code, then by test
        self._words: dict[str, list[str]] = defaultdict(list)  # by a notice's code
        self._has_result = np.zeros(len(rows), dtype=bool)
        unused = {name: export.texts(name) for name in unexplained_columns(export, recipe)}
        self.separations = {
            name: Separation(column) for name, column in unused.items() if 0 < len(column.texts) <= 3 * FEW_VALUES
        }
        self.ties: Counter[str] = Counter()  # by test, the rows in which a tie decides the value
        self.tests: list[FoundTest] = []
        self.columns: dict[str, Texts] = {}

    def add(self, series: Series) -> None:
        name, positions = self._titles[series.code], series.positions
        is_result = self._window.inside[positions] & (series.values.codes != BLANK)
        entering = np.flatnonzero(is_result & self._standing(series))
        positions, codes = positions[entering], series.values.codes[entering]
        choice = self._units.get(series.code, UnitChoice(series.code))
        units, factors = settle_unit(series.units.take(entering), series.numbers[codes], choice, name)
        if np.isnan(series.numbers).all() and (factors[~np.isnan(factors)] != 1).any():
            raise InputError(f"“{name}” holds words, which no factor can convert. Pick one unit.", "--test-unit")
        rows = self._rows.results_of[positions]
        count = int(np.count_nonzero(np.bincount(rows)))
        is_common = count > 0 and count / len(self._rows) >= self._recipe.min_share
        kept = is_common if self._listed is None else series.code in self._listed
        self.tests.append(FoundTest(series.code, name, count, units, self._names(name) if kept else (), series.test))
        if kept:
            self._count("results_withdrawn", name, np.count_nonzero(is_result) - len(entering))
            self._fill(
                self.tests[-1], Repeats(series, positions, codes, rows, self._window.seconds[positions], factors)
            )

    def _standing(self, series: Series) -> Flags:
        """Which results are neither withdrawn, nor replaced by one of the same sample or moment."""
        positions = series.positions
        if self._statuses is None or ((statuses := self._statuses[positions]) == Status.FINAL).all():
            return np.ones(len(positions), dtype=bool)
        rows, values = self._rows.results_of[positions], series.values.codes
        groupings = [_groups(rows, pd.factorize(self._window.seconds[positions])[0])]
        if self._samples is not None:
            samples = self._samples[positions]
            groupings.append(np.where(samples == BLANK, len(rows) + groupings[0], _groups(rows, samples)))
        standing, retracting = statuses > Status.VOID, statuses == Status.RETRACTED
        for groups in groupings:
            twins = _groups(groups, values)
            retracted = np.isin(twins, twins[retracting]) | np.isin(groups, groups[retracting & (values == BLANK)])
            standing &= ~retracted | (statuses == Status.CORRECTED)
            highest = np.zeros(groups.max() + 1, dtype=statuses.dtype)
            np.maximum.at(highest, groups[standing], statuses[standing])
            standing &= statuses == highest[groups]
        return standing

    def _names(self, name: str) -> tuple[str, ...]:
        takes = self._recipe.take
        if (columns := len(self.columns) + len(takes)) > MAX_COLUMNS or columns * len(self._rows) > MOST_CELLS:
            raise InputError(
                f"The table would have more than {MAX_COLUMNS:,} columns or {MOST_CELLS:,} cells. Keep fewer tests.",
                "--keep",
            )
        return (name,) if len(takes) == 1 else tuple(f"{name} ({take})" for take in takes)

    def _fill(self, test: FoundTest, repeats: Repeats) -> None:
        recipe, series = self._recipe, repeats.series
        usable = repeats.keep(~np.isnan(repeats.factors))
        usable = usable.keep(np.lexsort((usable.seconds, usable.rows)))
        moments, differing = usable.moments(), usable.differ()
        is_tie = differing & (np.diff(moments, prepend=-1) == 0)
        deciding = np.zeros(len(moments), dtype=bool)  # by moment
        for name, take in zip(test.columns, recipe.take, strict=True):
            chosen = _choose(usable, take, recipe.ties or "first")
            self.columns[name] = _as_column(usable, chosen, len(self._rows))
            if take not in ("lowest", "highest") and recipe.ties is None:
                deciding[moments[np.concatenate(chosen)]] = True
        tied = is_tie & deciding[moments]
        if tied.any():
            self.ties[test.name] = len(np.unique(usable.rows[tied]))
        for separation in self.separations.values():
            separation.add(test.name, usable, differing, tied, is_tie & (recipe.ties is not None))
        self._has_result[usable.rows] = True
        excuses = series.excuses.take(self._window.inside[series.positions] & (series.excuses.codes != BLANK))
        self._count("words_passed_over", test.name, len(excuses), excuses.texts)
        if np.isfinite(series.numbers).any():
            words = Texts(usable.codes, series.values.texts).take(np.isnan(usable.numbers))
            self._count("words_as_results", test.name, len(words), words.texts)
        if not test.units.unsettled:
            self._count("other_units_left_out", test.name, len(repeats.rows) - len(usable.rows))
        self._count("units_converted", test.name, np.count_nonzero(usable.factors != 1))
        self._count("units_equivalent", test.name, len(test.units.equivalents))
        self._count("units_unstated", test.name, test.units.unstated * (len(usable.rows) == len(repeats.rows)))
        if not {"lowest", "highest"}.isdisjoint(recipe.take):
            self._count("words_without_order", test.name, np.count_nonzero(differing & np.isnan(usable.sizes)))

    def _count(self, code: str, test: str, count: int | np.integer, words: Sequence[str] = ()) -> None:
        if count:
            self._counts[code][test] = int(count)
            self._words[code] += words[:_WORDS_QUOTED]

    def absent(self) -> list[FoundTest]:
        """The tests of the recipe that this export lacks. They keep their columns, empty."""
        tests = []
        for code in sorted((self._listed or set()) - {test.code for test in self.tests}):
            name, unit = self._titles[code], self._units.get(code, UnitChoice(code)).unit
            tests.append(FoundTest(code, name, 0, Units((), unit, (), 0), self._names(name), code))
            self.columns |= dict.fromkeys(tests[-1].columns, Texts.blank(len(self._rows)))
            self._count("tests_absent", name, 1)
        return tests

    def notices(self) -> list[Notice]:
        notices = []
        for code, by_test in self._counts.items():
            tests, cells = tuple(name for name, _ in by_test.most_common()), tuple(dict.fromkeys(self._words[code]))
            notice = Notice(code, "info", {"tests": tests}, count=by_test.total(), cells=cells)
            notices.append(replace(notice, severity="warning") if code == "tests_absent" else notice)
        if blank := int(np.count_nonzero(~self._has_result)):
            notices.append(Notice("rows_without_results", "info", count=blank))
        return notices


def _groups(first: Ints, second: Ints) -> Ints:
    """A number for each distinct pair of codes."""
    return pd.factorize(first.astype(np.int64) * (int(second.max()) + 2) + second)[0]


def _best(groups: Ints, repeats: Repeats, which: str) -> Ints:
    """The position of the first, last, lowest or highest result in each of the ascending groups."""
    firsts = np.flatnonzero(np.diff(groups, prepend=-1))
    if which in ("first", "last"):
        return firsts if which == "first" else np.append(firsts[1:], len(groups))[: len(firsts)] - 1
    ranks = repeats.sizes if which == "lowest" else -repeats.sizes
    if np.isfinite(repeats.series.numbers).any():  # a word that is not understood may lie beyond every number
        ranks[np.isnan(ranks)] = np.finfo(float).min
    return np.lexsort((ranks, groups))[firsts]


def _choose(repeats: Repeats, take: Take, ties: Ties) -> tuple[Ints, ...]:
    """The position of each row's result among the ordered repeats, and for a change that of the one it starts from."""
    if take in ("lowest", "highest"):
        return (_best(repeats.rows, repeats, take),)
    timed = ~np.isnan(repeats.seconds)
    candidates = np.ones(len(timed), dtype=bool)
    if ties != "order":  # one result for each moment, so that a copy is not taken for the second
        candidates = ~timed & (take in ("second", "change"))
        candidates[_best(repeats.moments(), repeats, ties)] = True
    # A result without a time has no place in the order, unless none of its row has one.
    at = np.flatnonzero(candidates & (timed | (np.bincount(repeats.rows, timed) == 0)[repeats.rows]))
    if take in ("first", "last"):
        return (at[_best(repeats.rows[at], repeats, take)],)
    firsts = np.flatnonzero(np.diff(repeats.rows[at], prepend=-1))
    firsts = firsts[np.diff(firsts, append=len(at)) > 1]
    return (at[firsts + 1], at[firsts]) if take == "change" else (at[firsts + 1],)


def _as_column(repeats: Repeats, chosen: tuple[Ints, ...], row_count: int) -> Texts:
    series, taken = repeats.series, repeats.keep(chosen[0])
    codes, texts = np.full(row_count, BLANK, dtype=np.int32), list[str]()
    if len(chosen) > 1:
        decimals = series.decimals if series.decimals and (repeats.factors == 1).all() else _DIGITS - 3
        codes[taken.rows], changes = pd.factorize(np.round(taken.numbers - repeats.numbers[chosen[1]], decimals))
        return Texts(codes, [number_text(change) for change in changes])
    for factor in np.unique(taken.factors):
        alike = taken.factors == factor
        places, used = pd.factorize(taken.codes[alike])
        codes[taken.rows[alike]] = places + len(texts)
        texts += [_converted(series.values.texts[code], series.numbers[code], factor) for code in used.tolist()]
    return Texts(codes, texts)


def _converted(text: str, number: float, factor: float) -> str:
    if factor == 1 or np.isnan(number):
        return text
    bound = text.removesuffix(text.lstrip("<>="))
    return bound + number_text(float(f"{number * factor:.{_DIGITS}g}"))


def read_labels(export: Export, choice: CodeNames, codes: Sequence[str]) -> dict[str, str]:
    """The dictionary's label for each of these codes that it has."""
    export.load([export.spelling(choice.key, "--test-names"), export.spelling(choice.label, "--test-names")])
    keys, labels = export.texts(choice.key).mapped(as_code), export.texts(choice.label)
    first = first_positions(np.where(labels.codes == BLANK, BLANK, keys.codes), len(keys.texts))
    known = {key: tidy(labels.at(at)) for key, at in zip(keys.texts, first, strict=True) if at != BLANK}
    found = {code: label for code in codes if (label := known.get(code) or known.get(code.lstrip("0")))}
    if not found:
        raise InputError(
            f"{export.name} has none of the tests' codes, such as {quoted(codes[:3])}, in “{choice.key}”.",
            "--test-names",
        )
    return found


def name_tests(series: Sequence[Series], labels: dict[str, str], taken: Collection[str]) -> dict[str, str]:
    """The name of each series' column, by its code.

    A label that several codes share, or that another column has, gets the code. A test in several specimens gets each.
    """
    kinds = Counter(one.test for one in series)
    shared, others = Counter(name_key(labels.get(test, test)) for test in kinds), set(map(name_key, taken))
    names = {}
    for one in series:
        label = labels.get(one.test, one.test)
        if name_key(label) in others or (label != one.test and shared[name_key(label)] > 1):
            label = f"{label} ({'test' if label == one.test else one.test})"
        names[one.code] = f"{label} ({one.kind})" if one.kind and kinds[one.test] > 1 else label
    return names
