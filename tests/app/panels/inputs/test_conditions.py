"""The editor of conditions, in each of its uses."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from app.panels.inputs.options.practice import Practice
from engine.model.study import Derived, Label, PracticeRule

# age, pain, marker, diagnosis
ROWS = ["70,severe,9,disease"] * 6 + ["70,mild,,disease"] * 2 + ["40,mild,7,disease"] + ["70,mild,1,healthy"] * 5
ROWS += ["40,none,2,healthy"] * 10 + ["10,none,,healthy"] * 3
TABLE = "\n".join(["age,chest pain,marker,diagnosis", *ROWS])


@pytest.fixture
def ward(user):
    user.open_text(TABLE)
    user.type_costs(false_negative="2000", false_positive="400")
    user.document.edit("a quick run", folds=0, method="card")
    return user


def test_a_red_flag_is_counted_as_it_is_typed_and_refused_in_place(ward):
    ward.options("Safety")
    row = ward.add_row("red flags")
    ward.type(row.line, "marker >", enter=False)
    ward.wait()
    assert "not complete" in row.count.text() and not row.message.isVisible()
    QTest.keyClicks(row.line, " 5")
    ward.wait()
    assert row.count.text() == (
        "Met by 7 of 27 patients, with 7 of the 9 positive. A blank leaves it unknown for 5 patients (2 positive)."
    )
    assert ward.study.never_rule_out_if == ()
    ward.type(row.line, 'diagnosis = "disease"')
    assert "not a test" in row.message.text()
    ward.type(row.line, "marker > 5")
    ward.pick(row.verdict, "Rule in if")
    assert [flag.text for flag in ward.run().protocol.safeguards.rule_in_if] == ["marker > 5"]
    ward.options("Safety")
    ward.click(row.remove)
    assert ward.study.rule_in_if == () and ward.document.stale
    ward.command("Undo")
    assert ward.editor("red flags").rows[0].value == ("rule_in_if", "marker > 5") and ward.document.fresh


def test_a_condition_is_built_from_lists_and_completed(ward):
    ward.options("Safety")
    row = ward.add_row("red flags")
    builder = row.builder
    ward.type(builder.number, "65")
    ward.pick(builder.test, "chest pain")
    ward.pick(builder.level, "severe")
    ward.click(builder.insert)
    ward.pick(builder.word, "and")
    ward.pick(builder.test, "marker")
    ward.pick(builder.sign, "is below")
    ward.type(builder.number, "2,5")
    assert ward.study.never_rule_out_if == ('(age >= 65 or [chest pain] = "severe") and marker < 2.5',)
    assert row.count.text().startswith("Met by 5 of 27")
    ward.type(row.line, "pai", enter=False)
    for keys in ("", " = se"):
        QTest.keyClicks(row.line, keys)
        QTest.keyClick(row.line, Qt.Key.Key_Return)
    assert row.text == '[chest pain] = "severe"'


def test_today_s_rules_are_put_in_turn_and_end_in_referral(ward):
    ward.document.edit("blanks that are not estimated", past_blanks="unavailable")
    ward.run()
    ward.options("Current practice")
    practice = ward.window.findChild(Practice)
    ward.pick(practice.way, "As rules")
    ward.type(practice.rules.rows[0].line, "age < 50")
    second = ward.add_row("today's rules")
    ward.pick(second.verdict, "Rule in if")
    ward.type(second.line, "marker > 5")
    assert second.count.text().startswith("Met by 6 of 13") and practice.rest.text() == "7 patients (2 positive)"
    ward.click(second.up)
    assert ward.study.review.practice_form.rules[0] == PracticeRule("rule in", "marker > 5")
    counts = ward.document.analysis.results["current_practice"].training.counts
    assert ward.document.fresh and [tuple(pair) for pair in counts] == [(13, 0), (5, 2), (0, 7)]


def test_a_derived_test_is_kept_for_today_s_rule_through_renaming_and_new_data(ward):
    ward.options("Tests")
    row = ward.add_row("derived tests")
    ward.type(row.line, "age * marker")
    assert "a name" in row.message.text() and not ward.study.derived
    ward.type(row.name, "load")
    assert row.count.text().startswith("From 70 to 630, in 22 of 27")
    ward.pick(row.direction, "Worse: higher")
    ward.type(row.unit, "points")
    ward.type(row.name, "burden")
    assert ward.study.review.labels == {"burden": Label(unit="points")}
    assert ward.study.directions == {"burden": "higher"}
    row.private.click()
    assert not row.direction.isEnabled()
    assert "burden" not in ward.run().cohort.columns
    ward.command("Replace data", ward.folder / "patients.csv")
    study = ward.study
    assert (study.derived, study.ignore) == ((Derived("burden", "age * marker"),), ("burden",))
    assert not study.directions and ward.document.fresh


def test_eligibility_and_the_reference_standard_stand_beside_the_flow(ward):
    ward.click(ward.steps.diagnosis)
    patients = ward.space.data.patients
    ward.type(patients.standard.line, "angiography")
    ward.type(patients.eligible.rows[0].line, 'diagnosis = "disease"')
    assert "cannot depend on the outcome" in patients.eligible.rows[0].message.text()
    ward.type(patients.eligible.rows[0].line, "age >= 18")
    assert ("Not eligible", "−3") in patients.flow.rows
    ward.type(patients.verified.rows[0].line, "age > 30")
    assert patients.verified.rows[0].count.text().startswith("Met by 24 of 24")
    analysis = ward.run()
    assert len(analysis.cohort) == 24 and analysis.study.verified_if == "age > 30"
    assert analysis.study.review.style.reference_standard == "angiography"


def test_a_column_that_marks_who_was_verified_is_no_test_until_it_is_ticked(user):
    rows = (f"{row},{'no' if place % 5 == 4 else 'yes'}" for place, row in enumerate(ROWS))
    user.open_text("\n".join(["age,chest pain,marker,diagnosis,scanned", *rows]))
    user.click(user.steps.diagnosis)
    user.type(user.space.data.patients.verified.rows[0].line, 'scanned = "yes"')
    assert ("Not verified", "−5") in user.space.data.patients.flow.rows and "scanned" not in user.document.inputs.tests
    user.space.data.tabs.setCurrentIndex(0)
    user.space.data.columns.select("scanned")
    user.pick(user.space.data.columns.detail.role, "Test")
    assert "scanned" in user.document.inputs.tests


def test_tab_passes_through_rows_that_were_added(ward):
    ward.options("Safety")
    row = ward.add_row("red flags")
    ward.click(row.build)
    ward.field("Most spent on tests").setFocus()
    reached = []
    for _ in range(6):
        ward.window.focusNextChild()
        reached.append(ward.window.focusWidget())
    assert reached[:5] == [row.verdict, row.line, row.build, row.remove, ward.editor("red flags").add]
    assert reached[5].accessibleName() == "With no result"
