"""Notices about combining the hospital's exports."""

from engine.presentation.notices.wording import Fields, Wording
from engine.reading.notes import counted, quoted


def _matched(of: Fields) -> str:
    spare = f" Its other {counted(of['spare'], 'id')} did not enter the table." if of["spare"] else ""
    return f"{of['count']:,} of {counted(of['ids'], 'id')} matched, by “{of['column']}”.{spare}"


WORDING: Wording = {
    "row_per_result": "The table has a row for each result: “{test}” names the test and “{value}” holds its value. "
    "Combine it into one row for each “{id}” first, with File > Combine exports or with triwise combine.",
    "export_encoding": "the text was read as {encoding}. If letters look wrong, choose another encoding.",
    "results_without_id": "left out {count:result} with no id.",
    "results_without_test": "left out {count:row} with no test.",
    "ids_matched": _matched,
    "ids_matched_loosely": "{count:id} matched only without leading zeros or letter case.",
    "absent_from_join": "it lacks {count:id} of the results, for which its columns are blank.",
    "absent_is_negative": "it lacks {count:id} of the results, counted as negative.",
    "absent_is_unknown": "it lacks {count:id} of the results, whose outcome is left blank.",
    "unused_codes": "nobody has a code that starts with {prefixes}.",
    "not_carried": "“{column}” is left out, because it varies within one “{id}”.",
    "no_times": "The results have no times, so the file's order is taken for theirs, and all of them may enter. "
    "One from after the diagnosis would give the outcome away.",
    "no_window": "No window of time is set. A result from after the diagnosis would give the outcome away.",
    "no_start": "Left out {count:id} with no time in “{column}”, from which the window starts.",
    "outside_window": "Left out {count:result} outside the window: {before:,} before it and {after:,} after.",
    "untimed": "Left out {count:result} with no readable time in “{column}”.",
    "day_first_assumed": "In “{column}” the day could be the month. The day was taken to come first; if not, write "
    "dates as 2024-12-31.",
    "no_clock": "“{column}” has no times of day, so each counts as midnight. The window may be off by up to a day.",
    "no_zone": "“{column}” has no time zone, unlike the times that it is compared with. It was taken to be in UTC.",
    "words_passed_over": (
        "Passed over {count:result} with text in place of a number, in {tests}.",
        "They read {cells}.",
    ),
    "words_without_order": "The words in {tests} have no order. Where there is no number, the first result was taken.",
    "other_units_left_out": "Left out {count:result} not in the chosen unit, in {tests}.",
    "units_converted": "Converted {count:result} by a factor, in {tests}.",
    "units_unstated": "Took {count:result} without a unit to be in the test's usual one, in {tests}.",
    "simultaneous_results": "In {count:case} the second result has the time of the first, and may be a copy or a "
    "correction of it, in {tests}.",
    "tests_absent": "The results have nothing for {tests}, left blank.",
    "tests_differ_in_case": "{tests} differ only in letter case, and were kept apart.",
    "rows_without_results": "Kept {count:row} without any result.",
    "unfit_columns": lambda of: (
        "Not fit to be tests, since they may give the outcome away or identify someone: "
        f"{quoted(of['columns'], most=40)}."
    ),
    "too_large_to_analyse": "The table has more than the {rows:,} rows or {most:,} cells that can be analysed. "
    "Keep fewer tests, or export a shorter period.",
    "other_column_unused": "“{column}” seems to hold each result's {role}, but was not used. Name it with --{role}.",
    "ignore_in_analyse": lambda of: (
        "Unless one is the outcome or the patient's id, give analyse: "
        + " ".join(f'--ignore "{name}"' for name in of["columns"])
    ),
}
