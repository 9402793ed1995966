"""Results in time: which visit each belongs to, and whether it falls within the hours around that visit's start.

Both ends of a window are included, and it may open before the start. If results have only dates, it goes by whole days;
a start with only a date is midnight.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.combining import times as reading
from engine.combining.export import Export, Exports
from engine.combining.results import Results
from engine.combining.rows import Rows, make_rows, match, one_for_each
from engine.combining.texts import BLANK, Texts, as_id
from engine.combining.times import DAY, HOUR, STEPS, Times, WrittenTimes, read_times, split_times
from engine.combining.vocabulary import Status, names_patients
from engine.model.arrays import Flags, Floats, Ints
from engine.model.messages import InputError, Notice
from engine.model.recipe import Recipe, TimeFormat
from engine.model.table import matching, suggest
from engine.reading.notes import quoted


@dataclass(frozen=True, eq=False)
class Window:
    """The first two are as long as the export."""

    seconds: Floats
    inside: Flags
    longest: float = 0.0  # seconds from a row's start to its last result in the window
    lacks_zone: bool = False  # some times have no zone, and the others do not show which it is


class Calendar:
    """Reads the recipe's columns of times. Where a column does not show its form, the others may."""

    def __init__(self, exports: Exports, recipe: Recipe) -> None:
        self._files, self._recipe = (exports.results, *exports.joins), recipe
        self._clocks = dict(recipe.clocks)
        self.doubted: list[TimeFormat] = []  # the forms that the times allow, where nothing has settled it
        self.examples: tuple[str, ...] = ()
        self.found: TimeFormat | None = None  # the order that the dates have shown

    @cached_property
    def results(self) -> Times:
        return self.column(self._recipe.time, "--time")

    def column(self, name: str, flag: str = "") -> Times:
        """A column of the results."""
        export, clock = self._files[0], self._clocks.get(name)
        written = export.times(name)
        return self._read(written.with_clocks(export.times(clock)) if clock else written, name, flag)

    def of_rows(self, name: str, flag: str, rows: Rows) -> Times:
        """A column that has one time for each row of the table."""
        written, clock = self._written(name, flag, rows), self._clocks.get(name)
        if not (self.results.is_dated or reading.are_offsets(written)):  # then its form cannot matter
            return read_times(written, None)
        return self._read(written.with_clocks(self._written(clock, flag, rows)) if clock else written, name, flag)

    def _written(self, name: str, flag: str, rows: Rows) -> WrittenTimes:
        export = self._files[0]
        if spelling := matching(name, rows.columns):
            return split_times(rows.columns[spelling])
        if not export.has(name):
            nearest = suggest(name, [*rows.columns, *export.names])
            raise InputError(f"Neither the results nor a joined file has a column “{name}”. {nearest}", flag)
        written = export.times(name)
        stated = np.where((written.days.codes == BLANK) & (written.clocks.codes == BLANK), BLANK, rows.results_of)
        for part in (written.days, written.clocks):
            first, differing = one_for_each(part, stated, len(rows))
            if len(differing):
                raise InputError(
                    f"{export.name}: one “{self._recipe.id}” has several values of “{name}”. Choose a column with one "
                    "time for each id, or make the rows by a visit's id.",
                    flag,
                )
        return written.take(first)

    def _read(self, written: WrittenTimes, name: str, flag: str) -> Times:
        times = read_times(written, self._form(written))
        unread = np.isnan(times.seconds)
        stated = (written.days.codes != BLANK) | (written.clocks.codes != BLANK)
        if flag and 2 * np.count_nonzero(unread & stated) > np.count_nonzero(stated):
            position = int(np.argmax(unread & stated))
            example = quoted([f"{written.days.at(position)} {written.clocks.at(position)}".strip()])
            raise InputError(
                f"“{name}” holds no times that can be read, but {example}. Choose a column with times such as "
                "2024-12-31 23:59, or one with the dates and one with the times of day.",
                flag,
            )
        return times

    def _form(self, written: WrittenTimes) -> TimeFormat | None:
        stated, days = self._recipe.time_format, written.days.texts
        forms: list[TimeFormat]
        if stated in STEPS and reading.share_of_dates(written) < 0.5:
            return stated
        if reading.are_offsets(written):
            forms = list(STEPS)
        elif stated and reading.fits_order(days, stated):
            return stated
        elif len(forms := reading.possible_orders(days)) > 1:
            forms = [order for order in reading.possible_orders(self._all_days) if order in forms] or forms
        if len(forms) > 1:
            self.doubted, self.examples = forms, tuple(days[:3])
        elif forms:
            self.found = self.found or forms[0]
        return forms[0] if forms else None

    @cached_property
    def _all_days(self) -> list[str]:
        recipe = self._recipe
        names = filter(None, (recipe.time, recipe.start, recipe.end, recipe.ordered, recipe.reported))
        return [day for name in names for file in self._files if file.has(name) for day in file.times(name).days.texts]


