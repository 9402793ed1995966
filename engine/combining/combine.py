"""From the hospital's exports and a recipe to a table with one row for each id, and the questions that remain."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from engine.combining import vocabulary
from engine.combining.diagnoses import OUTCOME, Outcome, ask_about_values, find_outcome
from engine.combining.export import Exports
from engine.combining.pivot import FoundTest, Pivot, name_tests, read_labels
from engine.combining.results import Series, read_results
from engine.combining.rows import make_rows
from engine.combining.texts import Texts
from engine.combining.times import DAY, LOCAL, STEPS
from engine.combining.units import factor_between
from engine.combining.window import Calendar, Window, apply_window, count_unplaced, place_results
from engine.expressions.syntax import name_text, value_text
from engine.model.messages import Answer, InputError, Notice, OpenQuestions, Progress, Question, no_progress, part_of
from engine.model.recipe import KeptTest, Recipe, TimeFormat
from engine.model.table import matching, name_key, number_text, suggest
from engine.reading.notes import counted, quoted
from engine.reading.source import MAX_CELLS, MAX_ROWS

USUAL_HOURS = 24.0
TIME_FORMATS: dict[TimeFormat, str] = {
    "dmy": "Day, month, year",
    "mdy": "Month, day, year",
    "ymd": "Year, month, day",
    "minutes": "Minutes since the start",
    "hours": "Hours since the start",
    "days": "Days since the start",
}
TIES = {
    "last": "The last in the file",
    "first": "The first in the file",
    "highest": "The highest",
    "lowest": "The lowest",
    "order": "The file's order is that of time",
}
_FARTHEST_ZONES = ("+14:00", "-12:00")
_MOST_ANSWERS = 4  # that each keep one value of a column
# The notices of what a recipe of format 2 did not do.
_NEW_READINGS = {"columns_recognised", "placed_by_time", "results_withdrawn", "words_as_results", "units_equivalent"}
_NEW_READINGS |= {"specimens_apart", "zone_of_the_others", "no_clock", "year_first", "outcomes_changed"}


@dataclass(frozen=True, eq=False)
class Combined:
    recipe: Recipe  # with the tests by their codes, and the order of the dates if they showed it
    columns: dict[str, Texts]  # the id first
    tests: tuple[FoundTest, ...]  # kept or not, the commonest first
    added: tuple[str, ...]  # the columns that are neither the id, a test nor the outcome
    unfit: tuple[str, ...]  # those of them that should not be tests
    outcome: Outcome | None
    ids: Texts  # of each result
    notices: tuple[Notice, ...]
    questions: tuple[Question, ...]  # until they are answered, the table is only a preview

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    @property
    def kept(self) -> list[FoundTest]:
        return [test for test in self.tests if test.columns]

    def check(self) -> None:
        """Refuse a table that will do as a preview but not as a result."""
        if self.questions:
            raise OpenQuestions(self.questions)
        if not any(test.rows for test in self.tests):
            raise InputError("No result is left. Check the column of values, and the window of time.")
        if not self.kept:
            raise InputError("No test is kept. Choose at least one.", "--keep")


def combine(exports: Exports, recipe: Recipe, progress: Progress = no_progress) -> Combined:
    """The table that the recipe makes of the files. A doubt about the times is asked only if it changes that table."""
    calendar = Calendar(exports, recipe)
    combined, window = _combine(exports, recipe, calendar, progress)

    def matters(field: str, values: Sequence[Any]) -> bool:
        for other in (replace(recipe, **{field: value}) for value in values):
            made = _combine(exports, other, Calendar(exports, other), part_of(progress, 1, 1))[0]
            if not _are_alike(combined, made):
                return True
        return False

    questions = []
    if calendar.doubted and matters("time_format", calendar.doubted[1:]):
        questions.append(_ask_about_format(recipe.time, calendar))
    if window.lacks_zone and matters("time_zone", _FARTHEST_ZONES):
        answers = Answer("This computer's", "--time-zone", (LOCAL,)), Answer("UTC", "--time-zone", ("UTC",))
        named = Answer("Another, such as Europe/Berlin", "--time-zone", typed="ZONE")
        questions.append(
            Question("time_zone", "Some times have a zone and some have none. In which are those?", (*answers, named))
        )
    return replace(combined, questions=(*questions, *combined.questions))


def _are_alike(one: Combined, other: Combined) -> bool:
    def cells(combined: Combined) -> Iterator[np.ndarray]:
        return (combined.columns[name].spread(combined.columns[name].texts, "", object) for name in one.columns)

    if one.columns.keys() != other.columns.keys() or len(one.questions) != len(other.questions):
        return False
    return all(map(np.array_equal, cells(one), cells(other)))


def _combine(exports: Exports, recipe: Recipe, calendar: Calendar, progress: Progress) -> tuple[Combined, Window]:
    export = exports.results
    results = read_results(export, recipe, part_of(progress, 0, 0.75))
    progress("Placing the results in time", 0.75)
    ids = place_results(exports, recipe, results, calendar)
    progress("Making the rows", 0.77)
    rows = make_rows(exports, recipe, results, ids)
    progress("Placing the results in time", 0.8)
    window = apply_window(recipe, results, rows, calendar)
    outcome = None
    if exports.diagnoses and recipe.diagnoses:
        progress(f"Reading {exports.diagnoses.name}", 0.82)
        outcome = find_outcome(exports.diagnoses, recipe, rows.ids(recipe.diagnoses.link.to))
        clash = matching(OUTCOME, rows.columns)
        rows.columns = {f"{name} (joined)" if name == clash else name: column for name, column in rows.columns.items()}
    codes = [series.test for series in results.series]
    labels = read_labels(exports.names, recipe.names, codes) if exports.names and recipe.names else {}
    titles = name_tests(results.series, labels, [*rows.columns, *[OUTCOME] * bool(outcome)])
    recipe = _by_code(recipe, results.series, titles, recipe.specimen in exports.recognised)
    titles |= {test.code: test.name for test in recipe.tests or () if test.name}
    pivot = Pivot(export, recipe, results, rows, window, titles)
    for done, series in enumerate(results.series):
        progress("Combining the results", 0.85 + 0.15 * done / len(codes))
        pivot.add(series)
    tests = sorted([*pivot.tests, *pivot.absent()], key=lambda test: (-test.rows, test.name))
    columns = rows.columns | {name: pivot.columns[name] for test in tests for name in test.columns}
    columns |= {OUTCOME: outcome.column} if outcome else {}
    added = tuple(rows.columns)[1:]
    unfit = vocabulary.unfit_as_tests(
        name for name in added if outcome or not vocabulary.mentions(vocabulary.OUTCOME, name)
    )
    notices = [
        *(outcome.notices if outcome else ()),
        *count_unplaced(export, results, ids),
        *rows.notices,
        *_table_notices(unfit, tests, len(rows), len(columns)),
        *pivot.notices(),
        *_reading_notices(exports, recipe, calendar),
    ]
    questions = [
        *(ask_about_values(name, values, export.name, "--results-if") for name, values in results.strange.items()),
        *_ask_about_repeats(pivot, bool(recipe.time)),
        *(_ask_about_units(test) for test in tests if test.columns and test.units.unsettled),
        *(outcome.questions if outcome else ()),
    ]
    if outcome and recipe.within is None and not recipe.unlimited and window.longest >= DAY:
        questions.append(_ask_about_window(window))
    recipe = replace(recipe, time_format=recipe.time_format or calendar.found)
    told = tuple(_with_changes_told(notices) if recipe.is_old else notices)
    return Combined(recipe, columns, tuple(tests), added, unfit, outcome, ids, told, tuple(questions)), window


def _by_code(recipe: Recipe, series: Sequence[Series], titles: dict[str, str], has_new_specimens: bool) -> Recipe:
    """A test may have been given by its name, or without its specimen. An earlier export's need not be in this one."""
    codes: dict[str, list[str]] = {}
    for one in sorted(series, key=lambda one: (bool(one.kind), -len(one.positions))):
        codes.setdefault(one.test, []).append(one.code)
    by_name = codes | {title: [code] for code, title in titles.items()} | {code: [code] for code in titles}
    earlier = {test.code for test in recipe.tests or () if test.name}

    def codes_of(given: str) -> list[str]:
        if given in earlier:  # a recipe that knew no specimens gets blood, or else the commonest
            return codes.get(given, [given])[:1] if has_new_specimens else [given]
        if (spelling := matching(given, by_name)) is None:
            raise InputError(f"The results have no test “{given}”. {suggest(given, list(by_name))}")
        return by_name[spelling]

    tests = recipe.tests and tuple(KeptTest(code, test.name) for test in recipe.tests for code in codes_of(test.code))
    units = tuple(replace(choice, code=codes_of(choice.code)[0]) for choice in recipe.units)
    return replace(recipe, tests=tests, units=units)


