"""`rules.csv`: the protocol as numbered rules, to be followed from the top."""

from collections.abc import Iterator, Mapping

from engine.cohort.ranges import plausible
from engine.files.handover.rules import Rule, codes_text, opening_flags, step_rules
from engine.files.records import Record
from engine.model.costs import Verdict
from engine.model.protocol import Protocol, Route
from engine.model.safeguards import Condition
from engine.model.table import number_text
from engine.model.tariff import Round
from engine.presentation.branches import MISSING, bands_text, total_text

HEADERS = ("protocol", "rule", "when", "tests", "codes", "condition", "action", "points", "go_to", "note")
START, ALWAYS = "start", "always"


def rule_records(protocol: Protocol, actions: Mapping[Verdict, str]) -> list[Record]:
    """`actions` are what the ward does on each verdict."""
    blocks = [(ALWAYS, _always(protocol)), (START, _opening(protocol))]
    blocks += [(_step_name(position), _step(protocol, position)) for position in range(len(protocol.steps))]
    records: list[Record] = []
    for when, rows in blocks:
        for row in rows:
            tests = row.get("tests", ())
            inputs = tuple(name for test in tests for name in protocol.measure(test).obtains)
            records.append(
                {"protocol": protocol.identifier, "rule": len(records) + 1, "when": when}
                | {"note": actions.get(row["action"], "")}
                | row
                | {"tests": "; ".join(tests), "codes": codes_text(protocol, inputs)}
            )
    return records


def _step_name(position: int) -> str:
    return f"step {position + 1}"


def _then(route: Route) -> Record:
    return {"action": "go on", "go_to": _step_name(route)} if isinstance(route, int) else {"action": route}


def _order(tests: Round) -> Record:
    return {"tests": tests, "condition": "not all results are in", "action": "order", "note": "Wait for the results."}


def _if(condition: Condition, state: str = "true") -> Record:
    return {"tests": condition.inputs, "condition": condition.text if state == "true" else f"{state}: {condition.text}"}


def _always(protocol: Protocol) -> Iterator[Record]:
    """What holds for a result wherever it comes in."""
    guards, ordered = (
        protocol.safeguards,
        {test for rounds in protocol.rounds_through for own in rounds for test in own},
    )
    numbers = [own for own in protocol.measures if own.name in ordered and own.kind == "number"]
    if numbers and guards.no_result != "as_routed":
        yield {"condition": "a bound such as <20 could lie on either side of a cut-off", "action": "no result"}
    for own in numbers:
        if limits := plausible(own):
            too_fine = f", or between 0 and {number_text(limits.finest)}" if limits.finest else ""
            condition = f"{own.name}: < {number_text(limits.least)} or > {number_text(limits.most)}{too_fine}"
            note = f"Check the result. Where the rules end in rule out, {guards.instead} instead."
            yield {"tests": (own.name,), "condition": condition, "action": "implausible", "note": note}


def _opening(protocol: Protocol) -> Iterator[Record]:
    guards = protocol.safeguards
    if guards.only_if:
        yield _if(guards.only_if, "false") | _then("refer") | {"note": "The protocol is not for this patient."}
    for tests, flags in opening_flags(protocol):
        yield from (_if(flag) | _then("rule in") for flag in flags)
        yield _order(tests)
    if guards.no_result == "refer":
        yield from (_if(flag, "unknown for want of a result") | _then("refer") for flag in guards.red_flags)
    for flag in guards.never_rule_out_if:
        yield _if(flag) | {"action": "set red flag", "note": "This patient is never ruled out."}
    if guards.never_rule_out_if and protocol.start == "rule out":
        yield {"condition": "red flag is set"} | _then(guards.instead)
    yield {"condition": "everyone"} | _then(protocol.start)


def _step(protocol: Protocol, position: int) -> Iterator[Record]:
    step = protocol.steps[position]
    measure, own = protocol.measure(step.test), {"tests": (step.test,)}
    yield from map(_order, protocol.rounds_at(position))
    if measure.formula:
        yield own | {"condition": "everyone", "action": "work out", "note": f"{measure.name} = {measure.formula}"}
    refers = protocol.safeguards.no_result == "refer"
    for band, points in enumerate(step.points[: -1 if refers else None]):
        condition = f"{step.test}: {bands_text(step.bands, (band,), measure)}"
        yield own | {"condition": condition, "action": "add points", "points": points}
    yield from (_rule(protocol, position, rule) for rule in step_rules(protocol, position))


def _rule(protocol: Protocol, position: int, rule: Rule) -> Record:
    step, parts = protocol.steps[position], []
    if len(rule.branches) < len(step.routes):
        if step.points:
            parts.append(" or ".join(total_text(step, zone) for zone in rule.branches))
        else:
            parts.append(f"{step.test}: {bands_text(step.bands, rule.branches, protocol.measure(step.test))}")
    lacking = tuple(dict.fromkeys(own.test for own in rule.lacking))
    parts += [f"{' or '.join(lacking)}: {MISSING}"] if lacking else []
    parts += ["red flag is set"] if rule.flagged else []
    tests = lacking if step.points else (step.test,)
    return {"tests": tests, "condition": "; and ".join(parts) or "everyone"} | _then(rule.route)
