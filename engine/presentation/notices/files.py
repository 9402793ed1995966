"""Notices about reading a file, combining exports, new patients and what was written."""

from engine.presentation.notices.wording import Fields, Wording
from engine.reading.notes import counted, quoted

# Notices about a file, its layout and its cells.

_OF_CELLS = {
    "declared_missing": "{count:cell} with a code declared to mean missing.",
    "replaced": "{count:cell} replaced as chosen.",
    "missing": "{count:cell} with no result, read as missing.",
    "stray_text": "{count:cell} with text in place of a {kind}, read as missing.",
    "date_order": "the day was taken to come before the month, in {count:cell}.",
    "dates_as_text": "nothing in {count:cell} shows whether the day or the month comes first, so they are not used as "
    "dates. To use them, write them as 2024-12-31.",
    "one_unit_of_time": "a length of time in {count:cell} was converted to {unit}.",
    "titres_restored": "times that a spreadsheet had made of titres, such as 02:20:00 of 1:80, were read as titres.",
    "numbers_as_labels": "it holds text in {count:cell}, so its numbers were read as labels and have no order.",
    "mixed_units": "mixed units ({units}), with {count:cell} not in the first. It cannot be a test until it has one "
    "unit. For lengths of time, it is enough to name the unit of the plain numbers, as in “age (months)”.",
    "merged_case": "{count:cell} joined a category that differs only in letter case or spelling.",
    "thousands": "in {count:cell} “{separator}” was read as separating thousands.",
    "decimal_mark": "in {count:cell} the point was read as a decimal point.",
    "bounds": "a limit in {count:cell} was read as a value at or just beyond it.",
    "unit": "the unit was taken off the number in {count:cell}.",
    "unit_assumed": "{count:cell} without a unit, taken to be in the same unit as the rest.",
    "lab_flags": "the mark for a high, low, positive or negative result was taken off {count:cell}.",
    "not_detected": "{count:cell} read as missing may mean “not detected”. A run asks if the protocol reads them.",
    # These three are only in the stored tables of formats 1 and 2.
    "serial_dates": "its numbers look like dates that lost their format in a spreadsheet. If so, ignore the column.",
    "suspect_code": "a number far from the rest, in {count:cell}, may be a code for a missing result. It was kept.",
    "suspect_zeros": "zero, in {count:cell}, lies far from the rest and may stand for a missing result. It was kept.",
    "labelled_missing": "the label of {count:cell} says that there is no result, but the file does not declare its "
    "code missing. It was kept.",
    "turned_into_dates": "{count:cell} with a date or a time among results. A spreadsheet may have made it of a range, "
    "a ratio or a decimal such as 3-5, 1:40 or 1.5. Correct the file, with the column formatted as text.",
    "unread_results": "a result in {count:cell} cannot be read. A run asks if the protocol reads this test.",
    "placed_by_size": "{count:cell} with a grade that the protocol has never seen, taken as the nearest in size.",
    "ranges_as_labels": "it holds other text in {count:cell}, so its ranges have no order until you give one.",
    "negatives": "brackets or a trailing minus in {count:cell} were read as a minus sign.",
    "durations": "{count:cell} read as hours and minutes, and given in hours.",
    "partly_percent": "{count:cell} not formatted as a percentage, unlike the rest. Both 0.4 and 40 there are 40%, "
    "unless the other cells are themselves that small.",
    "hidden_column": "the column is hidden in the workbook. It was read all the same.",
    "split": "read as two numbers, the systolic and the diastolic pressure.",
    "value_labels": "codes were read as their labels.",
}

