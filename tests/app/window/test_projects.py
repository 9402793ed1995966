import shutil
from dataclasses import replace

from app.state import tasks
from tests.app.user import pdf_text


def test_a_project_reopens_without_a_run_and_gives_the_same_report(heart, start_window, qtbot, monkeypatch):
    heart.document.edit("validation", folds=3)
    heart.run()
    heart.command("Report as PDF", heart.folder / "before.pdf")
    heart.command("Save project", project := heart.folder / "study.triwise")
    assert "patient data" in heart.window.statusBar().currentMessage()
    assert not heart.window.isWindowModified()
    heart.command("Quit")
    assert heart.window.isHidden()

    monkeypatch.delattr(tasks, "analyse")
    later = start_window()
    later.click(later.window.welcome.recent[0])
    assert later.document.path == project and later.study == heart.study
    assert later.space.page == "answer" and not later.document.dirty
    later.command("Report as PDF", later.folder / "after.pdf")
    assert pdf_text(later.folder / "after.pdf") == pdf_text(later.folder / "before.pdf")


def test_a_stale_result_is_still_stale_when_reopened(heart):
    heart.run()
    heart.type_costs(false_negative="7000")
    heart.command("Close", "Save", project := heart.folder / "study.triwise")
    assert heart.window.welcome.isVisible()
    heart.command("Open", project)
    assert heart.document.stale and heart.steps.costs.cells["false_negative"].text() == "7000"


def test_unsaved_work_survives_a_cancelled_question_and_a_failed_save(heart):
    heart.command("Quit", "Cancel")
    assert "patient data" in heart.told
    (heart.folder / "taken.triwise").mkdir()
    heart.command("Quit", "Save", heart.folder / "taken.triwise")
    assert "not saved" in heart.told
    assert heart.window.isVisible() and heart.document.dirty


def test_quitting_waits_for_a_save_in_progress(heart, qtbot):
    heart.command("Save project", project := heart.folder / "study.triwise", wait=False)
    heart.command("Quit")
    qtbot.waitUntil(heart.window.isHidden)
    assert tasks.open_project(project, print)[0].study == heart.study


def test_a_file_that_cannot_be_opened_leaves_the_work_alone(heart):
    study = heart.study
    for name in ("damaged.triwise", "empty.csv"):
        (heart.folder / name).write_bytes(b"")
        heart.command("Open", heart.folder / name, "Don't save")
        assert name in heart.told and heart.study is study


def test_work_is_recovered_after_a_crash_but_not_taken_from_a_living_window(heart, start_window, qtbot):
    heart.type_costs(false_negative="4321")
    heart.window.recovery.keep()
    heart.wait()
    other = start_window()
    other.window.begin(None)
    assert not other.prompts.asked

    # A crash leaves the copy, and no lock that a living program holds.
    (copy,) = heart.window.home.recovery.glob("*/")
    shutil.copytree(copy, copy.with_name("crashed"))
    heart.command("Quit", "Don't save")
    other.prompts.answers.append("Recover")
    other.window.begin(None)
    other.wait()
    assert other.study.costs.false_negative == 4321 and other.document.dirty

    other.command("Save project", other.folder / "study.triwise")
    qtbot.waitUntil(lambda: not list(other.window.home.recovery.glob("*/")))


def test_replacing_the_data_keeps_the_study_and_lists_what_changed(heart):
    heart.run()
    study, lines = heart.study, heart.copy_of("heart.csv").read_text().splitlines()
    later = heart.folder / "next quarter.csv"
    later.write_text("\n".join([lines[0].replace("chol", "cholesterol"), *lines[1:200]]))
    heart.command("Replace data", later)
    assert "“chol”" in heart.told and "“cholesterol”" in heart.told
    kept = replace(study, directions={test: way for test, way in study.directions.items() if test != "chol"})
    assert len(heart.document.table) == 199 and heart.study == kept and heart.document.stale
    heart.command("Undo")
    assert len(heart.document.table) == 303 and heart.document.fresh


def test_saving_over_a_colleagues_changes_offers_a_copy(heart, start_window):
    heart.command("Save project", project := heart.folder / "study.triwise")
    colleague = start_window()
    colleague.command("Open", project)
    colleague.type_costs(false_negative="7000")
    colleague.command("Save project")
    heart.type_costs(false_negative="9000")
    heart.command("Save project", "Cancel")
    assert heart.document.dirty
    heart.command("Save project", "Save a copy…", copy := heart.folder / "copy.triwise")
    assert [tasks.open_project(path, print)[0].study for path in (project, copy)] == [colleague.study, heart.study]
    assert colleague.study != heart.study and not heart.document.dirty
