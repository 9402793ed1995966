"""Making a recipe: what recognition proposes for each file, and how the user's choices and answers change it."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from engine.combining import vocabulary as names
from engine.combining.combine import USUAL_HOURS
from engine.combining.export import Export, Exports, beside
from engine.combining.layout import Layout, determines, distinct, find_layout, holds_units, layout_notices
from engine.combining.results import FEW_VALUES, read_results, used_columns
from engine.combining.rows import find_link, make_rows
from engine.combining.texts import as_code, as_id
from engine.combining.times import are_clocks
from engine.combining.units import is_known_unit
from engine.combining.vocabulary import is_called, mentions
from engine.model.messages import Answer, InputError, Progress
from engine.model.recipe import CodeNames, Diagnoses, Link, Recipe, UnitChoice
from engine.model.table import Column, ReadOptions, matching
from engine.reading.values.cells import is_number, is_unit, parse_amount, parse_cell
from engine.reading.values.ids import name_words

Plan = tuple[Exports, Recipe]

USUAL_SHARE = 0.2  # of the rows, that a test must have to be proposed
_LARGE = 1 << 20  # bytes
_TEXT_FILES = (".csv", ".tsv", ".txt", ".gz")
_MOST_LEVELS = 200  # of a column that is tried as the patient's own, where the first rows cannot show it
_MOST_SPECIMENS = 60
_REQUIRED = ("id", "test", "value")
_MEANINGS = ("unit", "time", "comparator", "status", "specimen", "worded")  # of a result, which recognition fills in
_ROLES = (*_REQUIRED, *_MEANINGS, "patient")


def is_long_export(path: Path) -> bool:
    """Whether a large text file's first rows show a row for each result. What cannot be read is left to the reader."""
    try:
        is_large_text = path.stat().st_size > _LARGE and path.suffix.lower() in _TEXT_FILES
        return is_large_text and bool(layout_notices(Export(path).sample))
    except (InputError, OSError):
        return False


def propose(export: Export) -> Plan:
    """A first recipe for a file of results."""
    if len(export.names) < 3:
        raise InputError(f"{export.name} needs at least three columns: an id, the test and its value.")
    layout = find_layout(export.sample) or Layout(export.names[0], export.names[1], export.names[2], "", False)
    recipe = Recipe(layout.id, layout.test, layout.value, layout.unit, min_share=USUAL_SHARE, reading=export.options)
    others = (name for name in export.names if name not in (layout.id, layout.test, layout.value, *export.dates))
    recipe = recognise_results(export, replace(recipe, worded=_called(others, names.VALUE)))
    if recipe.time in export.dates:
        dates = [name for name in _result_dates(export) if name != recipe.time]
        reported = _first(dates, names.REPORTED)
        recipe = replace(
            recipe, reported=reported, ordered=_first([name for name in dates if name != reported], names.ORDERED)
        )
    exports = Exports(export)
    return with_labels(exports, with_id_columns(export, _with_usual_window(exports, recipe)))


def _first(candidates: Iterable[str], pattern: re.Pattern[str]) -> str:
    return next((name for name in candidates if mentions(pattern, name)), "")


def _called(candidates: Iterable[str], pattern: re.Pattern[str]) -> str:
    return next((name for name in candidates if is_called(pattern, name)), "")


def recognise(exports: Exports, recipe: Recipe) -> Plan:
    """The plan with every column in use that is recognised, has no role yet and is not ignored.

    This is for where nobody sees a proposal, so the user is told of each.
    """
    found = with_clocks(exports, recognise_results(exports.results, recipe))
    found = replace(found, end=found.end or _visit_edge(exports, found, names.END))
    before, after = ([getattr(one, role) for role in _MEANINGS] for one in (recipe, found))
    new = [name for name in after if name not in before] + [
        clock for _, clock in set(found.clocks) - set(recipe.clocks)
    ]
    if exports.diagnoses and recipe.diagnoses:
        choice = _recognise_diagnoses(exports.diagnoses, recipe.diagnoses, recipe.ignored)
        new += [
            name
            for name in (choice.system, choice.certainty)
            if name not in (recipe.diagnoses.system, recipe.diagnoses.certainty)
        ]
        found = replace(found, diagnoses=choice)
    return replace(exports, recognised=tuple(dict.fromkeys((*exports.recognised, *filter(None, new))))), found


