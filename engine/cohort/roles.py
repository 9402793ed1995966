"""Which columns are tests, which one names the patient, and which may be the outcome."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from engine.cohort.outcome import known_outcomes, outcome_counts, rows_known
from engine.expressions.formula import condition, truth
from engine.model.arrays import Ints
from engine.model.cohort import Cohort
from engine.model.costs import MOST_DIAGNOSES
from engine.model.messages import Answer, InputError, Progress, Question, no_progress, watched
from engine.model.study import Study
from engine.model.table import Column, Table, name_key
from engine.model.tariff import Price
from engine.model.versions import SharedProtocol
from engine.reading.values.columns import part_names
from engine.reading.values.ids import (
    holds_names,
    is_id_name,
    is_patient_id_name,
    may_name_patients,
    name_words,
    numbers_visits,
)
from engine.reading.values.suspects import as_confirmed

# A column that is read as two numbers, such as a blood pressure, is ignored and priced as one.


def parts_of(table: Table, name: str) -> tuple[str, ...]:
    """The names of the two tests into which the column of this name was split; none if it was not."""
    split = (column.name for column in table.columns if column.not_a_test == "split")
    return next((part_names(whole) for whole in split if name_key(whole) == name_key(name)), ())


def prices_of_parts(table: Table, prices: Sequence[Price]) -> Iterator[Price]:
    """The prices, with that of a split column given to each of its parts.

    The first part to be read pays for both. In a group with other tests, the second pays the price in the group.
    """
    priced = {name_key(price.test) for price in prices}
    for price in prices:
        if parts := parts_of(table, price.test):
            shared = price if price.group else replace(price, group=price.test, price_in_group=0.0)
            yield from (replace(shared, test=part) for part in parts if name_key(part) not in priced)
        else:
            yield price


# The roles.

_OUTCOME_NAMES = (
    re.compile(r"\b(outcome|diagnosis|diagnose|dx|target|label|gold standard|reference standard)\b|診断|诊断"),
    re.compile(r"^(class|disease|result|status|type|y|case|event|cancer|malignant)$"),
)
_YES = re.compile(
    r"1|y|yes|true|\+|pos|positive|present|abnormal|malignant|diseased?|sick|case|cancer|ja|oui|s[ií]|陽性|阳性"
)
_NO = re.compile(
    r"0|n|false|-|neg|negative|absent|normal|benign|healthy|controls?|well|nein|陰性|阴性|(no|non|not|none)\b.*"
)
_NOT_THE_VISIT = re.compile(
    r"birth|\bborn|\bd ?o ?b\b|\bb ?(?:day|date)|\bgeb|naiss|\bddn\b|\bnac|nasc|\bf ?nac|f[öø]d|urodz"
    r"|рожд|出生|生年|生日"
    r"|death|died|\bdod\b|sterbe|décès|死亡|\blmp\b|\bedd\b|\bdue\b|\b(?:last|prev|prior|next|follow|export|extract)"
)
_VISIT = re.compile(
    r"^(?:date|datum|fecha|data|day|date ?time|time ?stamp|日期|日付)$|visit|\bseen|admi[st]|arriv|attend|present"
    r"|encounter|triage|consult|exam|sampl|specimen|collect|draw|\btest|\bindex|aufnahme|besuch|untersuch|entnahme|prélèv"
    r"|entrée|ingreso|muestra|opname|就诊|入院|采样|受診|採血"
)
_CASE_OR_CONTROL = re.compile(r"\b(?:controls?|kontroll\w*|témoins?|controles)\b|对照|対照")
_MATCHING = re.compile(r"\b(?:match(?:ed|ing)? ?(?:id|set|pair|group)|pair ?(?:id|no)|case control)\b")
_LONGEST_STUDY = 25  # years; dates that spread wider are of birth, unless their name says otherwise
_SAME_ORDER = 0.95  # the correlation of two columns that put the patients in the same order of time
_FEWEST_MATCHED = 40  # cases; with fewer, exactly as many controls may well be chance
_MOST_OUTCOMES = MOST_DIAGNOSES + 1  # with one that means "not known"
_FEWEST_PATIENTS = 8
_MORE_THAN_CENTRES = 30  # distinct ids; folds of that many centres would do no harm
_FEWEST_COPIED = 5  # distinct rows that recur, below which they sway no figure


def found(table: Table, names: Iterable[str | None]) -> set[str]:
    """The table's own names for those of these that it has."""
    return {column.name for name in names if name and (column := table.find(name)) is not None}


