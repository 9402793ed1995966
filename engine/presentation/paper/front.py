"""The two pages that a committee reads."""

from dataclasses import replace

from engine.model.analysis import Analysis
from engine.presentation import advice, protocols, summary, year
from engine.presentation.blocks import Block, Bullets, Text
from engine.presentation.counts import counts_grid
from engine.presentation.missed import missed_grid
from engine.presentation.versions import day_text
from engine.presentation.words import comparator_name, outcome_text, percent


def front_blocks(analysis: Analysis) -> tuple[Block, ...]:
    return (
        _question(analysis),
        _advice(analysis),
        Text(f"{summary.short_plan(analysis)} {summary.per_patient(analysis)}"),
        replace(counts_grid(analysis), note=summary.safety_line(analysis.recommended.metrics)),
        *missed_grid(analysis),
        *protocols.hardest_grid(analysis, on_paper=True),
        year.change_grid(analysis),
        summary.caveats(analysis),
        Text(advice.RULE, "note"),
        _protocol(analysis),
    )


def sign_off(analysis: Analysis) -> tuple[tuple[str, str], ...]:
    """An approval on record is filled in, all but the signature."""
    approval = analysis.shown_version and analysis.shown_version.approval
    decision, name, day = ("Approved", approval.by, day_text(approval.on)) if approval else ("", "", "")
    decision += " against the advice" * bool(approval and approval.against)
    return ("Decision", decision), ("Name and role", name), ("Signature", ""), ("Date", day)


def _question(analysis: Analysis) -> Text:
    study, (people, cases) = analysis.study, analysis.cohort.people
    outcome = outcome_text(study.outcome, study.positive)
    question = f"Should this protocol be used to look for {outcome}, rather than {comparator_name(analysis)}?"
    if not analysis.protocol.tests:
        question = f"Should any of these tests be used to look for {outcome}?"
    positive = f"{cases:,} ({percent(cases / people)}) were positive"
    if prevalence := analysis.cohort.prevalence:
        return Text(
            f"{question} Of the past patients, {positive}. Counts of patients are theirs; every cost, share and risk "
            f"holds at the stated prevalence of {percent(prevalence)}."
        )
    if analysis.cohort.weight is None:
        return Text(f"{question} Of the past patients, {positive}.")
    metrics = analysis.recommended.metrics
    return Text(
        f"{question} Of those with a firm diagnosis, {positive}. The figures below are weighted to stand for all "
        f"the patients, of whom about {percent(metrics.positives / metrics.patients)} were."
    )


def _advice(analysis: Analysis) -> Bullets:
    found = advice.advise(analysis)
    reasons = (*(alarm.text for alarm in found.alarms), *advice.reason_texts(analysis, found))
    kind = "Advice" if analysis.recommended.name in ("edited", "version") else "Recommendation"
    return Bullets(f"{kind}: {found.level}", reasons, lead=advice.NEXT_STEPS[found.level])


def _protocol(analysis: Analysis) -> Block:
    picture = protocols.picture(analysis, analysis.protocol)
    return picture if isinstance(picture, Text) else replace(picture, title="The protocol")
