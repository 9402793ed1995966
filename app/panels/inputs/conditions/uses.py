"""The editor, set up for each of its uses."""

from functools import partial

from app.panels.inputs.conditions.editor import ConditionEditor
from app.panels.inputs.conditions.line import Measures
from app.panels.inputs.conditions.rows import ConditionRow, FormulaRow, VerdictRow
from app.state import edits
from app.state.document import Document, Setting, setting_at
from engine.model.costs import VERDICTS
from engine.model.study import Study


def _measures(document: Document, *, tests_only: bool) -> Measures:
    return lambda: edits.readable(document.inputs, tests_only=tests_only)


def eligibility(document: Document) -> ConditionEditor:
    row = partial(ConditionRow, _measures(document, tests_only=False), "Everyone; or such as age >= 18")
    return ConditionEditor(setting_at(document, "only_if", "who it is for"), "eligibility", row)


def verification(document: Document) -> ConditionEditor:
    row = partial(ConditionRow, _measures(document, tests_only=False), 'Everyone; or such as biopsy = "done"')
    return ConditionEditor(setting_at(document, "verified_if", "who was verified"), "verification", row)


def red_flags(document: Document) -> ConditionEditor:
    setting = Setting(document, "red flags", edits.red_flags, edits.with_red_flags)
    row = partial(VerdictRow, _measures(document, tests_only=True), 'such as ecg = "ischaemic"', edits.RED_FLAGS)
    return ConditionEditor(setting, "red flag", row, "Add a red fla&g")


def practice_rules(document: Document) -> ConditionEditor:
    setting = Setting(document, "today's rules", edits.practice_rules, edits.with_practice_rules)
    verdicts = [(f"{verdict.capitalize()} if", verdict) for verdict in VERDICTS]
    row = partial(VerdictRow, _measures(document, tests_only=True), "such as [troponin 0h] < 5 and age < 65", verdicts)
    return ConditionEditor(setting, "practice", row, "Add a r&ule")


def derived_tests(document: Document) -> ConditionEditor:
    def put(study: Study, tests: tuple[edits.DerivedTest, ...]) -> Study:
        columns = document.table.columns if document.table else ()
        return edits.with_derived_tests(study, tests, [column.name for column in columns])

    setting = Setting(document, "derived tests", edits.derived_tests, put)
    row = partial(FormulaRow, _measures(document, tests_only=False), "such as [troponin 3h] - [troponin 0h]")
    return ConditionEditor(setting, None, row, "Add a &derived test")