def recognise_results(export: Export, recipe: Recipe) -> Recipe:
    """The recipe with those roles of a result's columns filled in that it leaves empty."""
    tests: dict[str, Callable[[Export, Column], bool]] = {
        "unit": _holds_units,
        "comparator": _holds_comparators,
        "status": _holds_statuses,
        "specimen": _holds_specimens,
    }
    for role, holds in tests.items():
        used = used_columns(export, replace(recipe, only_if=""))
        free = (export.sample.column(name) for name in export.names if name not in used)
        found = [column for column in free if holds(export, column)]
        if found and not getattr(recipe, role):
            changes: dict[str, Any] = {role: max(found, key=lambda column: _speaks(export, column)).name}
            recipe = replace(recipe, **changes)
    used = used_columns(export, replace(recipe, only_if=""))
    free_names = [name for name in export.names if name not in used]
    if not recipe.worded:
        worded = (name for name in free_names if not all(map(_is_exact, _values(export, name))))
        recipe = replace(recipe, worded=_called((name for name in worded if name not in export.dates), names.VALUE))
    if recipe.status and not recipe.sample:
        recipe = replace(recipe, sample=_called(free_names, names.SAMPLE_ID))
    if not recipe.time:
        recipe = replace(recipe, time=_time_column(export, free_names))
    elif date := export.has(recipe.time) and _date_of(export, export.spelling(recipe.time)):
        recipe = replace(recipe, time=date, clocks=(*recipe.clocks, (date, recipe.time)))
    return with_clocks(Exports(export), _with_time_step(export, recipe))


def _is_exact(text: str) -> bool:
    return is_number(text) and not parse_cell(text).bound


def _with_time_step(export: Export, recipe: Recipe) -> Recipe:
    """The name of a column of plain numbers may say what they count."""
    steps: list[Any] = [step for step, pattern in names.STEPS.items() if mentions(pattern, recipe.time)]
    is_named = len(steps) == 1 and recipe.time_format is None and not matching(recipe.time, export.dates)
    return replace(recipe, time_format=steps[0]) if is_named else recipe


def _speaks(export: Export, column: Column) -> tuple[bool, bool]:
    """Of two columns for one role, that which varies is wanted, and then that in words other than yes and no."""
    is_worded = column.kind != "number" and names.status_of("1", column.name) is None
    return len(_values(export, column.name)) > 1, is_worded


def _values(export: Export, name: str) -> list[str]:
    return list(filter(as_id, export.head[name].texts))


def _holds_units(export: Export, column: Column) -> bool:
    """The cells are taken as written, since 10^9/L also reads as a number. A “unit” may be a ward."""
    values = _values(export, column.name)
    words = [text for text in values if "/" in text or not (text[0].isdigit() or re.fullmatch("[A-Z]", text))]
    if is_called(names.UNIT, column.name):
        return not values or any(map(is_unit, words)) or any(map(is_known_unit, words))
    return holds_units(column)


def _holds_comparators(export: Export, column: Column) -> bool:
    values = _values(export, column.name)
    signs = list(map(names.comparator_of, values))
    if "E" not in values and {"L", "G"} & set(map(str.upper, values)):  # i2b2's letters come with E; L alone is low
        return False
    if mentions(names.COMPARATOR, column.name):  # but an operator may be a person
        return any(signs) or None not in signs or "ompar" in column.name.lower()
    return any(signs) and (None not in signs or (len(signs) <= FEW_VALUES and not {"<", ">"}.isdisjoint(values)))


