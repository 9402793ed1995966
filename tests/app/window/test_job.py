"""The main job, and what can come between pressing Run and holding the report."""

import csv
import threading
from dataclasses import replace
from pathlib import Path

import pytest
from PySide6.QtGui import QDesktopServices

from app.state import tasks
from engine.model.costs import Costs
from engine.model.messages import InputError
from tests.app.user import pdf_text


def test_from_a_spreadsheet_to_the_committee_pack(user):
    user.click(user.window.welcome.open, user.copy_of("heart.csv"))
    assert (user.study.outcome, user.study.positive) == ("diagnosis", ("disease",))
    assert [label.whole for label in user.steps.costs.headings] == ["disease", "healthy"]
    user.click(user.steps.prices)
    user.command("Import prices", user.copy_of("heart.prices.csv"))
    user.type_costs(false_negative="3000")
    user.type(user.steps.costs.cells["false_positive"], "800", enter=False)
    analysis = user.run()
    assert analysis.costs == Costs(false_positive=800, false_negative=3000, defer_positive=750, defer_negative=200)
    assert len(analysis.cohort.tariff.prices) == 13
    assert user.space.page == "answer"
    assert user.space.results.isVisible()

    user.click(user.space.export, user.folder)
    user.click(user.space.export, user.folder)
    pack, again = sorted(user.folder.glob("pack-*"))
    assert again.name == f"pack-{analysis.protocol.identifier}-2" and not (pack / "patients.csv").exists()
    assert {"report.pdf", "bedside-card.pdf", "layers.csv", "comparison.csv"} <= {each.name for each in pack.iterdir()}
    assert f"{analysis.recommended.held_out.cost.value:,.2f}" in pdf_text(pack / "report.pdf")
    user.command("Patient lists", user.folder)
    with (user.folder / "patients.csv").open(encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == 303


def test_the_biopsy_example_runs_and_owns_up_to_its_prices(user):
    user.click(user.window.welcome.examples[2])
    user.command("Prices")
    assert "made up" in user.space.prices.note.text()
    user.run()
    user.command("Report as PDF", user.folder / "report.pdf")
    assert "made up" in " ".join(pdf_text(user.folder / "report.pdf").split())


@pytest.fixture
def held(heart, monkeypatch, qtbot):
    """Starts a second run, which shows a preview and then waits to be cancelled or to fail."""
    first, fail = heart.run(), threading.Event()

    def analyse(table, study, preview, progress):
        preview(replace(first, study=study, finished=False))
        while not fail.wait(0.005):
            progress("Validating", 0.5)
        raise InputError("Too few cases.")

    def start():
        monkeypatch.setattr(tasks, "analyse", analyse)
        heart.click(heart.steps.run, wait=False)
        qtbot.waitUntil(lambda: heart.steps.activity.stage.text() == "Validating…")
        assert not heart.document.analysis.finished and not heart.document.fresh
        return fail

    return start


def test_cancel_takes_the_preview_down_and_leaves_the_old_result_stale(heart, held):
    first = heart.document.analysis
    heart.type_costs(false_negative="9000")
    held()
    heart.click(heart.steps.activity.cancel)
    assert heart.document.analysis is first and heart.document.stale
    assert heart.steps.run.isVisible() and not heart.steps.activity.isVisible()


def test_work_that_waits_behind_a_run_is_announced(heart, held):
    held()
    heart.command("Save project", heart.folder / "study.triwise", wait=False)
    assert heart.steps.activity.queue.isVisible() and "Saving study.triwise" in heart.steps.activity.queue.text()
    heart.command("Cancel")
    assert (heart.folder / "study.triwise").exists() and heart.steps.activity.queue.isHidden()


def test_an_export_can_be_opened_until_there_is_other_news(heart, monkeypatch):
    opened, status_bar = [], heart.window.status_bar
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: not opened.append(Path(url.toLocalFile())))
    heart.run()
    heart.command("Protocol file", heart.folder / "protocol.json")
    heart.click(status_bar.open)
    assert opened == [heart.folder / "protocol.json"]
    heart.command("Undo")
    assert status_bar.open.isHidden()


def test_the_keys_reach_every_page(heart):
    heart.run()
    results = heart.space.results
    for key in results.keys[1:]:
        heart.command("Next page")
        assert results.pages[key].isVisible()
    assert heart.window.focusWidget() is heart.space.tabs
    heart.command("Next page")
    assert heart.space.in_use.one.isVisible() and not heart.steps.isVisible()
    heart.command("Prices")
    heart.command("Previous page")
    assert heart.space.data.as_read.isVisible()


def test_a_new_run_opens_at_the_top_of_its_answer(heart):
    heart.run()
    bar = heart.space.results.pages["answer"].view.verticalScrollBar()
    bar.setValue(bar.maximum())
    heart.command("Evidence")
    assert bar.value() > 0
    heart.run()
    assert (heart.space.page, bar.value()) == ("answer", 0)


