"""Which results fall within the hours after a visit's start."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.combining.export import Export
from engine.combining.rows import Rows
from engine.combining.texts import BLANK, first_positions
from engine.combining.times import Times, WrittenTimes, read_times, split_times
from engine.model.arrays import Flags, Floats
from engine.model.messages import InputError, Notice
from engine.model.recipe import Recipe
from engine.model.table import matching, suggest

HOUR = 3600  # seconds


@dataclass(frozen=True, eq=False)
class Window:
    """Both are as long as the export."""

    seconds: Floats
    inside: Flags


def apply_window(export: Export, joins: Sequence[Export], recipe: Recipe, rows: Rows) -> Window:
    """Rows that have no start are dropped, since nothing shows which of their results came in time."""
    if recipe.within is not None and not 0 <= recipe.within < math.inf:
        raise InputError("The window must last 0 hours or more.", "--within")
    bounded = bool(recipe.start) or recipe.within is not None
    if not recipe.time:
        if bounded:
            raise InputError("A window of time needs the column that holds each result's time.", "--time")
        rows.notices.append(Notice("no_times", "warning"))
        return Window(np.full(len(rows.results_of), np.nan), rows.results_of != BLANK)
    written = export.times(recipe.time)
    written_starts = _written_starts(export, recipe, rows) if recipe.start else None
    days = list(written.days.texts)  # any of which may show whether the day or the month comes first
    for other in (own for own in (export, *joins) if recipe.start and own.has(recipe.start)):
        days += other.times(recipe.start).days.texts
    times = _read(written, days, recipe.time, "--time", rows, bounded)
    if recipe.within is None:
        rows.notices.append(Notice("no_window", "warning"))
    if not bounded:
        return Window(times.seconds, rows.results_of != BLANK)
    if written_starts is None:
        starts = np.full(len(rows) + 1, np.nan)
        np.fmin.at(starts, rows.results_of, times.seconds)
        starts = starts[:-1]
    else:
        start_times = _read(written_starts, days, recipe.start, "--start", rows, bounded)
        rows.notices += _doubts(times, start_times, recipe)
        starts = start_times.seconds
    if lacking := int(np.isnan(starts).sum()):
        rows.notices.append(Notice("no_start", "warning", {}, recipe.start or recipe.time, lacking))
        rows.keep(np.flatnonzero(~np.isnan(starts)))
    elapsed = times.seconds - np.append(starts[~np.isnan(starts)], np.nan)[rows.results_of]
    end = math.inf if recipe.within is None else round(recipe.within * HOUR, 3)
    before, after = int(np.count_nonzero(elapsed < 0)), int(np.count_nonzero(elapsed > end))
    if before + after:
        rows.notices.append(Notice("outside_window", "info", {"before": before, "after": after}, count=before + after))
    if untimed := int(np.count_nonzero(np.isnan(times.seconds) & (rows.results_of != BLANK))):
        rows.notices.append(Notice("untimed", "warning", {}, recipe.time, untimed))
    return Window(times.seconds, (elapsed >= 0) & (elapsed <= end))


def _written_starts(export: Export, recipe: Recipe, rows: Rows) -> WrittenTimes:
    if own := matching(recipe.start, rows.columns):
        return split_times(rows.columns[own])
    if not export.has(recipe.start):
        nearest = suggest(recipe.start, [*rows.columns, *export.names])
        raise InputError(f"Neither the results nor a joined file has a column “{recipe.start}”. {nearest}", "--start")
    written = export.times(recipe.start)
    stated = np.where(written.days.codes == BLANK, BLANK, rows.results_of)
    first = first_positions(stated, len(rows))
    for part in (written.days, written.clocks):
        if ((part.codes != part.codes[first][stated]) & (stated != BLANK)).any():
            raise InputError(
                f"{export.name}: one “{recipe.id}” has several values of “{recipe.start}”. Choose a column with one "
                "start for each id, or make the rows by a visit's id.",
                "--start",
            )
    return written.take(first)


def _read(written: WrittenTimes, other_days: Sequence[str], name: str, flag: str, rows: Rows, bounded: bool) -> Times:
    times = read_times(written, other_days)
    if np.isnan(times.seconds).all() or (bounded and not times.dated):
        raise InputError(f"“{name}” holds no dates. Choose a column with times such as 2024-12-31 23:59.", flag)
    if times.order_assumed:
        rows.notices.append(Notice("day_first_assumed", "warning", column=name))
    return times


def _doubts(times: Times, starts: Times, recipe: Recipe) -> list[Notice]:
    both = (recipe.time, times), (recipe.start, starts)
    notices = [Notice("no_clock", "warning", column=name) for name, own in both if not own.has_clock]
    if times.has_zone != starts.has_zone:
        notices += [Notice("no_zone", "warning", column=name) for name, own in both if not own.has_zone]
    return notices