def _holds_statuses(export: Export, column: Column) -> bool:
    values = _values(export, column.name)
    if len(values) > 2 * FEW_VALUES or {"A", "N"} <= set(values):  # abnormal and normal
        return False
    understood = [text for text in values if names.status_of(text, column.name) is not None]
    if names.status_of("1", column.name) is not None:  # it is named for one status, as “cancelled” is
        return len(understood) == len(values)
    # A lone letter may be anything, such as D for dead or W for a woman. HL7's come with F.
    has_final = "F" in map(str.upper, values)
    words = [text for text in understood if len(text) > 1 and text.lower() not in ("unknown", "ok")]
    if is_called(names.STATUS, column.name):
        return has_final or bool(words) or not values or name_words(column.name).startswith(("result", "befund", "obx"))
    are_letters = has_final and len(values) > 1 and set(map(str.upper, values)) <= set("FCPXD")
    return len(understood) == len(values) and (are_letters or any(text.lower().startswith("final") for text in words))


def _holds_specimens(export: Export, column: Column) -> bool:
    values = _values(export, column.name)
    if not values or len(values) > _MOST_SPECIMENS or any(any(map(str.isdigit, text[-1])) for text in values):
        return False
    return is_called(names.SPECIMEN, column.name) or (len(values) <= FEW_VALUES and any(map(names.is_blood, values)))


def _result_dates(export: Export) -> list[str]:
    """The columns of dates that may be a result's and not the visit's or the patient's, those with a clock first."""
    dates = [name for name in export.dates if not mentions(names.NOT_OF_A_RESULT, name)]
    dates = [name for name in dates if not (mentions(names.START, name) or mentions(names.END, name))] or dates[:1]
    return sorted(dates, key=lambda name: not _has_clock(export, name))


def _has_clock(export: Export, name: str) -> bool:
    return any(re.search("[1-9]", text) for text in export.head_times(name).clocks.texts)


def _time_column(export: Export, free: Sequence[str]) -> str:
    dates = [name for name in _result_dates(export) if name in free]
    plain = [name for name in dates if not (mentions(names.REPORTED, name) or mentions(names.ORDERED, name))]
    numbers = (name for name in free if export.sample.column(name).kind == "number")
    dated = (
        _first(plain, names.COLLECTED) or next(iter(plain), "") or _first(dates, names.ORDERED) or next(iter(dates), "")
    )
    return dated or _first(numbers, names.OFFSET)


def with_clocks(exports: Exports, recipe: Recipe) -> Recipe:
    """The recipe with a column of times of day for each of its columns that has only dates, where there is one."""
    clocks = dict(recipe.clocks)
    roles = [name for name in (recipe.time, recipe.start, recipe.end, recipe.ordered, recipe.reported) if name]
    for name in roles:
        export = next((export for export in (exports.results, *exports.joins) if export.has(name)), None)
        if export and name not in clocks and export.spelling(name) in export.dates and not _has_clock(export, name):
            taken = [*roles, *clocks.values(), *recipe.ignored, recipe.value]
            if clock := _clock_of(
                export, export.spelling(name), [other for other in export.names if not matching(other, taken)]
            ):
                clocks[name] = clock
    return replace(recipe, clocks=tuple(clocks.items()))


def _clock_of(export: Export, date: str, free: Sequence[str]) -> str:
    """The column with the date's name but for the word for a time, or else the times of day that stand beside it."""

    def stem(name: str) -> str:
        words = r"date|datum|fecha|\bdata\b|\bdt\b|\bday\b|uhr|日期|日付|日|\W"
        return re.sub(words, "", names.CLOCK.sub("", name_words(name)))

    for name in sorted(free, key=lambda name: stem(name) != stem(date)):
        written = export.head_times(name)
        is_twin = stem(name) == stem(date) and mentions(names.CLOCK, name)
        is_beside = len(export.dates) == 1 or export.names.index(name) == export.names.index(date) + 1
        may_be = is_twin or (is_beside and not written.days.texts)
        if (
            may_be
            and are_clocks(written.with_clocks(written))
            and (name not in export.dates or _has_clock(export, name))
        ):
            return name
    return ""