def _with_changes_told(notices: list[Notice]) -> list[Notice]:
    """For a recipe of format 2, what it did not do before becomes a warning."""
    changes = [replace(notice, severity="warning") for notice in notices if notice.code in _NEW_READINGS]
    others = [notice for notice in notices if notice.code not in _NEW_READINGS]
    return [Notice("recipe_changed", "warning"), *changes, *others] if changes else others


def _reading_notices(exports: Exports, recipe: Recipe, calendar: Calendar) -> Iterator[Notice]:
    export = exports.results
    if exports.recognised:
        yield Notice("columns_recognised", "info", {"columns": exports.recognised})
    if calendar.found == "ymd":
        yield Notice("year_first", "info")
    if not recipe.time:
        yield Notice("no_times", "info")
    if export.encoding and not (export.options.encoding or export.encoding.startswith("UTF")):
        yield Notice("export_encoding", "info", {"encoding": export.encoding}, file=export.name)
    yield from (replace(notice, file=export.name) for notice in export.sample.notices if notice.code == "sheet")


def _table_notices(unfit: tuple[str, ...], tests: Sequence[FoundTest], rows: int, columns: int) -> Iterator[Notice]:
    if rows > MAX_ROWS or rows * columns > MAX_CELLS:
        yield Notice("too_large_to_analyse", "warning", {"rows": MAX_ROWS, "most": MAX_CELLS})
    if unfit:
        yield Notice("unfit_columns", "warning", {"columns": unfit})
    kinds = Counter(test.laboratory_code for test in tests)
    if apart := tuple(test.name for test in tests if test.columns and kinds[test.laboratory_code] > 1):
        yield Notice("specimens_apart", "info", {"tests": apart})
    spellings = Counter(name_key(test.name) for test in tests if test.columns)
    if twins := tuple(sorted((test.name for test in tests if spellings[name_key(test.name)] > 1), key=name_key)):
        yield Notice("tests_differ_in_case", "info", {"tests": twins})