def set_aside(table: Table, study: Study) -> set[str]:
    """The columns to which the study gives another role, or none."""
    practice = study.review.practice_column
    others = (study.outcome, study.date_column or "", study.patient_id or "", practice.column if practice else "")
    parts = (part for name in study.ignore for part in parts_of(table, name))
    return found(table, (*others, *study.ignore, *study.context, *parts)) | _verification_marks(table, study)


def _verification_marks(table: Table, study: Study) -> set[str]:
    """A column that only records who was verified is no test, unless the user prices or includes it."""
    if not study.verified_if.strip():
        return set()
    columns = {column.name: column for column in table.columns}
    try:
        verified = condition(study.verified_if, columns)
    except InputError:  # building the cohort says what is wrong with it
        return set()
    meets = truth(verified, columns) == 1
    wanted = found(table, (*study.include, *(price.test for price in study.prices), *study.rules.known))
    unpriced = (name for name in verified.inputs if name not in wanted)
    return {name for name in unpriced if study.prices or len(np.unique(columns[name].values[meets])) == 1}


def test_columns(table: Table, study: Study) -> tuple[Column, ...]:
    """Those that the reader proposes as tests or that the user includes, confirms or prices, less those set aside."""
    aside = set_aside(table, study)
    wanted = found(table, (*study.include, *(price.test for price in prices_of_parts(table, study.prices))))
    wanted |= {name for name in found(table, study.confirmed) if table.column(name).kind != "date"}
    return tuple(
        column
        for column in table.columns
        if column.name not in aside and (column.name in wanted or not column.not_a_test)
    )


test_columns.__test__ = False  # type: ignore[attr-defined]  # its name would make pytest collect it


def patient_id_column(table: Table, study: Study) -> Column | None:
    """The column that names the patient: the study's choice, or else the likeliest id without a role."""
    if study.patient_id is not None:
        return table.find(study.patient_id) if study.patient_id else None
    taken = found(table, (study.outcome, *study.include, *study.confirmed, *(price.test for price in study.prices)))
    ids = (column for column in table.columns if column.not_a_test == "id" and column.name not in taken)
    return min(filter(_tells_patients_apart, ids), key=_doubt, default=None)


def visit_dates(table: Table, study: Study) -> list[Column]:
    """The columns that may hold the date of the visit or sample, the likeliest first. More than one is a doubt."""
    if study.date_column is not None:
        return [table.column(study.date_column)] if study.date_column else []
    ages = [column for column in table.columns if column.kind == "number" and "age" in name_words(column.name).split()]
    dates = [
        column
        for column in table.columns
        if column.kind == "date" and column.missing <= len(table) / 2 and np.nanstd(column.values) > 0
        if not _NOT_THE_VISIT.search(name_words(column.name))
        if all(_correlation(column, age) > -_SAME_ORDER for age in ages)
    ]
    named = [column for column in dates if _VISIT.search(name_words(column.name))]
    dates = named or [column for column in dates if _years_spanned(column) <= _LONGEST_STUDY]
    ignored = found(table, study.ignore)
    dates = [column for column in dates if column.name not in ignored] or dates
    dates.sort(key=lambda column: (column.missing, np.nanmean(column.values), column.name))
    return dates[:1] + [column for column in dates[1:] if _correlation(column, dates[0]) < _SAME_ORDER]


def _correlation(first: Column, second: Column) -> float:
    both = ~np.isnan(first.values + second.values)
    pairs = np.array([first.values[both], second.values[both]])
    return float(np.corrcoef(pairs)[0, 1]) if both.any() and np.ptp(pairs, axis=1).all() else 0.0


def _years_spanned(dates: Column) -> int:
    first, last = (int(dates.label(day)[: len("yyyy")]) for day in np.nanquantile(dates.values, [0.05, 0.95]))
    return last - first