def _date_of(export: Export, clock: str) -> str:
    """The column of dates that these times of day belong to, if that is what they are."""
    dates = () if clock in export.dates else _result_dates(export)
    return next((date for date in dates if not _has_clock(export, date) and _clock_of(export, date, [clock])), "")


def date_columns(exports: Exports, recipe: Recipe) -> list[str]:
    """The columns at which a visit might start or end."""
    dates = dict.fromkeys(name for export in (*exports.joins, exports.results) for name in export.dates)
    taken = (recipe.time, recipe.ordered, recipe.reported, *dict(recipe.clocks).values())
    return [name for name in dates if not matching(name, taken)]


def _visit_edge(exports: Exports, recipe: Recipe, pattern: re.Pattern[str]) -> str:
    dates = [name for name in date_columns(exports, recipe) if not matching(name, recipe.ignored)]
    if pattern is names.END:  # one in the results may be the end of a collection
        dates = [name for name in dates if not exports.results.has(name) or mentions(names.NOT_OF_A_RESULT, name)]
    return _first(dates, pattern) if recipe.time else ""


def with_start(exports: Exports, recipe: Recipe) -> Recipe:
    """The recipe with the visit's start and end, where it has none and they are recognised."""
    start = recipe.start or _visit_edge(exports, recipe, names.START)
    return with_clocks(exports, replace(recipe, start=start, end=recipe.end or _visit_edge(exports, recipe, names.END)))


def _with_usual_window(exports: Exports, recipe: Recipe) -> Recipe:
    found = with_start(exports, recipe)
    is_new = found.start and not recipe.start and recipe.within is None and not recipe.unlimited
    return replace(found, within=USUAL_HOURS) if is_new else found


def with_id_columns(export: Export, recipe: Recipe) -> Recipe:
    """The recipe with the patient's id, and the other columns that seem to hold one value for each id."""
    key, test = export.sample.column(export.spelling(recipe.id, "--id")), export.sample.find(recipe.test)
    used = used_columns(export, replace(recipe, patient="", start="", end="", only_if="", ignored=()))
    others = [column for column in export.sample.columns if column.name not in used]
    patients = (column.name for column in others if names.names_patients(column.name))
    patient = "" if names.names_patients(key.name) else next(patients, "")
    carried = tuple(column.name for column in others if column.name != patient and _is_of_the_id(column, key, test))
    return replace(recipe, patient=patient, carried=carried)


def _is_of_the_id(column: Column, key: Column, test: Column | None) -> bool:
    known = key.values > 0 if key.kind == "number" else ~np.isnan(key.values)  # 0 and -1 may stand for no id
    ids, values = key.values[known], column.values[known]
    if column.kind == "empty" or is_called(names.UNIT, column.name) or is_called(names.OF_A_RESULT, column.name):
        return False
    if mentions(names.OUTCOME, column.name):
        return True  # so that the user hears of it if it varies
    if distinct(ids, values) > distinct(ids) or (column.kind == "date" and not mentions(names.START, column.name)):
        return False
    is_shown = len(ids) >= 2 * distinct(ids)
    if names.names_an_id(column.name):
        return is_shown and not mentions(names.NOT_A_PERSON, column.name)
    return is_shown or (distinct(values) <= _MOST_LEVELS and not (test and determines(test, column)))


def with_labels(exports: Exports, recipe: Recipe) -> Plan:
    """The plan with the results as their own dictionary, if they give both a test's code and its name."""
    export = exports.results
    if exports.names not in (None, export):
        return exports, recipe
    test = export.sample.column(recipe.test)
    for column in export.sample.columns:
        is_label = is_called(names.LABEL, column.name) and column.levels and column is not test
        if is_label and determines(test, column) and 2 * distinct(column.values) > distinct(test.values):
            return replace(exports, names=export), replace(recipe, names=CodeNames(test.name, column.name))
    return replace(exports, names=None), replace(recipe, names=None)