def _ask_about_format(column: str, calendar: Calendar) -> Question:
    if calendar.doubted[0] in STEPS:
        text = f"The times in “{column}” are plain numbers. What do they count?"
    else:
        text = "The dates can be read in more than one order, which gives another table. Which is theirs?"
    answers = tuple(Answer(TIME_FORMATS[form], "--time-format", (form,)) for form in calendar.doubted)
    return Question("time_format", text, answers, column, calendar.examples)


def _ask_about_window(window: Window) -> Question:
    text = (
        f"The results of one id span up to {counted(int(window.longest // DAY), 'day')}, and one from after the "
        "diagnosis would give the outcome away. Which are known when the decision is made?"
    )
    answers = (
        Answer(f"Those of the first {USUAL_HOURS:g} hours", "--within", (f"{USUAL_HOURS:g}",)),
        Answer("Those of so many first hours", "--within", typed="HOURS"),
        Answer("All of them", "--within", ("all",)),
    )
    return Question("no_window", text, answers)


def _ask_about_repeats(pivot: Pivot, has_times: bool) -> Iterator[Question]:
    ties, explained = pivot.ties.total(), 0
    for name, separation in pivot.separations.items():
        if separation.tells_apart(ties):
            explained = max(explained, separation.ties_told)
            values = [value for value, _ in separation.values.most_common(_MOST_ANSWERS)]
            only = (
                Answer(f"Only rows with “{value}” count", "--results-if", (f"{name_text(name)} = {value_text(value)}",))
                for value in values
            )
            apart = Answer("Each of its values is a test of its own", "--split-by", (name,))
            answers = (apart, *only, Answer("It does not change what a result means", "--ignore", (name,)))
            text = f"“{name}” tells differing results of {quoted(separation.tests, 3)} apart. What does it mean?"
            yield Question("unused_column", text, answers, name, tuple(filter(None, values)))
    if ties > explained:
        tests = quoted((name for name, _ in pivot.ties.most_common()), 3)
        when = "at one time" if has_times else "and no time to order them by"
        text = f"In {counted(ties, 'case')} an id has differing results {when}, in {tests}. Which one counts?"
        offered = [which for which in TIES if which != "order"] if has_times else reversed(TIES)
        yield Question("ties", text, tuple(Answer(TIES[which], "--ties", (which,)) for which in offered))


def _ask_about_units(test: FoundTest) -> Question:
    chosen, others = test.units.chosen, test.units.unsettled
    answers = [
        Answer(f"Multiply those in {unit} by {number_text(factor)}", "--factor", (test.code, unit, number_text(factor)))
        for unit in others
        if (factor := factor_between(unit, chosen))
    ]
    answers += [
        Answer(f"Keep only those in {unit}", "--test-unit", (test.code, unit)) for unit, _ in test.units.found[:3]
    ]
    answers.append(
        Answer(f"Multiply those in {others[0]} by another factor", "--factor", (test.code, others[0]), typed="N")
    )
    text = f"“{test.name}” comes in different units: {quoted((chosen, *others))}. Pick one unit, or give a factor."
    return Question("units", text, tuple(answers))
