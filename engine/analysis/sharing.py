"""The protocol on show, ready to save or to apply."""

from dataclasses import replace

import numpy as np

from engine.model.analysis import Analysis
from engine.model.cohort import pool_rare
from engine.model.costs import CostMatrix
from engine.model.messages import Notice
from engine.model.metrics import Metrics
from engine.model.protocol import Protocol
from engine.model.table import name_key
from engine.model.versions import Promise, SharedProtocol
from engine.use.baseline import baseline


def shared_protocol(analysis: Analysis) -> SharedProtocol:
    """The protocol on show, with the terms under which it is saved and applied.

    A kept version has its own terms and promises, whatever has been run since.
    """
    return version.shared if (version := analysis.shown_version) else present_terms(analysis)


def terms_of(analysis: Analysis, protocol: Protocol) -> SharedProtocol:
    """Any protocol that the analysis holds, with its terms.

    Only the one on show and the versions have actions and promises.
    """
    if protocol is analysis.protocol:
        return shared_protocol(analysis)
    versions = analysis.study.review.versions
    kept = next((version.shared for version in versions if version.protocol is protocol), None)
    return kept or replace(without_promise(present_terms(analysis), protocol), actions={})


def without_promise(shared: SharedProtocol, protocol: Protocol) -> SharedProtocol:
    """The same terms for other rules, of which the figures say nothing."""
    return replace(shared, protocol=protocol, held_out=None, stated_promise=None, endings=())


def without_rare_illnesses(shared: SharedProtocol) -> SharedProtocol:
    """The terms as a file may give them. An illness with too few patients to show would show at the endings too."""
    held_out, promise = shared.held_out and _pooled(shared.held_out), shared.stated_promise
    if promise:
        inherited = promise.inherited and _pooled(promise.inherited)
        promise = replace(promise, figures=_pooled(promise.figures), inherited=inherited)
    pooled = replace(shared, held_out=held_out, stated_promise=promise)
    return shared if pooled == shared else replace(pooled, endings=())


def _pooled(figures: Metrics) -> Metrics:
    """With the patients of pooled illnesses counted under the commonest of them, and no sensitivity for any."""
    if not (pooled := pool_rare([figures.cases], figures.differential.illnesses)):
        return figures
    host = max(pooled, key=figures.cases.__getitem__)
    moved = np.eye(len(figures.cases), dtype=int)[[host if at in pooled else at for at in range(len(figures.cases))]]
    return replace(
        figures,
        counts=tuple(map(tuple, (np.array(figures.counts) @ moved).tolist())),
        effective=tuple((np.array(figures.cases, dtype=float) @ moved).tolist()),
        sensitivities=tuple(None if at in pooled else share for at, share in enumerate(figures.sensitivities)),
    )


def present_promise(analysis: Analysis) -> Promise:
    """The soundest figures that the analysis has of the protocol on show."""
    result = analysis.recommended
    if analysis.basis != "held out" and (second := analysis.second_file_figures):
        return Promise(second, "second file", result.inherited)
    return Promise(result.metrics, analysis.basis, result.inherited)


def present_terms(analysis: Analysis) -> SharedProtocol:
    """The protocol on show under the study's terms. Figures that flatter it are promised only by an approval."""
    promise, outcome = present_promise(analysis), name_key(analysis.study.outcome)
    costs, differential = analysis.study.verdict_costs, analysis.differential
    choices = (choice for choice in analysis.study.reading.columns if name_key(choice.name) == outcome)
    return SharedProtocol(
        made_with=analysis.version,
        outcome=analysis.study.outcome,
        positive=analysis.study.positive or differential.diagnoses[differential.has_normal :],
        protocol=analysis.protocol,
        costs=analysis.study.costs,
        cost_matrix=costs if isinstance(costs, CostMatrix) else None,
        tariff=analysis.cohort.tariff,
        currency=analysis.study.review.style.currency,
        patients=len(analysis.cohort),
        data_sha256=analysis.sha256,
        held_out=promise.figures if promise.basis == "held out" else None,
        stated_promise=promise if promise.basis in ("corrected", "second file") else None,
        unknown_outcomes=tuple(code for choice in choices for code in choice.missing_codes),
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