def link_to(exports: Exports, recipe: Recipe, other: Export, progress: Progress) -> Link:
    """How another file is linked to the table."""
    results = read_results(exports.results, recipe, progress)
    return find_link(other, make_rows(exports, recipe, results, results.ids).links())


def with_join(exports: Exports, recipe: Recipe, other: Export, progress: Progress) -> Plan:
    """The plan with another file of visits or patients."""
    link = link_to(exports, recipe, other, progress)
    if not (recipe.patient or names.names_patients(recipe.id)):
        columns = [column for column in other.sample.columns if column.name != link.key]
        named = (column.name for column in columns if names.names_patients(column.name))
        # Whatever its name, a second id that both files have is the patient's.
        ids = (column.name for column in columns if column.not_a_test == "id" and exports.results.has(column.name))
        shared = (name for name in ids if name in recipe.carried and not is_called(names.VISIT, name))
        patient = next(named, "") or next(shared, "")
        if patient and not exports.results.has(patient):  # the results may have the same ids under another name
            other.load([patient])
            theirs = set(map(as_id, other.texts(patient).texts))
            ours = {
                name: set(map(as_id, _values(exports.results, name)))
                for name in recipe.carried
                if _may_be_id(exports.results, name)
            }
            twins = (name for name, ids in ours.items() if len(ids & theirs) > max(0.8 * len(ids), 2 * FEW_VALUES))
            patient = next(twins, patient)
        recipe = replace(recipe, patient=patient)
    return replace(exports, joins=(*exports.joins, other)), replace(recipe, joins=(*recipe.joins, link))


def _may_be_id(export: Export, name: str) -> bool:
    """Not of small numbers, such as ages, which two columns share by chance."""
    return names.names_an_id(name) or any(len(text) > 3 for text in _values(export, name))


def with_visits(exports: Exports, recipe: Recipe, other: Export, progress: Progress) -> Plan:
    """The plan with this file joined, and with a window from the start of the visit if there is none yet."""
    exports, recipe = with_join(exports, recipe, other, progress)
    return exports, _with_usual_window(exports, recipe)


def without_last_join(exports: Exports, recipe: Recipe) -> Plan:
    """The plan without its last joined file, and without the roles that only that file's columns had."""
    exports = replace(exports, joins=exports.joins[:-1])

    def remaining(name: str) -> str:
        return name if any(export.has(name) for export in (exports.results, *exports.joins)) else ""

    start, end, patient = map(remaining, (recipe.start, recipe.end, recipe.patient))
    return exports, replace(recipe, joins=recipe.joins[:-1], start=start, end=end, patient=patient)


def with_dictionary(exports: Exports, recipe: Recipe, other: Export, progress: Progress) -> Plan:
    """The plan with this file's names for the tests' codes."""
    codes = set(read_results(exports.results, recipe, progress).tests.texts)
    other.load(other.names, (), progress)
    key = max(other.names, key=lambda name: len(codes.intersection(map(as_code, other.texts(name).texts))))
    worded = [column for column in other.sample.columns if column.name != key and column.levels]
    if not worded or codes.isdisjoint(map(as_code, other.texts(key).texts)):
        raise InputError(f"{other.name} needs a column with the codes of “{recipe.test}”, and one with their names.")
    label = max(worded, key=lambda column: (is_called(names.LABEL, column.name), len(column.levels)))
    return replace(exports, names=other), replace(recipe, names=CodeNames(key, label.name))