def _bounds(recipe: Recipe) -> tuple[float, float]:
    """Where the window opens and closes, in seconds after the start."""
    if recipe.within is not None and not 0 <= recipe.within < math.inf:
        raise InputError("The window must last 0 hours or more.", "--within")
    closes = math.inf if recipe.within is None else round(recipe.within * HOUR, 3)
    if recipe.opens is None:
        is_bounded = recipe.within is not None or (recipe.start and not recipe.unlimited)
        return 0 if is_bounded else -math.inf, closes
    if not (opens := round(recipe.opens * HOUR, 3)) <= closes or opens == math.inf:
        raise InputError("The window must open before it closes.", "--from")
    return opens, closes


def _extremes(function: np.ufunc, rows: Rows, seconds: Floats) -> Floats:
    """Each row's earliest or latest time."""
    found = np.full(len(rows) + 1, np.nan)
    function.at(found, rows.results_of, seconds)
    return found[:-1]


def _on_one_clock(times: Times, others: list[Times], recipe: Recipe) -> list[Floats]:
    """Results that have only a date are compared with the others' dates, so that those of the first day count."""
    seconds = reading.in_one_zone([times, *others], recipe.time_zone)
    return seconds if times.has_clock else [column // DAY * DAY for column in seconds]


def place_results(exports: Exports, recipe: Recipe, results: Results, calendar: Calendar) -> Texts:
    """Each result's id. One that has a patient but no visit gets that of the visit in whose time it was taken.

    A visit lasts from its start to its end. Where the end is unknown, it lasts while the window does, or else until
    its last result. Just before a visit, a result is that visit's if its window opens early enough.
    """
    export, ids = exports.results, results.ids
    loose = np.flatnonzero((ids.codes == BLANK) & (results.tests.codes != BLANK))
    if not (len(loose) and recipe.time and recipe.patient and export.has(recipe.patient) and calendar.results.is_dated):
        return ids
    ids = Texts(ids.codes.copy(), [*ids.texts, *_visits_without_results(exports, recipe, ids)])
    visits = make_rows(exports, recipe, results, ids, untested=True)
    edges = {
        role: calendar.of_rows(name, flag, visits)
        for role, name, flag in (("start", recipe.start, "--start"), ("end", recipe.end, ""))
        if name and (flag or matching(name, visits.columns) or export.has(name))
    }
    seconds, *others = _on_one_clock(calendar.results, list(edges.values()), recipe)
    stated, (opens, closes) = dict(zip(edges, others, strict=True)), _bounds(recipe)
    starts = stated["start"] if recipe.start else _extremes(np.fmin, visits, seconds)
    ends = starts + closes if closes < math.inf else np.fmax(starts, _extremes(np.fmax, visits, seconds))
    if "end" in stated:
        ends = np.where(np.isnan(stated["end"]), ends, stated["end"] + (0 if edges["end"].has_clock else DAY - 1))
    patients = export.texts(recipe.patient).mapped(as_id)
    lead = -opens if -math.inf < opens < 0 else 0
    ids.codes[loose] = _visits_at(
        patients.codes[loose], seconds[loose], _patient_codes(visits, recipe, patients), starts, ends, lead
    )
    return ids


def _visits_without_results(exports: Exports, recipe: Recipe, ids: Texts) -> list[str]:
    for other, link in zip(exports.joins, recipe.joins, strict=True):
        if recipe.start and other.has(recipe.start) and matching(link.to, [recipe.id]):
            found = match(other, link, Texts(np.arange(len(ids.texts)), ids.texts))
            return [found.keys.texts[code] for code in np.setdiff1d(np.arange(len(found.keys.texts)), found.of_row)]
    return []


def _patient_codes(visits: Rows, recipe: Recipe, patients: Texts) -> Ints:
    """Each visit's patient among those of the results. A joined file may have another name for the column."""
    index = {text: code for code, text in enumerate(patients.texts)}
    codes = np.full(len(visits), BLANK)
    for column in map(visits.ids, (recipe.patient, *filter(names_patients, visits.columns))):
        codes = np.where(
            codes == BLANK, column.spread([index.get(text, BLANK) for text in column.texts], BLANK, int), codes
        )
    return codes


def _visits_at(patients: Ints, seconds: Floats, owners: Ints, starts: Floats, ends: Floats, lead: float) -> Ints:
    """For each patient and moment, the visit that holds it or that starts within `lead` seconds, or BLANK."""
    visits = np.flatnonzero((owners != BLANK) & ~np.isnan(starts))
    if not len(visits):
        return np.full(len(patients), BLANK)
    visits = visits[np.lexsort((starts[visits], owners[visits]))]
    # Complex numbers sort by their real part first.
    following = np.searchsorted(owners[visits] + 1j * starts[visits], patients + 1j * np.nan_to_num(seconds), "right")
    last, coming = visits[np.maximum(following - 1, 0)], visits[np.minimum(following, len(visits) - 1)]
    since, until = seconds - starts[last], starts[coming] - seconds
    is_during = (owners[last] == patients) & (since >= 0) & (seconds <= ends[last])
    is_before = (owners[coming] == patients) & (until > 0) & (until <= lead)
    return np.where(is_during, last, np.where(is_before, coming, BLANK))


def apply_window(recipe: Recipe, results: Results, rows: Rows, calendar: Calendar) -> Window:
    """Which results are in the window. Rows that have no start are dropped, as nothing shows which came in time."""
    opens, closes = _bounds(recipe)
    is_bounded = opens > -math.inf or closes < math.inf
    if not recipe.time:
        if is_bounded:
            raise InputError("A window of time needs the column that holds each result's time.", "--time")
        return Window(np.full(len(rows.results_of), np.nan), rows.results_of != BLANK)
    times = calendar.results
    stated = [calendar.of_rows(recipe.start, "--start", rows)] if recipe.start and is_bounded else []
    if stated and stated[0].is_dated != times.is_dated:
        if times.is_dated:
            raise InputError(f"“{recipe.start}” holds no dates, as “{recipe.time}” does.", "--start")
        stated = []  # the results already count from it
    seconds, *others = _on_one_clock(times, stated, recipe)
    lacks_zone = not recipe.time_zone and reading.lacks_a_zone([times, *stated])
    if lacks_zone and reading.shows_local_zone([times, *stated]):
        lacks_zone = False
        rows.notices.append(Notice("zone_of_the_others", "info"))
    if others:
        starts = others[0]
        rows.notices += [Notice("no_clock", "info", column=recipe.time)] * (stated[0].has_clock and not times.has_clock)
        rows.notices += [Notice("start_at_midnight", "info", column=recipe.start)] * (
            times.has_clock > stated[0].has_clock
        )
    elif times.is_dated:
        standing = seconds if results.statuses is None else np.where(results.statuses > Status.VOID, seconds, np.nan)
        starts = _extremes(np.fmin, rows, standing)
    else:
        starts = np.zeros(len(rows))
    if is_bounded and (lacking := int(np.isnan(starts).sum())):
        if lacking == len(rows):
            raise InputError(f"“{recipe.start or recipe.time}” holds no times, so no window can start.", "--start")
        rows.notices.append(Notice("no_start", "warning", {}, recipe.start or recipe.time, lacking))
        rows.keep(np.flatnonzero(~np.isnan(starts)))
        starts = starts[~np.isnan(starts)]
    elapsed = seconds - np.append(starts, np.nan)[rows.results_of]
    inside = (elapsed >= opens) & (elapsed <= closes) if is_bounded else rows.results_of != BLANK
    left_out = {
        "before": int(np.count_nonzero(elapsed < opens)),
        "after": int(np.count_nonzero(elapsed > closes)),
        "untimed": int(np.count_nonzero(np.isnan(seconds) & (rows.results_of != BLANK) & ~inside)),
    }
    if count := sum(left_out.values()):
        rows.notices.append(Notice("outside_window", "info", dict(left_out), recipe.time, count))
    return Window(seconds, inside, float(np.fmax.reduce(elapsed, where=inside, initial=0)), lacks_zone)


def count_unplaced(export: Export, results: Results, ids: Texts) -> list[Notice]:
    """What became of the rows that lack an id or a test, or fail the recipe's condition."""
    has_test, has_id = results.tests.codes != BLANK, ids.codes != BLANK
    placed = int(np.count_nonzero(has_id & (results.ids.codes == BLANK)))
    counts = {
        "no_id": int(np.count_nonzero(has_test & ~has_id)),
        "no_test": int(np.count_nonzero(has_id & ~has_test)),
        "filtered": results.filtered,
    }
    notices = [Notice("placed_by_time", "info", count=placed, file=export.name)] * bool(placed)
    if count := sum(counts.values()):
        notices.append(
            Notice(
                "rows_left_out", "info", {**counts, "can_place": ids is not results.ids}, count=count, file=export.name
            )
        )
    return notices
