from dataclasses import replace

from app.panels.patients.page import AUDIT
from engine.files.protocol import load_protocol
from engine.model.study import PracticeForm, PracticeStep
from tests.app.panels.results.desk import ONE_STEP, TREE, cells, choose, enter, press, settle, simulated, ten
from tests.app.user import pdf_text


def grids(page):
    return {view.title.text(): cells(view.table) for view in page.view.views if hasattr(view, "table")}


def test_learn_edit_compare_approve_save_reopen_export_and_audit(user):
    inputs, _ = simulated()
    document, results = user.document, lambda key: user.space.results.show_tab(key)
    document.open(inputs)
    document.edit("actions", review=replace(user.study.review, actions={"rule out": "discharge"}))
    user.wait()
    learned = user.run()

    page = results("versions")
    user.click(page.keep)
    user.type(page.form.name, "Winter <b>")
    user.click(page.form.approve)
    assert "who approved" in page.form.refusal.text()
    user.type(page.form.by, "the committee")
    user.click(page.form.approve, "Cancel")
    assert "against the advice" in user.told and user.study.review.versions[0].approval is None
    user.click(page.form.approve, "Approve against the advice")
    assert not (page.form.name.isEnabled() or page.form.delete.isEnabled() or page.form.approve.isVisible())
    assert document.analysis.recommended.held_out == learned.recommended.held_out
    (approved,) = user.study.review.versions

    user.click(page.form.copy)
    user.click(results("edit").remove)
    edit = document.analysis.protocol.identifier
    assert edit != approved.protocol.identifier and document.analysis.recommended.endings != approved.shared.endings
    page = results("versions").comparison
    user.wait()
    assert ["Identifier", edit, learned.protocol.identifier] in grids(page)["What differs in the rules"]

    (user.folder / "later.csv").write_bytes(b"\n".join(inputs.source.data.splitlines()[:150]))
    user.command("Replace data", user.folder / "later.csv")
    document.edit("other choices", method="threshold", folds=0)
    document.edit_review("actions", actions={})
    assert user.run().protocol.identifier not in (edit, approved.protocol.identifier)
    user.command("Save project as", user.folder / "study.triwise")
    user.command("Close")
    user.command("Open", user.folder / "study.triwise")
    kept, copy = user.study.review.versions
    assert kept == approved and (copy.protocol.identifier, copy.shared.held_out, copy.approval) == (edit, None, None)

    page = results("versions")
    page.select(0)
    user.click(page.form.use)
    assert not document.analysis.held_out and "approved" in user.space.results.in_use.whole
    user.command("Committee pack", user.folder / "pack")
    user.click(page.form.export, user.folder)
    for folder in (*(user.folder / "pack").iterdir(), user.folder / f"protocol-{learned.protocol.identifier}"):
        assert load_protocol(folder / "protocol.json") == approved.shared
        card = " ".join(pdf_text(folder / "bedside-card.pdf").split())
        assert all(text in card for text in ("Winter <b>", "approved by the committee", "discharge", "Risk"))
        assert all(learned.protocol.identifier in text for text in (card, (folder / "protocol.sql").read_text()))
    assert approved.shared.held_out == learned.recommended.held_out
    assert (copy.shared.patients, len(document.analysis.cohort)) == (200, 149)

    user.command("In use")
    page = user.space.in_use
    user.pick(page.choice, next(name for name in map(page.choice.itemText, range(3)) if "Winter" in name))
    page.tabs.setCurrentIndex(AUDIT)
    page.many.open(user.folder / "later.csv")
    user.wait()
    user.click(page.many.save_audit, user.folder / "audit")
    audit = " ".join(pdf_text(user.folder / "audit" / "audit.pdf").split())
    assert (
        learned.protocol.identifier in audit
        and "149" in audit
        and "Promised" in audit
        and "went against the advice" in audit
    )


def test_the_comparison_counts_and_lists_the_patients_who_change(qtbot, pane_of, document):
    pane = pane_of(*ten(ONE_STEP))
    document.edit_review("practice", practice_form=PracticeForm((PracticeStep("a", "< 6", ">= 6"),)))
    settle(qtbot, document)
    page = pane.show_tab("versions").comparison
    assert [side.currentText() for side in page.sides] == ["Edited protocol", "Recommended protocol", "nothing"]
    choose(page.sides[1], "Current practice")
    settle(qtbot, document)
    found = grids(page)
    assert found["Verdicts that change"] == [["Rule in → rule out", "2 (0 positive)"]]
    assert [row[:5] for row in found["Whose verdict changes: 2 patients"]] == [
        ["5", "negative", "rule in", "rule out", "p4"],
        ["11", "negative", "rule in", "rule out", "p10"],
    ]


def test_a_name_in_use_is_refused_and_a_deletion_undone(qtbot, pane_of, document):
    pane = pane_of(*ten(TREE))
    press(qtbot, pane.show_tab("edit").keep)
    settle(qtbot, document)
    page = pane.pages["versions"]
    assert not page.keep.isEnabled()
    for button in (page.back, page.keep):
        press(qtbot, button)
        settle(qtbot, document)
    enter(qtbot, page.form.name, "version  1")
    assert "already" in page.form.refusal.text() and page.form.name.text() == "Version 2"
    press(qtbot, page.form.delete)
    settle(qtbot, document)
    assert document.fresh and len(document.study.review.versions) == 1
    document.undo()
    settle(qtbot, document)
    assert document.analysis.shown_version.name == "Version 2"


def test_a_version_outlives_a_test_that_it_reads(qtbot, pane_of, document):
    pane = pane_of(*ten(TREE))
    document.edit("tests", ignore=(*document.study.ignore, "b"))
    document.run()
    settle(qtbot, document)
    page = pane.show_tab("versions")
    press(qtbot, page.form.use)
    assert "“b”" in page.form.refusal.text() and document.fresh and not document.study.review.version
    page = pane.show_tab("versions").comparison
    settle(qtbot, document)
    assert list(grids(page)) == ["What differs in the rules"]


def test_one_click_on_the_menu_uses_a_protocol_with_its_own_risks(qtbot, pane_of, document):
    inputs, analysis = simulated()
    layers = analysis.results["layers"]
    other = replace(layers, name="safest")
    analysis = replace(
        analysis, methods=tuple(other if result.name == "safest" else result for result in analysis.methods)
    )
    pane = pane_of(inputs, analysis)
    table = pane.show_tab("alternatives").view.views[0].table
    assert table.selected == 0
    table.selectRow([row[0] for row in cells(table)].index("Safest"))
    settle(qtbot, document)
    picked = document.analysis.recommended
    assert picked.held_out == layers.held_out and picked.protocol.identifier == layers.protocol.identifier
    assert picked.endings and picked.endings != analysis.recommended.endings
    assert "flatter" in pane.show_tab("answer").view.views[0]._warning.text()
    document.undo()
    settle(qtbot, document)
    assert table.selected == 0 and document.analysis.protocol == analysis.protocol
