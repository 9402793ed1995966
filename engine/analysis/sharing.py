"""The protocol on show, ready to save or to apply."""

from dataclasses import replace

from engine.analysis.audit.baseline import baseline
from engine.model.analysis import Analysis
from engine.model.messages import Notice
from engine.model.protocol import Protocol
from engine.model.versions import SharedProtocol


def shared_protocol(analysis: Analysis) -> SharedProtocol:
    """A kept version has its own terms and promises, whatever has been run since."""
    return version.shared if (version := analysis.shown_version) else present_terms(analysis)


def terms_of(analysis: Analysis, protocol: Protocol) -> SharedProtocol:
    """Of any protocol that the analysis holds. Only the one on show and the versions have actions and promises."""
    if protocol is analysis.protocol:
        return shared_protocol(analysis)
    versions = analysis.study.review.versions
    kept = next((version.shared for version in versions if version.protocol is protocol), None)
    return kept or replace(present_terms(analysis), protocol=protocol, held_out=None, endings=(), actions={})


def present_terms(analysis: Analysis) -> SharedProtocol:
    return SharedProtocol(
        made_with=analysis.version,
        outcome=analysis.study.outcome,
        positive=analysis.study.positive,
        protocol=analysis.protocol,
        costs=analysis.costs,
        tariff=analysis.cohort.tariff,
        currency=analysis.study.review.style.currency,
        patients=len(analysis.cohort),
        data_sha256=analysis.sha256,
        held_out=analysis.recommended.held_out,
        endings=analysis.recommended.endings,
        actions=analysis.study.review.actions,
        recipe=analysis.study.recipe,
        baseline=baseline(analysis),
        patient_id=analysis.ids.name if analysis.ids else "",
        alarms=barring_alarms(analysis),
    )


def barring_alarms(analysis: Analysis) -> tuple[Notice, ...]:
    """What must be accepted before the protocol on show is used: a broken floor or direction, or a likely leak."""
    broken = (notice for notice in analysis.reviewed.notices if notice.code in ("floor_broken", "direction_broken"))
    return (*broken, *(Notice("reads_outcome", "warning", column=test) for test in leaks_used(analysis)))


def leaks_used(analysis: Analysis) -> tuple[str, ...]:
    """The protocol's tests that may give the outcome away. Blanks that follow it do too, unless they are imputed."""
    cohort, tests = analysis.cohort, analysis.protocol.tests
    used = {*tests, *cohort.tariff.orders(tests)}
    found = (
        notice.column
        for notice in cohort.notices
        if notice.code == "leak" or (notice.code == "blanks_by_outcome" and notice.column not in cohort.estimated)
    )
    return tuple(test for test in dict.fromkeys(found) if test in used)