def date_questions(table: Table, study: Study) -> list[Question]:
    """A question if it is unclear which column dates the visit, and none otherwise."""
    dates = visit_dates(table, study)
    if len(dates) < 2 or not study.folds:
        return []
    answers = [Answer(f"“{column.name}”", "--date-column", (column.name,)) for column in dates]
    text = "Which column is the date of the visit or sample? The protocol is checked on the later patients."
    return [Question("date_column", text, (*answers, Answer("none of them", "--date-column", ("",))))]


def prevalence_questions(table: Table, study: Study, cohort: Cohort) -> list[Question]:
    """A question if the table looks like cases with chosen controls, and the study does not say whether it is."""
    if study.review.prevalence or study.consecutive or not cohort.differential.has_normal:
        return []
    outcome, (people, cases) = table.column(study.outcome), cohort.people
    is_matched = cases >= _FEWEST_MATCHED and (people - cases in (cases, 2 * cases) or len(set(cohort.cases)) == 1)
    has_controls = any(_CASE_OR_CONTROL.search(name_words(label)) for label in (outcome.name, *outcome.levels))
    if not (is_matched or has_controls or any(_MATCHING.search(name_words(column.name)) for column in table.columns)):
        return []
    text = (
        f"With {cases:,} positive and {people - cases:,} negative patients, this looks like cases with chosen "
        "controls. What share of the patients are positive where the protocol will be used?"
    )
    answers = (
        Answer("this percentage", "--prevalence", typed="PERCENT"),
        Answer("these are all who came", "--consecutive"),
    )
    return [Question("prevalence", text, answers)]


def id_of_new_patients(table: Table, shared: SharedProtocol) -> Column | None:
    """The column to copy beside the decisions: the past patients' id, else the likeliest that the protocol ignores."""
    if shared.patient_id and (column := table.find(shared.patient_id)):
        return as_confirmed(column)
    read = (shared.outcome, *(measure.name for measure in shared.protocol.measures))
    if column := patient_id_column(table, Study(include=read)):
        return column

    def likelihood(column: Column) -> tuple[bool, bool, int, bool]:
        """A few rows show no shape, so labels and long numbers count before those that may be results."""
        is_label = bool(column.levels) or bool(np.nanmin(column.values) >= 10_000)
        is_id = column.not_a_test == "id"
        return is_id and may_name_patients(column.name), is_id, len(np.unique(column.values)), is_label

    taken = found(table, (*read, *(price.test for price in shared.tariff.prices)))
    others = (as_confirmed(column) for column in table.columns if column.name not in taken)
    candidates = (
        column
        for column in others
        if column.kind in ("number", "category", "text") and not column.decimals and column.missing < len(table)
        if column.not_a_test == "id" or 2 * len(np.unique(column.values)) >= len(table)
    )
    return max(candidates, key=likelihood, default=None)


def _doubt(column: Column) -> tuple[bool, bool, bool]:
    """An id that never repeats beside one that does numbers the rows, and so does a bare "id" beside "patient_id"."""
    known = column.values[~np.isnan(column.values)]
    is_bare = name_words(column.name) in ("id", "record id")
    is_named = is_patient_id_name(column.name)
    return (is_bare or not is_named) and len(np.unique(known)) == len(known), not is_named, is_bare


def _tells_patients_apart(column: Column) -> bool:
    """False of a code for a site or a study, and where a filler such as 0 stands for many patients."""
    counts = np.unique(column.values[~np.isnan(column.values)], return_counts=True)[1]
    # "id" or "hospital id" may as well number the centres, where "patient id" cannot.
    of_a_person = re.search("pat|pt|subj|participant|person|mrn|患者|病人", column.name.lower())
    least = min(
        _FEWEST_PATIENTS if of_a_person or not is_id_name(column.name) else _MORE_THAN_CENTRES, counts.sum() / 4
    )
    if not len(counts) or len(counts) < (least if may_name_patients(column.name) else counts.sum()):
        return False
    if holds_names(column.name) and counts.max() == 1:  # no fold needs them, so they stay out of the exports
        return False
    return bool(counts.max() <= max(10 * np.median(counts), counts.sum() / (5 if of_a_person else 20)))


def number_patients(*keys: Ints | None) -> Ints | None:
    """A number for each row, equal where any of the keys joins two rows. None if all rows are different patients."""
    given = [key for key in keys if key is not None]
    if len(given) < 2:
        return given[0] if given else None
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = len(given[0])
    groups = np.concatenate([key + count * position for position, key in enumerate(given, 1)])
    links = np.ones(len(groups), dtype=bool), (np.tile(np.arange(count), len(given)), groups)
    parts = connected_components(coo_array(links, shape=(count * (len(given) + 1),) * 2), directed=False)[1]
    return np.unique(parts[:count], return_inverse=True)[1]