def with_diagnoses(exports: Exports, recipe: Recipe, other: Export, progress: Progress) -> Plan:
    """The plan with this file of diagnoses, and its columns of codes, their system and their certainty."""
    link = link_to(exports, recipe, other, progress)
    found = _recognise_diagnoses(other, Diagnoses(link, ""), recipe.ignored)
    candidates = [name for name in other.names if name not in (link.key, found.system, found.certainty, *other.dates)]
    if not candidates:
        raise InputError(f"{other.name} needs a column of codes beside “{link.key}”.")
    code = next(filter(None, (_first(candidates, pattern) for pattern in names.DIAGNOSIS_CODES)), candidates[-1])
    numbered = (name for name in candidates if name != code and re.sub(r"\d+", "", name) == re.sub(r"\d+", "", code))
    found = replace(found, code=code, more_codes=tuple(numbered))
    if recipe.diagnoses:
        earlier = recipe.diagnoses
        found = replace(found, positive=earlier.positive, named=earlier.named, absent=earlier.absent)
    return replace(exports, diagnoses=other), replace(recipe, diagnoses=found)


def _recognise_diagnoses(export: Export, choice: Diagnoses, ignored: Sequence[str]) -> Diagnoses:
    taken = [choice.link.key, *choice.codes, *ignored]
    values = {name: _values(export, name) for name in export.names if not matching(name, taken)}
    values = {name: texts for name, texts in values.items() if len(texts) <= FEW_VALUES}

    def holds_systems(name: str) -> bool:
        known = [text for text in values[name] if names.system_of(text)]
        if set(values[name]) == {"9", "10"}:
            return True
        return bool(known) and (
            mentions(names.SYSTEM, name) or all(re.search("(?i)icd|cim|cie", text) for text in known)
        )

    def certainty(name: str) -> tuple[bool, int]:
        """Whether it may hold certainties, and how many different ones it shows."""
        meanings = [names.certainty_of(text, name) for text in values[name]]
        shown = len(set(meanings) - {None})
        if names.certainty_of("1", name) is not None or ("G" in values[name] and set(values[name]) <= set("GVAZ")):
            return None not in meanings, shown
        in_words = {meaning for meaning, text in zip(meanings, values[name], strict=True) if len(text) > 1}
        are_words = bool(in_words & {names.Certainty.EXCLUDED, names.Certainty.SUSPECTED}) and not (
            is_called(names.DESCRIPTION, name) or re.search("poa|admission", name.lower())
        )
        is_named = mentions(names.CERTAINTY, name) and (shown > 0 or not re.search("stat|estado|qualif", name.lower()))
        return is_named or are_words, shown

    certain = max((name for name in values if certainty(name)[0]), key=certainty, default="")
    system = next(filter(holds_systems, values), "")
    return replace(choice, system=choice.system or system, certainty=choice.certainty or certain)


def with_column(role: str, name: str, exports: Exports, recipe: Recipe, progress: Progress) -> Plan:
    """The plan with this column in this role. Any other role that had it gets this one's column, or none."""
    columns: dict[str, Any] = {other: getattr(recipe, other) for other in _ROLES}
    for other in _ROLES if role in _ROLES and name else ():
        if columns[other] == name:
            columns[other] = columns[role] if other in _REQUIRED else ""
    columns[role] = name
    new = with_ignored(replace(recipe, **columns), getattr(recipe, role), name)
    if not (new.id and new.test and new.value):  # an optional role cannot take a required one's column
        return exports, recipe
    if new.time != recipe.time:
        new = _with_time_step(exports.results, replace(new, time_format=None))
    if not new.time:
        new = replace(new, start="", within=None, opens=None)
    if new.test != recipe.test:
        exports, new = with_labels(replace(exports, names=None), new)
    if (new.test, new.specimen) != (recipe.test, recipe.specimen):
        new = replace(new, tests=None, units=())
    if new.unit != recipe.unit:
        new = replace(new, units=())
    new = with_clocks(exports, new)
    return _relinked(exports, new, progress) if new.id != recipe.id else (exports, new)


def with_ignored(recipe: Recipe, earlier: str, chosen: str) -> Recipe:
    """The recipe with a column ignored if its role went to none, so that it is not recognised again."""
    ignored = [name for name in recipe.ignored if name != chosen] + [earlier] * bool(earlier and not chosen)
    return replace(recipe, ignored=tuple(ignored))


