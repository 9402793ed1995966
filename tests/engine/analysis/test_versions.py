from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest

from engine.analysis import versions
from engine.analysis.review import revise
from engine.analysis.sharing import shared_protocol
from engine.files.project import load_project
from engine.model.messages import InputError
from engine.presentation.answer.summary import headline
from engine.presentation.sections import PAGES
from engine.protocols.editing import without_step
from tests.kit import heart

TODAY = date(2027, 3, 1)


def test_an_approved_version_is_locked():
    _, analysis = heart()
    review = versions.with_shown_kept(analysis.study.review, analysis, "One", TODAY)
    with pytest.raises(InputError, match="before"):
        versions.approved(review, "One", "us", date(2027, 2, 28))
    review = versions.approved(review, "One", "us", TODAY)
    changes = ((versions.described, "Two", ""), (versions.approved, "them", TODAY), (versions.without_version,))
    for change, *arguments in changes:
        with pytest.raises(InputError, match="locked"):
            change(review, "One", *arguments)
    assert [name for name, _ in versions.usable_protocols(review, analysis)] == [
        "Recommended protocol",
        "One (approved)",
    ]


@pytest.mark.parametrize("kept", [False, True])
def test_an_edit_is_not_called_recommended_nor_held_out(kept):
    table, analysis = heart()
    review = replace(analysis.study.review, edited=without_step(analysis.protocol, 0, analysis.cohort))
    edited = revise(analysis, table, review)
    if kept:
        edited = revise(edited, table, versions.with_shown_kept(review, edited, "Mine", TODAY))
    shared = shared_protocol(edited)
    assert (shared.held_out, shared.promise.basis) == (None, "corrected") and shared.endings
    pages = [page.blocks(edited) for page in PAGES if page.blocks]
    text = f"{headline(edited)} {versions.shown_name(edited)} {pages}".lower()
    assert "recommend" not in text and "who end there (held out" not in text


def test_the_edit_of_an_old_project_becomes_one_version():
    project = load_project(Path(__file__).parents[2] / "samples" / "project-1-edit.triwise")
    review = versions.with_edit_kept(project.study.review, project.analysis, TODAY)
    assert review.edited is None and [version.protocol for version in review.versions] == [project.analysis.protocol]
    again = replace(review, edited=project.study.review.edited)
    assert versions.with_edit_kept(again, project.analysis, TODAY) == review
