"""From the hospital's exports and a recipe to a table with one row for each id."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from engine.combining import column_names as names
from engine.combining.diagnoses import OUTCOME, Outcome, find_outcome
from engine.combining.export import Export
from engine.combining.naming import name_tests, read_labels
from engine.combining.pivot import FoundTest, Pivot
from engine.combining.results import Results, read_results
from engine.combining.rows import make_rows
from engine.combining.texts import BLANK, Texts
from engine.combining.window import apply_window
from engine.model.messages import InputError, Notice, Progress, no_progress, part_of
from engine.model.recipe import Recipe
from engine.model.table import matching, name_key, suggest
from engine.reading.limits import MAX_CELLS, MAX_ROWS
from engine.reading.notes import quoted, rows_notice


@dataclass(frozen=True)
class Exports:
    results: Export
    joins: tuple[Export, ...] = ()  # one for each of the recipe's
    names: Export | None = None
    diagnoses: Export | None = None

    @property
    def paths(self) -> set[Path]:
        return {export.path for export in (self.results, *self.joins, self.names, self.diagnoses) if export}


@dataclass(frozen=True, eq=False)
class Combined:
    recipe: Recipe
    columns: dict[str, Texts]  # the id first
    tests: tuple[FoundTest, ...]  # kept or not, the commonest first
    added: tuple[str, ...]  # the columns that are neither the id, a test nor the outcome
    unfit: tuple[str, ...]  # those of them that should not be tests
    outcome: Outcome | None
    notices: tuple[Notice, ...]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    @property
    def kept(self) -> list[FoundTest]:
        return [test for test in self.tests if test.columns]

    def check(self) -> None:
        """Refuse a table that will do as a preview but not as a result."""
        if not any(test.rows for test in self.tests):
            raise InputError("No result is left. Check the column of values, and the window of time.")
        if not self.kept:
            raise InputError("No test is kept. Choose at least one.", "--keep")
        mixed = [test for test in self.kept if test.units.unsettled]
        for test in mixed[:1]:
            units = quoted(dict.fromkeys(filter(None, (test.units.chosen, *test.units.unsettled))))
            more = f" The same goes for {quoted(other.name for other in mixed[1:])}." if mixed[1:] else ""
            raise InputError(
                f"“{test.name}” comes in different units: {units}. Pick one unit, or give a factor.{more}",
                "--test-unit TEST UNIT or --factor TEST UNIT N",
            )


def load_results(export: Export, recipe: Recipe, progress: Progress) -> Results:
    """One pass over the export fetches every column that the recipe reads."""
    roles = {"--id": recipe.id, "--test": recipe.test, "--value": recipe.value}
    roles |= {"--unit": recipe.unit, "--time": recipe.time}
    own = [export.own(name, flag) for flag, name in roles.items() if name or flag in ("--id", "--test", "--value")]
    if len(set(own)) < len(own):
        raise InputError("The id, the test, the value, the unit and the time must each have a column of their own.")
    texts = filter(export.has, (recipe.id, recipe.test, recipe.value, recipe.unit, recipe.patient, *recipe.carried))
    times = filter(export.has, (recipe.time, recipe.start, recipe.ordered, recipe.reported))
    export.load(texts, times, part_of(progress, 0, 0.85))
    return read_results(export, recipe, part_of(progress, 0.85, 1))


def combine(exports: Exports, recipe: Recipe, progress: Progress = no_progress) -> Combined:
    export = exports.results
    results = load_results(export, recipe, part_of(progress, 0, 0.75))
    rows = make_rows(export, results, recipe, exports.joins, part_of(progress, 0.75, 0.8))
    progress("Placing the results in time", 0.8)
    window = apply_window(export, exports.joins, recipe, rows)
    outcome = None
    if exports.diagnoses and recipe.diagnoses:
        progress(f"Reading {exports.diagnoses.name}", 0.82)
        outcome = find_outcome(exports.diagnoses, recipe.diagnoses, rows.ids(recipe.diagnoses.link.to))
        clash = matching(OUTCOME, rows.columns)
        rows.columns = {f"{name} (joined)" if name == clash else name: own for name, own in rows.columns.items()}
    codes = [series.code for series in results.series]
    labels = read_labels(exports.names, recipe.names, codes) if exports.names and recipe.names else {}
    titles = name_tests(codes, labels, [*rows.columns, *[OUTCOME] * bool(outcome)])
    recipe = _by_code(recipe, titles)
    titles |= {test.code: test.name for test in recipe.tests or () if test.name}
    pivot = Pivot(recipe, rows, window, titles)
    for done, series in enumerate(results.series):
        progress("Combining the results", 0.85 + 0.15 * done / len(codes))
        pivot.add(series)
    tests = sorted([*pivot.tests, *pivot.absent()], key=lambda test: (-test.rows, test.name))
    columns = rows.columns | {name: pivot.columns[name] for test in tests for name in test.columns}
    columns |= {OUTCOME: outcome.column} if outcome else {}
    added = tuple(rows.columns)[1:]
    unfit = names.unfit_as_tests(name for name in added if outcome or not names.mentions(names.OUTCOME, name))
    notices = (
        *_export_notices(export, results),
        *rows.notices,
        *(outcome.notices if outcome else ()),
        *pivot.notices(),
        *_column_notices(unfit, tests, len(rows), len(columns)),
    )
    return Combined(recipe, columns, tuple(tests), added, unfit, outcome, notices)


def _by_code(recipe: Recipe, titles: dict[str, str]) -> Recipe:
    """A test may have been given by its name. One that an earlier export had need not be in this one."""
    codes = {title: code for code, title in titles.items()} | {code: code for code in titles}
    earlier = {test.code for test in recipe.tests or () if test.name}

    def code_of(given: str) -> str:
        if given in earlier:
            return given
        if (own := matching(given, codes)) is None:
            raise InputError(f"The results have no test “{given}”. {suggest(given, list(codes))}")
        return codes[own]

    tests = recipe.tests and tuple(replace(test, code=code_of(test.code)) for test in recipe.tests)
    return replace(recipe, tests=tests, units=tuple(replace(own, code=code_of(own.code)) for own in recipe.units))


def _export_notices(export: Export, results: Results) -> list[Notice]:
    notices = []
    if export.encoding and not (export.options.encoding or export.encoding.startswith("UTF")):
        notices.append(Notice("export_encoding", "warning", {"encoding": export.encoding}, file=export.name))
    no_id, no_test = results.ids.codes == BLANK, results.tests.codes == BLANK
    for code, lacking in (("results_without_id", no_id & ~no_test), ("results_without_test", no_test & ~no_id)):
        if lacking.any():
            notice = rows_notice(code, "warning", export.rows(np.flatnonzero(lacking)))
            notices.append(replace(notice, file=export.name))
    return notices + [replace(own, file=export.name) for own in export.sample.notices if own.code == "sheet"]


def _column_notices(unfit: tuple[str, ...], tests: Sequence[FoundTest], rows: int, columns: int) -> list[Notice]:
    notices = []
    if unfit:
        notices.append(Notice("unfit_columns", "warning", {"columns": unfit}))
    spellings = Counter(name_key(test.name) for test in tests if test.columns)
    if twins := tuple(sorted((test.name for test in tests if spellings[name_key(test.name)] > 1), key=name_key)):
        notices.append(Notice("tests_differ_in_case", "warning", {"tests": twins}))
    if rows > MAX_ROWS or rows * columns > MAX_CELLS:
        notices.append(Notice("too_large_to_analyse", "warning", {"rows": MAX_ROWS, "most": MAX_CELLS}))
    return notices