def _relinked(exports: Exports, recipe: Recipe, progress: Progress) -> Plan:
    found = replace(exports, joins=()), replace(with_id_columns(exports.results, recipe), joins=())
    for other in exports.joins:
        found = with_join(*found, other, progress)
    if exports.diagnoses and recipe.diagnoses:
        link = link_to(*found, exports.diagnoses, progress)
        return found[0], replace(found[1], diagnoses=replace(recipe.diagnoses, link=link))
    return found


def with_reading(reading: ReadOptions, exports: Exports, recipe: Recipe, progress: Progress) -> Plan:
    """The plan with the files read again, or a new proposal if another encoding changes the columns' names."""
    results = Export(exports.results.path, reading, progress)
    if results.names != exports.results.names:
        return propose(results)

    def again(other: Export) -> Export:
        return results if other is exports.results else Export(other.path, beside(reading, other.options.sheet))

    labels, diagnoses = (other and again(other) for other in (exports.names, exports.diagnoses))
    return Exports(results, tuple(map(again, exports.joins)), labels, diagnoses), replace(recipe, reading=reading)


def with_answer(recipe: Recipe, answer: Answer) -> Recipe:
    """The recipe with one option set, as an answer to a question or a flag of the command line sets it."""
    value: Any = answer.values[0]
    diagnoses = recipe.diagnoses
    match answer.flag:
        case "--ties" | "--time-format" | "--time-zone":
            return replace(recipe, **{answer.flag[2:].replace("-", "_"): value})
        case "--within":
            return replace(
                recipe, within=None if value == "all" else _number(value, "--within"), unlimited=value == "all"
            )
        case "--results-if":
            return replace(recipe, only_if=_both(recipe.only_if, value))
        case "--split-by":
            return replace(recipe, split_by=(*recipe.split_by, value))
        case "--ignore":
            return _ignoring(recipe, value)
        case "--test-unit" | "--factor":
            return _with_unit(recipe, answer)
        case "--no-diagnosis" if diagnoses:
            return replace(recipe, diagnoses=replace(diagnoses, absent=value))
        case "--diagnoses-if" if diagnoses:
            return replace(recipe, diagnoses=replace(diagnoses, only_if=_both(diagnoses.only_if, value)))
        case "--diagnosis" if diagnoses:
            return replace(recipe, diagnoses=replace(diagnoses, named=(*diagnoses.named, (value, answer.values[1]))))
        case "--positive-code" if diagnoses:
            return replace(recipe, diagnoses=replace(diagnoses, positive=(*diagnoses.positive, value)))
    raise InputError(f"{answer.flag} also needs --diagnoses.")


def _number(text: str, flag: str) -> float:
    try:
        return parse_amount(text)
    except InputError as error:
        raise InputError(str(error), flag) from None


def _both(earlier: str, condition: str) -> str:
    return f"({earlier}) and ({condition})" if earlier else condition


def _ignoring(recipe: Recipe, name: str) -> Recipe:
    def emptied(holder: object, roles: Iterable[str]) -> dict[str, Any]:
        return {role: "" for role in roles if matching(name, [getattr(holder, role)])}

    diagnoses = recipe.diagnoses and replace(recipe.diagnoses, **emptied(recipe.diagnoses, ("system", "certainty")))
    clocks = tuple(pair for pair in recipe.clocks if not matching(name, pair[1:]))
    roles = emptied(recipe, (*_MEANINGS, "sample", "end"))
    return replace(recipe, ignored=(*recipe.ignored, name), diagnoses=diagnoses, clocks=clocks, **roles)


def _with_unit(recipe: Recipe, answer: Answer) -> Recipe:
    code, unit, *factor = answer.values
    choice = next((choice for choice in recipe.units if choice.code == code), UnitChoice(code))
    factors = (*choice.factors, *((unit, _number(text, "--factor")) for text in factor))
    choice = replace(choice, factors=factors) if factor else replace(choice, unit=unit, drop_others=True)
    return replace(recipe, units=(*(other for other in recipe.units if other.code != code), choice))
