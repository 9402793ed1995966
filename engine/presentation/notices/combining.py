"""Notices about combining the hospital's exports."""

from engine.presentation.notices.wording import Fields, Wording
from engine.reading.notes import counted, quoted


def _matched(of: Fields) -> str:
    sentences = (
        f"{of['count']:,} of {counted(of['ids'], 'id')} matched, by “{of['column']}”.",
        f"{of['loosely']:,} did so only without leading zeros or letter case." * bool(of["loosely"]),
        f"Its other {counted(of['spare'], 'id')} did not enter the table." * bool(of["spare"]),
    )
    return " ".join(filter(None, sentences))


def _reasons(of: Fields, **reasons: str) -> str:
    return ", ".join(f"{of[key]:,} {reason}" for key, reason in reasons.items() if of[key])


def _rows_left_out(of: Fields) -> str:
    no_id = "with no id, nor a visit at their time" if of["can_place"] else "with no id"
    reasons = _reasons(of, no_id=no_id, no_test="with no test", filtered="that fail the condition")
    return f"left out some rows: {reasons}."


def _outside_window(of: Fields) -> str:
    untimed = f" Another {of['untimed']:,} had no readable time in “{of['column']}”." * bool(of["untimed"])
    return f"Left out the results outside the window: {of['before']:,} before it and {of['after']:,} after.{untimed}"


def _unsettled(of: Fields) -> str:
    return _reasons(of, uncoded="with no diagnosis", suspected="in which it is only suspected")


def _ignore_in_analyse(of: Fields) -> str:
    flags = " ".join(f'--ignore "{name}"' for name in of["columns"])
    return (
        "Some columns may give the outcome away or identify someone. Unless one is the outcome or the patient's id, "
        f"give analyse: {flags}"
    )


WORDING: Wording = {
    "row_per_result": "The table has a row for each result: “{test}” names the test and “{value}” holds its value. "
    "Combine it into one row for each “{id}” first, with File > Combine exports or with triwise combine.",
    "recipe_changed": "This recipe was made by an earlier Triwise, which read less of each row, and may now give "
    "another table. The warnings that follow say what changed.",
    "outcomes_changed": "the outcome of {count:id} is not what it was, as codes are now matched within their system "
    "and must be confirmed.",
    "columns_recognised": lambda of: f"Recognised and used these columns too: {quoted(of['columns'], most=12)}.",
    "export_encoding": "the text was read as {encoding}. If letters look wrong, choose another encoding.",
    "rows_left_out": _rows_left_out,
    "placed_by_time": "placed {count:result} with a patient but no visit in the visit of that time.",
    "ids_matched": _matched,
    "absent_is_negative": lambda of: f"counted these ids as negative: {_unsettled(of)}.",
    "absent_is_unknown": lambda of: f"left the outcome of these ids blank: {_unsettled(of)}.",
    "diagnoses_excluded": "counted {count:id} as negative, whose diagnosis is excluded, past or entered in error.",
    "unused_codes": "nobody has the codes {prefixes}.",
    "not_carried": "left out {columns}, which did not have one value for each “{id}”.",
    "no_times": "The results have no times, so all of them count.",
    "no_start": "Left out {count:id} with no time in “{column}”, from which the window starts.",
    "outside_window": _outside_window,
    "year_first": "The dates were read with the year first.",
    "no_clock": "“{column}” has no times of day, so the window goes by whole days from the day of the start.",
    "start_at_midnight": "“{column}” has no times of day, so the window counts from midnight.",
    "zone_of_the_others": "Times without a zone were taken to be in that of the nearest time that has one.",
    "results_withdrawn": "Left out {count:result} as withdrawn or replaced, in {tests}.",
    "specimens_apart": "Tests in different specimens, or of different kinds, have columns of their own: {tests}.",
    "words_passed_over": ("Passed over {count:remark} in place of a result, in {tests}.", "They read {cells}."),
    "words_as_results": ("Kept {count:result} in words among the numbers of {tests}.", "They read {cells}."),
    "words_without_order": "Some words in {tests} have no order. They were taken as written, before any number.",
    "other_units_left_out": "Left out {count:result} not in the chosen unit, in {tests}.",
    "units_converted": "Converted {count:result} by a factor, in {tests}.",
    "units_equivalent": "Took equivalent units for one, in {tests}.",
    "units_unstated": "Took {count:result} without a unit to be in the test's only one, in {tests}.",
    "tests_absent": "The results have nothing for {tests}, left blank.",
    "tests_differ_in_case": "{tests} differ only in letter case, and were kept apart.",
    "rows_without_results": "Kept {count:row} without any result.",
    "unfit_columns": lambda of: (
        f"These will not be tests, as they may give the outcome away or identify someone: {quoted(of['columns'], 40)}."
    ),
    "too_large_to_analyse": "The table has more than the {rows:,} rows or {most:,} cells that can be analysed. "
    "Keep fewer tests, or export a shorter period.",
    "ignore_in_analyse": _ignore_in_analyse,
}
