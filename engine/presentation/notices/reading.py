"""Notices about a file, its layout and its cells."""

from engine.presentation.notices.wording import Wording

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

WORDING: Wording = {
    "encoding": "The text was read as {encoding}. If letters look wrong, choose another encoding.",
    "sheet": "Sheet “{sheet}” was read. The workbook also has {others}.",
    "title_rows": "Skipped {count:row} above the header.",
    "second_header": "Skipped {count:row} of units or names under the header.",
    "empty_rows": "Skipped {count:row} with nothing in any cell.",
    "repeated_header": "Skipped {count:row} repeating the header.",
    "ruled_lines": "Skipped {count:row} of ruled lines.",
    "merged_cells": "A merged cell was taken to hold for all its rows, which filled in {count:row}. If such rows are "
    "one patient's, see that the patient id is chosen, so that they stay together in validation.",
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