READING: Wording = {
    "encoding": "The text was read as {encoding}. If letters look wrong, choose another encoding.",
    "sheet": "Sheet “{sheet}” was read. The workbook also has {others}.",
    "title_rows": "Skipped {count:row} above the header.",
    "second_header": "Skipped {count:row} of units or names under the header.",
    "empty_rows": "Skipped {count:row} with nothing in any cell.",
    "repeated_header": "Skipped {count:row} repeating the header.",
    "ruled_lines": "Skipped {count:row} of ruled lines.",
    "merged_cells": "A merged cell was taken to hold for all its rows, which filled in {count:row}.",
    "hidden_rows": "Read {count:row} that the workbook hides or filters out. Delete any that should not count.",
    "records_joined": "REDCap's {count:row} were joined by “{id}” into {records:,}.",
    "later_repeats": "Only the first repeat of each form was used, which left out {count:row}.",
    "footer_rows": "Skipped {count:row} of notes or totals below the table.",
    "empty_columns": "Skipped {count:column} with no name and no values.",
    "row_names": "The header is one name short, so the first column was taken as row names, as R writes them.",
    "short_rows": "Fewer cells than the header has in {count:row}. The cells lacking at the end are missing.",
    "long_rows": "Spare separators at the end of {count:row} were passed over.",
    "blank_names": ("{count:column} had no name.", "See {names}."),
    "repeated_names": ("{count:column} repeated an earlier name.", "See {names}."),
    "names_alike": (
        "{count:column} differed from an earlier name only in letter case, and must be named exactly.",
        "See {names}.",
    ),
    **{code: "“{column}”: " + sentence for code, sentence in _OF_CELLS.items()},
}


# Notices about combining the hospital's exports.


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
        "analyse leaves out ids, and asks about columns that may give the outcome away. To leave out those whose "
        f"names suggest either, unless one is the outcome or the patient's id, give it: {flags}"
    )


COMBINING: Wording = {
    "row_per_result": "The table has a row for each result: “{test}” names the test and “{value}” holds its value. "
    "Combine it into one row for each “{id}” first, with File > Combine exports or with triwise combine.",
    "recipe_changed": "This recipe was made by an earlier Triwise, which read less of each row. The warnings that "
    "follow say what is now read as well.",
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
    "diagnoses_overlap": "gave {count:id} with several of the diagnoses the one that was named first.",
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


# Notices about new patients' results, and about their audit.

PATIENTS: Wording = {
    "other_unit": lambda of: (
        f"“{of['column']}” may be in another unit: its results are far {'larger' if of['large'] else 'smaller'} "
        "than those that the protocol was learned from."
    ),
    "slipped_rows": "A cell too few or too many in {count:row}, so results may stand in the wrong columns. None of "
    "them is used. Correct the file.",
    "implausible": "“{column}”: {count:result} far outside the usual range. Nobody is ruled out on such a result.",
    "open_bound": "“{column}”: {count:result} given only as a bound that could lie on either side of a cut-off, "
    "handled as a missing result.",
    "outcomes_uneven": "Outcomes are known more often after some verdicts than after others, so each known outcome "
    "is weighted to stand for the patients with the same verdict.",
    "undecided_left_out": "{count:patient} with an outcome still need a test, or the protocol is not for them. They "
    "are left out of the figures on safety.",
}


# Notices about the files that were written.

MOST_SHOWN = 8


def _undrawable(of: Fields) -> str:
    """With their numbers, since the screen cannot draw them either."""
    shown = [f"{character} (U+{ord(character):04X})" for character in of["characters"][:MOST_SHOWN]]
    more = ", …" if len(of["characters"]) > MOST_SHOWN else ""
    return (
        f"No font on this computer can draw {', '.join(shown)}{more}, so empty boxes are printed instead."
        " Install a font for that script, or change the names that use it, and export again."
    )


EXPORTS: Wording = {
    "undrawable": _undrawable,
    "patient_list_removed": "An earlier export's list of patients was removed, so that it does not travel with the "
    "report. Such lists are a separate export.",
    "reads_outcome": "The protocol uses “{column}”, which may give the outcome away.",
    "not_handed_over": "The protocol carries an alarm, so the files of the hand-over hold no rules. Keep it as a "
    "version and approve that, or use --accept-alarms.",
    "too_large_to_hand_over": (
        "With {count:step}, the protocol is too large for this file. Choose a card, a tree or an earlier layer."
    ),
}