def test_a_protocol_file_is_used_without_a_study(heart):
    heart.run()
    heart.command("Protocol file", heart.folder / "ours.json")
    heart.command("Close", "Don't save")
    heart.command("New patients and the audit")
    page = heart.space.in_use
    assert not page.tabs.isEnabled()
    heart.click(page.open_protocol, heart.folder / "ours.json")
    assert page.one.isVisible() and page.one.fields and heart.document.source is None
    heart.command("Close")
    assert heart.window.welcome.isVisible()


def test_the_options_say_whether_the_results_include_them(heart):
    heart.run()
    heart.options("Further checks")
    options = heart.space.options
    assert not options.effect.isVisible()
    heart.pick("Subgroups", "sex")
    heart.click(options.see)
    assert heart.space.results.pages["safety"].isVisible()
    heart.options("Safety")
    heart.type("Least sensitivity", "90")
    assert "Run again" in options.effect.text() and not options.see.isVisible()


def test_a_failed_run_takes_the_preview_down_and_says_why(heart, held):
    first = heart.document.analysis
    held().set()
    heart.wait()
    assert heart.document.analysis is first
    assert heart.steps.message.text() == "Too few cases."


def test_a_cancelled_run_keeps_the_layer_that_was_picked(heart, held):
    heart.document.edit_review("layer", layer=2)
    heart.wait()
    held()
    heart.command("Cancel")
    assert heart.study.review.layer == 2 and heart.document.fresh


def test_a_new_run_drops_the_picked_layer_and_undo_brings_it_back(heart):
    heart.run()
    heart.document.edit_review("layer", layer=2)
    assert "picked_layer" not in heart.run().results
    heart.command("Undo")
    assert "picked_layer" in heart.document.analysis.results and heart.document.fresh


def test_closing_during_a_real_run_is_clean(heart, qtbot):
    heart.document.edit("a long run", folds=50, method="best")
    with qtbot.waitSignal(heart.document.worker.progressed, timeout=60_000):
        heart.click(heart.steps.run, wait=False)
    assert heart.document.running
    heart.command("Quit", "Don't save")
    qtbot.waitUntil(heart.window.isHidden)
    assert heart.document.analysis is None
    assert not list(heart.window.home.recovery.glob("*"))


def test_a_preview_is_not_exported(heart, held):
    held()
    heart.command("Committee pack", wait=False)
    assert "still running" in heart.told


def test_a_stale_result_asks_for_a_rerun_even_if_the_change_is_not_confirmed(heart):
    heart.run()
    heart.type(heart.steps.costs.cells["false_negative"], "9000", enter=False)
    heart.command("Patient lists", "Run again")
    assert "out of date" in heart.told
    assert heart.document.fresh and heart.document.analysis.costs.false_negative == 9000


def test_an_export_has_the_title_that_is_still_being_typed_and_warns_of_what_no_font_draws(heart):
    heart.run()
    heart.options("Report")
    heart.type("Title", "Chest pain <b>&", enter=False)
    heart.field("Title").line.insert(" \u0379")
    heart.command("Report as PDF", heart.folder / "report.pdf")
    assert "Chest pain <b>&" in pdf_text(heart.folder / "report.pdf")
    assert "U+0379" in heart.prompts.asked[-1]


def test_an_export_never_overwrites_the_input_and_asks_about_other_files(user):
    source = user.copy_of("heart.csv").rename(user.folder / "patients.csv")
    before = source.read_bytes()
    user.command("Open", source)
    user.type_costs(false_negative="9", false_positive="2")
    user.document.edit("a quick run", folds=0, method="layers")
    user.run()
    user.command("Patient lists", user.folder)
    assert "is an input" in user.told
    user.command("Close", "Save", user.folder / "study.triwise")
    user.command("Open", user.folder / "study.triwise")
    user.command("Patient lists", user.folder)
    assert "is an input" in user.told and source.read_bytes() == before

    (out := user.folder / "out").mkdir()
    (out / "layers.csv").write_text("mine")
    user.command("Patient lists", out, "Cancel")
    assert [each.read_text() for each in out.iterdir()] == ["mine"]
    user.command("Patient lists", out, "Replace")
    assert "alpha" in (out / "layers.csv").read_text(encoding="utf-8")


def test_an_earlier_exports_table_is_not_removed_unasked(heart):
    heart.run()
    (old := heart.folder / "stability.csv").write_text("test,chosen\nage,1\n", encoding="utf-8-sig")
    heart.command("Patient lists", heart.folder, "Cancel")
    assert "stability.csv, so that will be removed" in heart.told and old.exists()
    heart.command("Patient lists", heart.folder, "Replace")
    assert not old.exists()


def test_the_card_and_the_protocol_are_exported_alone_and_the_protocol_opens_again(heart):
    first_test = heart.run().protocol.measures[0].title
    heart.command("Bedside card", heart.folder / "card.pdf")
    assert first_test in pdf_text(heart.folder / "card.pdf")
    heart.command("Protocol file", heart.folder / "ours.json")
    heart.command("Open", heart.folder / "ours.json")
    assert heart.space.in_use.isVisible() and heart.space.in_use.name.text() == "ours.json"
    (heart.folder / "ours.json").write_text("{")
    heart.command("Answer")
    heart.command("Open", heart.folder / "ours.json")
    assert "ours.json" in heart.space.in_use.message.text()
    assert heart.document.fresh
