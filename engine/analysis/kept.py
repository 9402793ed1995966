"""A kept version's figures on the present patients."""

from dataclasses import replace

from engine.analysis.results import Scorer
from engine.model.analysis import Analysis, Result
from engine.model.messages import InputError
from engine.model.versions import Version


def check_scorable(version: Version, analysis: Analysis) -> None:
    """Its rules are never adapted, so the study must still ask its question and have its tests."""
    shared, protocol, study = version.shared, version.protocol, analysis.study
    who = f"The version “{version.name}”"
    protocol.check()
    if (shared.outcome, set(shared.positive)) != (study.outcome, set(study.positive)):
        sought = f"{' or '.join(shared.positive)} in “{shared.outcome}”"
        raise InputError(f"{who} looks for {sought}, and this study for something else.")
    for measure in map(protocol.measure, protocol.tests):
        column = analysis.cohort.columns.get(measure.name)
        if column is None or (column.kind, column.formula) != (measure.kind, measure.formula):
            what = f"as {measure.formula}" if measure.formula else f"as a {measure.kind}"
            raise InputError(f"{who} reads “{measure.name}” {what}; this study has no such test.")
    if protocol.refers and analysis.costs.losses is None:
        raise InputError(f"{who} refers some patients, and this study gives no costs for a referral.")


def version_result(version: Version, analysis: Analysis, learned: list[Result]) -> Result:
    """Held out only if it was learned, and the present run learned the very same rules. Its risks stay its own."""
    check_scorable(version, analysis)
    protocol, shared = version.protocol, version.shared
    twins = [own for own in learned if own.protocol and own.protocol.identifier == protocol.identifier]
    if twins and shared.held_out:
        # Several methods may end at these rules, each with the optimism of its own search.
        result = next((own for own in twins if own.held_out == shared.held_out), twins[0])
    else:
        result = Scorer.of(analysis).result("version", protocol)
    return replace(result, name="version", protocol=protocol, endings=shared.endings)