def rows_by_id(ids: Column | None) -> Ints | None:
    """A number for each row, equal for one id. A row without one stands alone. None if no id repeats."""
    if ids is None:
        return None
    keys = np.floor(ids.values) if ids.decimals and numbers_visits(ids.values) else ids.values
    distinct, person = np.unique(keys, return_inverse=True, equal_nan=False)
    return None if len(distinct) == len(person) else person


def copied_rows(tests: Sequence[Column], progress: Progress = no_progress) -> Ints | None:
    """A number for each row, equal for rows whose results are identical beyond what chance explains; or None.

    Rows that agree by chance have neighbours that differ in one test alone, and copies have none.
    """
    import pandas as pd

    def hashed(test: Column, rows: Ints | slice) -> np.ndarray:
        values = np.fmax(test.values[rows], -np.inf) + 0.0
        return pd.util.hash_array(pd.util.hash_array(values) + pd.util.hash_array(np.array([test.name], dtype=object)))

    def times(keys: np.ndarray) -> Ints:
        codes = pd.factorize(keys)[0]
        return np.bincount(codes)[codes]

    tests = [test for test in tests if not test.formula]
    keys = np.zeros(len(tests[0].values), np.uint64)
    for test in watched(tests, progress):
        keys += hashed(test, slice(None))
    _, first, pattern, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    if (recurring := np.count_nonzero(counts > 1)) < _FEWEST_COPIED:
        return None
    by_chance = np.zeros(len(first))  # the twins that each distinct row may be expected to have
    for test in watched(tests, progress):
        results = hashed(test, first)
        alike = times(results)
        expected = np.minimum((times(keys[first] - results) - 1) * alike / np.maximum(len(first) - alike, 1), 1)
        if recurring < 3 * expected.sum() + _FEWEST_COPIED:
            return None
        by_chance = np.maximum(by_chance, expected)
    alone = len(first) + np.arange(len(pattern))
    return np.unique(np.where(by_chance[pattern] < 0.5, pattern, alone), return_inverse=True)[1]


def propose_outcome(table: Table) -> str:
    """The likeliest outcome, or "": by its name, or of two values and either named as the file is or the last."""
    for pattern in _OUTCOME_NAMES:
        for column in reversed(table.columns):
            if pattern.search(name_words(column.name)) and 2 <= _value_count(column) <= _MOST_OUTCOMES:
                return column.name
    subject = f" {name_words(table.name.rsplit('.', 1)[0])} "
    namesakes = (column for column in table.columns if f" {name_words(column.name.split('(')[0])} " in subject)
    return next((column.name for column in (*namesakes, table.columns[-1]) if _value_count(column) == 2), "")


def _value_count(column: Column) -> int:
    return 0 if column.not_a_test else len(np.unique(column.values[~np.isnan(column.values)]))


def propose_normal(column: Column) -> str:
    """The one value that means "none of these", or "" if there is none or more than one."""
    normal = [label for label in known_outcomes(column) if _NO.fullmatch(name_words(label))]
    return normal[0] if len(normal) == 1 else ""


def propose_positive(column: Column) -> tuple[str, ...]:
    """By the values' meaning, or else the rarer of two. Empty if neither settles it."""
    if not 2 <= _value_count(column) <= _MOST_OUTCOMES:
        return ()
    counts = dict(outcome_counts(column.take(np.flatnonzero(rows_known(column)))))
    words = {label: label if label in ("+", "-") or label[1:].isdigit() else name_words(label) for label in counts}
    negative = [label for label in counts if _NO.fullmatch(words[label])]
    if 0 < len(negative) < len(counts):
        affirmed = [label for label in counts if _YES.fullmatch(words[label]) and column.kind != "number"]
        return tuple(affirmed or (label for label in counts if label not in negative))
    if affirmed := [label for label in counts if _YES.fullmatch(words[label]) and label != "1"]:
        return tuple(affirmed)
    return (min(counts, key=lambda label: (counts[label], label)),) if len(counts) == 2 else ()
